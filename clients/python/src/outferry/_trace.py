from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from outferry._model import Message

Injector = Callable[[dict[str, str]], object]

_injector: Injector | None = None
_handled: ContextVar[Message | None] = ContextVar("outferry_handled", default=None)


def set_trace_injector(injector: Injector | None) -> None:
    """Names the function that adds the current trace to headers, such as opentelemetry.propagate.inject."""
    global _injector
    _injector = injector


@contextmanager
def continuing(message: Message) -> Iterator[None]:
    token = _handled.set(message)
    try:
        yield
    finally:
        _handled.reset(token)


def with_trace(headers: Mapping[str, str]) -> dict[str, str]:
    """The event's own trace comes first, then the injector's, then that of the message being handled."""
    trace: dict[str, str] = {}
    if "traceparent" not in headers:
        if _injector:
            _injector(trace)
        if "traceparent" not in trace and (message := _handled.get()):
            trace |= {
                name: value for name in ("traceparent", "tracestate") if (value := message.header(name))
            }
    trace.update(headers)
    return trace
