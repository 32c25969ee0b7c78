"""An application's view of scheduled events, by plain statements, the same on every database."""

import contextlib

from harness.table import engine_of

# The database's time, a given number of seconds from now.
FROM_NOW = {
    "postgres": "clock_timestamp() + %s * interval '1 second'",
    "mysql": "UTC_TIMESTAMP(6) + INTERVAL %s * 1000000 MICROSECOND",
    "sqlite": "strftime('%Y-%m-%dT%H:%M:%fZ', 'now', ? || ' seconds')",
}
HOUR = 3600


def mark_of(outbox):
    return "?" if engine_of(outbox) == "sqlite" else "%s"


def time_from_now(outbox, seconds, connection=None):
    """A value for `due_at`."""
    statement = f"SELECT {FROM_NOW[engine_of(outbox)]}"
    if connection is None:
        return outbox.sql(statement, seconds)[0][0]
    cursor = connection.cursor()
    cursor.execute(statement, (seconds,))
    return cursor.fetchall()[0][0]


def insert_scheduled(outbox, connection, events, due_at):
    """Schedules events in the connection's transaction."""
    statement = outbox.insert_sql.replace("events (", "scheduled (due_at, ")
    statement = statement.replace("VALUES (", f"VALUES ({mark_of(outbox)}, ")
    connection.cursor().executemany(statement, [(due_at, *event.row()) for event in events])


def schedule(outbox, events, seconds=0, at=None):
    """Commits events that fall due together, `seconds` from now or `at` a time, and returns them."""
    with contextlib.closing(outbox.connect()) as connection:
        due_at = time_from_now(outbox, seconds, connection) if at is None else at
        insert_scheduled(outbox, connection, events, due_at)
        connection.commit()
    return events


def cancel(outbox, connection, id_):
    """Cancels in the connection's transaction, and returns whether the event still waited."""
    cursor = connection.cursor()
    if engine_of(outbox) == "postgres":
        return cursor.execute("SELECT outferry.cancel(%s)", (id_,)).fetchone()[0]
    cursor.execute(f"DELETE FROM outferry_scheduled WHERE id = {mark_of(outbox)}", (id_,))
    return cursor.rowcount == 1


def waiting(outbox):
    return outbox.sql(f"SELECT count(*) FROM {outbox.tables}scheduled")[0][0]


def outbox_ids(outbox):
    """The ids in the outbox, in its order."""
    return [id_ for (id_,) in outbox.sql(f"SELECT id FROM {outbox.tables}events ORDER BY seq")]


def backdate(outbox, seconds):
    """Makes every waiting event look as if it was scheduled that long ago."""
    outbox.sql(f"UPDATE {outbox.tables}scheduled SET created_at = {FROM_NOW[engine_of(outbox)]}", -seconds)
