"""Lists and deletes the events in a test's database. Never give these functions a database that matters.

They take what publish() takes. Inside a transaction they see its events and leave it open; outside one they
commit their own work.
"""

import json
from typing import Any, TypeVar

from outferry._adapter import Dialect, Steps, run, run_async
from outferry._errors import NotInTransaction
from outferry._libraries import async_adapter, blocking_adapter, in_transaction, in_transaction_async
from outferry._model import Message

__all__ = ["clear", "clear_async", "published", "published_async"]

T = TypeVar("T")

# Gives a row if the database has the table of scheduled events, which the schema of release 0.1.0 lacks.
_FIND_SCHEDULED = {
    "postgresql": "SELECT 1 WHERE to_regclass('outferry.scheduled') IS NOT NULL",
    "mysql": "SELECT 1 FROM information_schema.tables"
    " WHERE table_schema = database() AND table_name = 'outferry_scheduled'",
    "sqlite": "SELECT 1 FROM sqlite_master WHERE name = 'outferry_scheduled'",
}


def _table(dialect: Dialect, name: str) -> str:
    return f"outferry.{name}" if dialect == "postgresql" else f"outferry_{name}"


def _as_text(value: Any) -> Any:
    """MySQL's libraries give a column with a binary collation as text or as bytes."""
    return value.decode() if isinstance(value, bytes | bytearray) else value


def _published(dialect: Dialect, topic: str | None) -> Steps[list[Message]]:
    headers = "CAST(e.headers AS text)" if dialect == "postgresql" else "e.headers"
    columns = f"e.id, e.key, {headers}, e.topic, e.type, e.content_type, e.payload"
    reply = yield f"SELECT {columns} FROM {_table(dialect, 'events')} e ORDER BY e.seq", []
    messages = []
    for *texts, payload in reply.rows:
        id, key, stored_headers, its_topic, type, content_type = map(_as_text, texts)
        # SQLite keeps a payload as text if plain SQL wrote it so.
        if payload is not None:
            payload = payload.encode() if isinstance(payload, str) else bytes(payload)
        fields = {"topic": its_topic, "type": type, "content_type": content_type, "payload": payload}
        messages.append(Message(id, key, json.loads(stored_headers or "{}"), **fields))
    return [message for message in messages if topic in (None, message.topic)]


def _clear(dialect: Dialect) -> Steps[None]:
    for name in ("events", "inbox", "inbox_versions"):
        yield f"DELETE FROM {_table(dialect, name)}", []
    if (yield _FIND_SCHEDULED[dialect], []).rows:
        yield f"DELETE FROM {_table(dialect, 'scheduled')}", []


def _has_begun(connection: object) -> bool:
    try:
        in_transaction(connection)
    except NotInTransaction:
        return False
    return True


def _commit(connection: Any) -> Any:
    """Ends the transaction that a helper's statement began, whose locks and snapshot would upset the test."""
    owner = getattr(connection, "owner", connection)  # the session, if this came from bound_to()
    return owner.commit() if hasattr(owner, "commit") else None


def _perform(connection: object, steps: Steps[T]) -> T:
    had_begun = _has_begun(connection)
    result = run(blocking_adapter(connection), steps)
    if not had_begun:
        _commit(connection)
    return result


async def _perform_async(connection: object, steps: Steps[T]) -> T:
    try:
        adapter = await in_transaction_async(connection)
    except NotInTransaction:
        pass
    else:
        return await run_async(adapter, steps)
    result = await run_async(async_adapter(connection), steps)
    if committing := _commit(connection):
        await committing
    return result


def published(connection: object, topic: str | None = None) -> list[Message]:
    """The outbox's events, or those of one topic, in the order that they were written."""
    return _perform(connection, _published(blocking_adapter(connection).dialect, topic))


def clear(connection: object) -> None:
    """Deletes every event, scheduled ones included, and the inbox's claims and versions."""
    _perform(connection, _clear(blocking_adapter(connection).dialect))


async def published_async(connection: object, topic: str | None = None) -> list[Message]:
    return await _perform_async(connection, _published(async_adapter(connection).dialect, topic))


async def clear_async(connection: object) -> None:
    await _perform_async(connection, _clear(async_adapter(connection).dialect))
