"""The SQL that claims ids and guards versions."""

from outferry._adapter import Dialect, Parameters, Steps
from outferry._checks import is_version, required, spelled, version
from outferry._errors import VersionGap
from outferry._model import Message, Outcome
from outferry._snapshot import latest_rows_prefix

CLAIM = "INSERT INTO outferry_inbox (consumer, id) VALUES (?, ?) "
ADD_KEY = "INSERT INTO outferry_inbox_versions (consumer, `key`, version) VALUES (?, ?, 0) "
OF_KEY = "WHERE consumer = ? AND `key` = ?"


def _claim(dialect: Dialect, prefix: str, consumer: str, id: object) -> Steps[bool]:
    names: Parameters = [required("consumer", consumer), required("id", spelled(id))]
    if dialect == "postgresql":
        return bool((yield "SELECT outferry.inbox_claim(?, CAST(? AS text))", names).rows[0][0])
    if dialect == "mysql":
        sql = f"{prefix}{CLAIM}ON DUPLICATE KEY UPDATE duplicates = duplicates + 1"
        return (yield sql, names).changed == 1
    return (yield CLAIM + "ON CONFLICT DO NOTHING", names).changed == 1


def _add_key(dialect: Dialect, prefix: str) -> str:
    if dialect == "mysql":
        return f"{prefix}{ADD_KEY}ON DUPLICATE KEY UPDATE version = version"
    return ADD_KEY + "ON CONFLICT DO NOTHING"


def _advance(dialect: Dialect, prefix: str, consumer: str, key: str, number: int) -> Steps[str]:
    names: Parameters = [required("consumer", consumer), key]
    if dialect == "postgresql":
        return str((yield "SELECT outferry.inbox_version(?, ?, ?)", [*names, number]).rows[0][0])
    yield _add_key(dialect, prefix), names
    # Without the lock, MySQL would read from the transaction's snapshot.
    lock = " FOR UPDATE" if dialect == "mysql" else ""
    found = yield f"{prefix}SELECT version FROM outferry_inbox_versions {OF_KEY}{lock}", names
    last = int(found.rows[0][0])
    if number != last + 1:
        return "stale" if number <= last else "gap"
    yield f"{prefix}UPDATE outferry_inbox_versions SET version = version + 1 {OF_KEY}", names
    return "next"


def claim(dialect: Dialect, consumer: str, id: object) -> Steps[bool]:
    return (yield from _claim(dialect, (yield from latest_rows_prefix(dialect)), consumer, id))


def admit(dialect: Dialect, consumer: str, message: Message, versioned: bool) -> Steps[Outcome]:
    guard = (required("key", spelled(message.key)), version(message.header("version"))) if versioned else None
    prefix = yield from latest_rows_prefix(dialect)
    if not (yield from _claim(dialect, prefix, consumer, message.id)):
        return "duplicate"
    verdict = (yield from _advance(dialect, prefix, consumer, *guard)) if guard else "next"
    if verdict == "gap":
        raise VersionGap(
            f"event {message.id} comes after a version of its key that {consumer} has not handled"
        )
    return "stale" if verdict == "stale" else "handled"


def skip(dialect: Dialect, consumer: str, message: Message) -> Steps[None]:
    # A bad key or version may be the reason that the message was set aside, so neither is required.
    is_versioned = message.key not in (None, "") and is_version(message.header("version"))
    key = required("key", spelled(message.key)) if is_versioned else None
    prefix = yield from latest_rows_prefix(dialect)
    yield from _claim(dialect, prefix, consumer, message.id)
    if key is None:
        return
    names: Parameters = [required("consumer", consumer), key]
    number = version(message.header("version"))
    if dialect == "postgresql":
        yield (
            "INSERT INTO outferry.inbox_versions AS v (consumer, key, version) VALUES (?, ?, ?)"
            " ON CONFLICT (consumer, key) DO UPDATE SET version = greatest(v.version, excluded.version)",
            [*names, number],
        )
        return
    yield _add_key(dialect, prefix), names
    update = f"UPDATE outferry_inbox_versions SET version = ? {OF_KEY} AND version < ?"
    yield prefix + update, [number, *names, number]
