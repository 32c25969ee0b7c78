"""The SQL that writes events."""

import os
from collections.abc import Iterable, Iterator

from outferry import _payload
from outferry._adapter import Dialect, Parameters, Steps
from outferry._checks import required, spelled, text, version
from outferry._errors import InvalidEvent
from outferry._model import Event
from outferry._trace import with_trace

MAX_ROWS = 100
MAX_BYTES = 1 << 20

COLUMNS = "topic, `key`, payload, type, id, headers, content_type"
INSERT = f"INSERT INTO outferry_events ({COLUMNS}) VALUES "

# One event's part of a statement, and its parameters.
Row = tuple[str, Parameters]


def _random_uuid() -> str:
    """Equal to str(uuid.uuid4()), in a third of the time."""
    digits = os.urandom(16).hex()
    variant = "89ab"[int(digits[16], 16) % 4]
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:]}"


def _headers(event: Event) -> str | None:
    headers = with_trace(event.headers)
    if event.version is not None:
        headers["version"] = str(version(str(event.version)))
    if not headers:
        return None
    return _payload.to_json(
        {text("header name", name): text(f"header {name}", value) for name, value in headers.items()}
    )


def arguments(dialect: Dialect, event: Event, id: str) -> Row:
    """The event as arguments of outferry.publish or outferry.schedule, or elsewhere as values for COLUMNS."""
    headers = _headers(event)
    payload, content_type = _payload.encode(event.payload)
    if event.content_type:
        content_type = text("content type", event.content_type)
    values: Parameters = [
        required("topic", event.topic),
        None if event.key is None else text("key", spelled(event.key)),
        payload,
        None if event.type is None else text("type", event.type),
        id,
    ]
    if dialect != "postgresql":
        return "?, ?, ?, ?, ?, ?, ?", [*values, headers, content_type]
    # Binding a parameter is much of a call's cost, so the usual values are not parameters.
    sql = "?, ?, CAST(? AS bytea), ?, id => ?"
    if headers is not None:
        # By way of text, or a library with a jsonb codec would encode the JSON again.
        sql += ", headers => CAST(CAST(? AS text) AS jsonb)"
        values.append(headers)
    if content_type == _payload.JSON:
        sql += ", content_type => 'application/json'"
    else:
        sql += ", content_type => ?"
        values.append(content_type)
    return sql, values


def _row(dialect: Dialect, event: Event, id: str) -> Row:
    if event.serialize and dialect == "mysql":
        raise InvalidEvent("MySQL has no lock for serialize; lock or update the aggregate's row first")
    sql, values = arguments(dialect, event, id)
    if dialect != "postgresql":
        return f"({sql})", values
    return f"(outferry.publish({sql}{', serialize => true' if event.serialize else ''}))", values


def _chunks(rows: list[Row]) -> Iterator[list[Row]]:
    chunk: list[Row] = []
    size = 0
    for row in rows:
        row_size = sum(len(value) for value in row[1] if isinstance(value, str | bytes))
        if chunk and (len(chunk) == MAX_ROWS or size + row_size > MAX_BYTES):
            yield chunk
            chunk, size = [], 0
        chunk.append(row)
        size += row_size
    if chunk:
        yield chunk


def id_of(event: object) -> str:
    if not isinstance(event, Event):
        raise InvalidEvent(f"expected an outferry.Event, not {type(event).__name__}")
    return _random_uuid() if event.id is None else required("id", spelled(event.id))


def _head(dialect: Dialect) -> str:
    return "VALUES " if dialect == "postgresql" else INSERT


def publish(dialect: Dialect, event: Event) -> tuple[str, Parameters, str]:
    """The statement that writes one event, its parameters, and the event's id."""
    id = id_of(event)
    sql, values = _row(dialect, event, id)
    return _head(dialect) + sql, values, id


def publish_batch(dialect: Dialect, events: Iterable[Event]) -> Steps[list[str]]:
    named = [(event, id_of(event)) for event in events]
    for chunk in _chunks([_row(dialect, event, id) for event, id in named]):
        statement = _head(dialect) + ", ".join(sql for sql, _ in chunk)
        yield statement, [value for _, values in chunk for value in values]
    return [id for _, id in named]
