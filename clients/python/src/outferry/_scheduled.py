"""The SQL that schedules events and cancels them."""

from outferry import _due, _outbox
from outferry._adapter import Dialect, Parameters, Steps
from outferry._checks import required, spelled
from outferry._errors import InvalidEvent
from outferry._model import Event
from outferry._snapshot import latest_rows_prefix


def schedule(dialect: Dialect, event: Event, at: object, after: object) -> Steps[str]:
    id = _outbox.id_of(event)
    if event.serialize:
        raise InvalidEvent("a scheduled event cannot have serialize; it joins its key's order when it is due")
    due, due_values = _due.expression(dialect, at, after)
    fields, values = _outbox.arguments(dialect, event, id)
    if dialect == "postgresql":
        sql = f"VALUES (outferry.schedule({due}, {fields}))"
    else:
        sql = f"INSERT INTO outferry_scheduled (due_at, {_outbox.COLUMNS}) VALUES ({due}, {fields})"
    yield sql, [*due_values, *values]
    return id


def cancel(dialect: Dialect, id: object) -> Steps[bool]:
    values: Parameters = [required("id", spelled(id))]
    if dialect == "postgresql":
        return bool((yield "SELECT outferry.cancel(CAST(? AS text))", values).rows[0][0])
    prefix = yield from latest_rows_prefix(dialect)
    return (yield f"{prefix}DELETE FROM outferry_scheduled WHERE id = ?", values).changed > 0
