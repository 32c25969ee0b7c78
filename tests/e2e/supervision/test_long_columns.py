"""A row with a huge value, in any column, is dead without that value having been in the relay's memory."""

import pytest

from harness.outbox import Event, numbered
from harness.relay import in_little_memory
from harness.table import engine_of

MB = 1 << 20
HUGE = {
    "sqlite": f"printf('%.*c', {120 * MB}, 'x')",
    "postgres": f"repeat('x', {120 * MB})",
    "mysql": f"REPEAT('x', {4 * MB})",
}


def assert_dead_unread(outbox, stream, table, column):
    before, huge, after = outbox.publish(numbered(stream.topic, 3))
    outbox.sql(f"UPDATE {table} SET {column} = {HUGE[engine_of(outbox)]} WHERE id = '{huge.id}'")
    command = ("run", "--once", "--db", outbox.url, "--to", stream.url, *outbox.run_arguments)
    in_little_memory(*command, "--max-event-bytes", "1MB", "--stall-timeout", "10s", expect=3, megabytes=110)
    assert sorted(stream.ids()) == sorted([before.id, after.id])
    [dead] = outbox.dead()
    assert dead["id"] == ("(too long)" if column == "id" else huge.id)
    assert "over the limit" in dead["last_error"] and len(str(dead)) < 2000
    return huge


@pytest.mark.parametrize("column", ["id", "topic", "key", "type", "content_type", "headers", "payload"])
def test_in_the_managed_table_on_sqlite(sqlite, stream, column):
    assert_dead_unread(sqlite, stream, "outferry_events", column)


@pytest.mark.parametrize("column", ["id", "topic", "aggregate_id", "event_type", "content_type", "headers"])
def test_in_a_users_table_on_postgres(postgres_table, stream, column):
    assert_dead_unread(postgres_table, stream, "outbox", column)


def test_a_row_whose_key_was_corrected_is_sent_with_that_key(mysql_table, stream):
    mysql_table.sql("ALTER TABLE outbox MODIFY aggregate_id longtext")
    huge = assert_dead_unread(mysql_table, stream, "outbox", "aggregate_id")
    mysql_table.sql(f"UPDATE outbox SET aggregate_id = 'short' WHERE id = '{huge.id}'")
    mysql_table.command("dead", "retry", huge.id)
    mysql_table.run_once(stream.url)
    last = stream.broker.received(stream.topic)[-1]
    assert (last.id, last.key) == (huge.id, "short")


def test_a_stand_in_is_never_sent_nor_filtered_out(sqlite, stream):
    [event] = sqlite.publish(numbered(stream.topic, 1))
    sqlite.sql(f"UPDATE outferry_events SET topic = topic || printf('%.*c', {2 * MB}, 'x')")
    sqlite.run_once(stream.url, "--max-event-bytes", "1MB", "--topics", "stream-*", expect=3)
    sqlite.command("dead", "retry", event.id)
    sqlite.run_once(stream.url, "--max-event-bytes", "100MB", "--topics", "stream-*", expect=3)
    assert "discard the event" in sqlite.dead()[0]["last_error"]


@pytest.mark.parametrize("database", ["sqlite", "postgres", "mysql"])
def test_a_parked_row_with_a_huge_key_and_error_is_listed_and_never_sent(request, database, stream):
    outbox = request.getfixturevalue(database)
    [event] = outbox.publish([Event("", "key")])
    outbox.run_once(stream.url, expect=3)
    huge = HUGE[database].replace(str(120 * MB), str(4 * MB))
    outbox.sql(
        f"UPDATE {outbox.tables}parked SET topic = '{stream.topic}', event_key = {huge},"
        f" last_error = substr({huge}, 1, 60000)"
    )
    [dead] = outbox.dead()
    assert (dead["id"], dead["key"], len(dead["last_error"])) == (event.id, "(too long)", 1000)
    outbox.command("dead", "retry", event.id)
    outbox.run_once(stream.url, "--max-event-bytes", "1MB", expect=3)
    assert stream.count() == 0
