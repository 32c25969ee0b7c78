"""Write outbox events, and handle each of them once, in a transaction that you own.

Nothing here opens a connection, commits, or rolls back more than its own savepoint.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime, timedelta

from outferry import _inbox, _outbox, _scheduled, _trace
from outferry._adapter import Adapter, AsyncAdapter, Dialect, Parameters, Reply, run, run_async
from outferry._errors import InvalidEvent, NotInTransaction, VersionGap
from outferry._libraries import bound_to, in_transaction, in_transaction_async, register_adapter
from outferry._model import Event, Message, Name, Outcome
from outferry._payload import set_serializer
from outferry._trace import set_trace_injector

__all__ = [
    "Adapter",
    "AsyncAdapter",
    "Dialect",
    "Event",
    "InvalidEvent",
    "Message",
    "NotInTransaction",
    "Outcome",
    "Parameters",
    "Reply",
    "VersionGap",
    "bound_to",
    "cancel",
    "cancel_async",
    "handle_once",
    "handle_once_async",
    "inbox_claim",
    "inbox_claim_async",
    "publish",
    "publish_async",
    "publish_batch",
    "publish_batch_async",
    "register_adapter",
    "schedule",
    "schedule_async",
    "set_serializer",
    "set_trace_injector",
    "skip",
    "skip_async",
]


def publish(transaction: object, event: Event) -> str:
    """Writes the event and returns its id."""
    adapter = in_transaction(transaction)
    sql, parameters, id = _outbox.publish(adapter.dialect, event)
    adapter.execute(sql, parameters)
    return id


def publish_batch(transaction: object, events: Iterable[Event]) -> list[str]:
    """Writes the events in order and returns their ids. If one is invalid, none is written."""
    # First, because a generator may change the aggregates that the adapter flushes.
    events = list(events)
    adapter = in_transaction(transaction)
    return run(adapter, _outbox.publish_batch(adapter.dialect, events))


def schedule(
    transaction: object, event: Event, *, at: datetime | None = None, after: timedelta | None = None
) -> str:
    """Writes an event that is sent no earlier than `at`, or once `after` has passed, and returns its id.

    `at` needs a time zone. `after` counts from this call, by the database's clock.
    """
    adapter = in_transaction(transaction)
    return run(adapter, _scheduled.schedule(adapter.dialect, event, at, after))


def cancel(transaction: object, id: Name) -> bool:
    """Removes a scheduled event. True means that it is never sent, once this transaction commits.

    False means that none waits under the id: it has entered the outbox, was cancelled, or never existed.
    """
    adapter = in_transaction(transaction)
    return run(adapter, _scheduled.cancel(adapter.dialect, id))


def inbox_claim(transaction: object, consumer: str, id: Name) -> bool:
    """True the first time only. A racing duplicate waits for this transaction to end."""
    adapter = in_transaction(transaction)
    return run(adapter, _inbox.claim(adapter.dialect, consumer, id))


def handle_once(
    transaction: object,
    consumer: str,
    message: Message,
    handler: Callable[[], object],
    *,
    versioned: bool = False,
) -> Outcome:
    """Runs the handler unless the consumer has had this message. Acknowledge it only after you commit.

    An exception undoes the claim and the handler's writes. With `versioned`, the `version` header must be
    the key's next: an older one is stale, and a later one raises VersionGap.
    """
    adapter = in_transaction(transaction)
    with adapter.savepoint():
        outcome = run(adapter, _inbox.admit(adapter.dialect, consumer, message, versioned))
        if outcome == "handled":
            with _trace.continuing(message):
                if inspect.isawaitable(handler()):
                    raise TypeError("the handler is asynchronous; use handle_once_async")
        return outcome


def skip(transaction: object, consumer: str, message: Message) -> None:
    """Records a message that you have set aside as handled, and raises its key's version to the message's.

    The key's next version is then accepted, and every earlier one is stale.
    """
    adapter = in_transaction(transaction)
    run(adapter, _inbox.skip(adapter.dialect, consumer, message))


async def publish_async(transaction: object, event: Event) -> str:
    """publish() for an asynchronous library. The other functions that end in _async are alike."""
    adapter = await in_transaction_async(transaction)
    sql, parameters, id = _outbox.publish(adapter.dialect, event)
    await adapter.execute(sql, parameters)
    return id


async def publish_batch_async(transaction: object, events: Iterable[Event]) -> list[str]:
    events = list(events)
    adapter = await in_transaction_async(transaction)
    return await run_async(adapter, _outbox.publish_batch(adapter.dialect, events))


async def schedule_async(
    transaction: object, event: Event, *, at: datetime | None = None, after: timedelta | None = None
) -> str:
    adapter = await in_transaction_async(transaction)
    return await run_async(adapter, _scheduled.schedule(adapter.dialect, event, at, after))


async def cancel_async(transaction: object, id: Name) -> bool:
    adapter = await in_transaction_async(transaction)
    return await run_async(adapter, _scheduled.cancel(adapter.dialect, id))


async def inbox_claim_async(transaction: object, consumer: str, id: Name) -> bool:
    adapter = await in_transaction_async(transaction)
    return await run_async(adapter, _inbox.claim(adapter.dialect, consumer, id))


async def handle_once_async(
    transaction: object,
    consumer: str,
    message: Message,
    handler: Callable[[], Awaitable[object]],
    *,
    versioned: bool = False,
) -> Outcome:
    adapter = await in_transaction_async(transaction)
    async with adapter.savepoint():
        outcome = await run_async(adapter, _inbox.admit(adapter.dialect, consumer, message, versioned))
        if outcome == "handled":
            with _trace.continuing(message):
                await handler()
        return outcome


async def skip_async(transaction: object, consumer: str, message: Message) -> None:
    adapter = await in_transaction_async(transaction)
    await run_async(adapter, _inbox.skip(adapter.dialect, consumer, message))
