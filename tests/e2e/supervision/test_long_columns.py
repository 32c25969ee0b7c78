"""A row with a huge value, in any column, is dead without that value having been in the relay's memory."""

import base64
import gzip
import json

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


@pytest.mark.parametrize("column", ["id", "aggregate_id", "headers", "payload"])
def test_in_a_users_table_on_sqlite(sqlite_table, stream, column):
    assert_dead_unread(sqlite_table, stream, "outbox", column)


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


def little(outbox, *arguments, expect=0):
    return in_little_memory(*arguments, "--db", outbox.url, expect=expect, megabytes=110)


def with_discarded_huge_event(outbox, stream, column, value):
    events = outbox.publish(numbered(stream.topic, 3))
    outbox.sql(f"UPDATE {outbox.tables}events SET {column} = {value} WHERE id = '{events[1].id}'")
    outbox.run_once(stream.url, "--max-event-bytes", "1MB", expect=3)
    outbox.command("dead", "discard", events[1].id)
    outbox.run_once(stream.url)
    return events


@pytest.mark.parametrize("column", ["payload", "headers"])
def test_a_huge_text_on_sqlite_is_replayed_and_pruned_unread(sqlite, stream, column):
    _, huge, _ = with_discarded_huge_event(sqlite, stream, column, HUGE["sqlite"])
    little(sqlite, "replay", "--since", "2020-01-01")
    in_little_memory("run", "--once", "--db", sqlite.url, "--to", stream.url, expect=3, megabytes=125)
    assert stream.count() == 4 and [dead["id"] for dead in sqlite.dead()] == [huge.id]
    sqlite.command("dead", "discard", huge.id)
    sqlite.run_once(stream.url)
    assert "Pruned 3 events" in little(sqlite, "prune", "--older-than", "now").stdout


def test_a_huge_name_on_sqlite_stops_a_replay_in_bounded_memory(sqlite, stream):
    with_discarded_huge_event(sqlite, stream, "topic", HUGE["sqlite"])
    assert "its row is damaged" in little(sqlite, "replay", "--since", "2020-01-01", expect=1).stderr


# Seven bytes, so that a piece which was lost, repeated or moved would show.
PATTERNS = {
    "sqlite": "replace(hex(zeroblob({})), '00', 'abcdefg')",
    "postgres": "repeat('abcdefg', {})::bytea",
}


@pytest.mark.parametrize("database", PATTERNS)
def test_a_huge_event_is_archived_whole_in_pieces(request, database, stream, tmp_path):
    outbox, repeats = request.getfixturevalue(database), 15 * MB
    events = with_discarded_huge_event(outbox, stream, "payload", PATTERNS[database].format(repeats))
    little(outbox, "prune", "--older-than", "now", "--archive", tmp_path / "archive")
    files = sorted((tmp_path / "archive").iterdir(), key=lambda path: int(path.name.split("_")[3]))
    lines = [json.loads(line) for path in files for line in gzip.decompress(path.read_bytes()).splitlines()]
    assert [line["id"] for line in lines] == [event.id for event in events]
    is_whole = base64.b64decode(lines[1]["payload_base64"]) == b"abcdefg" * repeats
    assert is_whole and lines[1]["headers"] is None


def test_an_event_on_mysql_is_archived_in_pieces(mysql, stream, tmp_path):
    half = "REPEAT('abcdefg', 1300000)"
    with_discarded_huge_event(mysql, stream, "payload", f"{half}, headers = JSON_OBJECT('a', {half})")
    little(mysql, "prune", "--older-than", "now", "--archive", tmp_path / "archive")
    texts = [gzip.decompress(path.read_bytes()) for path in (tmp_path / "archive").iterdir()]
    [line] = [json.loads(line) for text in texts for line in text.splitlines() if len(line) > MB]
    text = "abcdefg" * 1300000
    values = base64.b64decode(line["payload_base64"]), json.loads(base64.b64decode(line["headers_base64"]))
    is_whole = values == (text.encode(), {"a": text})
    assert is_whole


def dead_event(outbox, stream):
    [event] = outbox.publish([Event("", "key")])
    outbox.run_once(stream.url, expect=3)
    outbox.sql(f"UPDATE {outbox.tables}parked SET topic = '{stream.topic}'")
    return event


def test_a_huge_parked_payload_is_neither_shown_nor_sent_until_the_limit_is_raised(postgres, stream):
    event = dead_event(postgres, stream)
    postgres.sql(f"UPDATE outferry.parked SET payload = {HUGE['postgres']}::bytea")
    assert len(little(postgres, "dead", "show", event.id).stdout) < 2000
    postgres.command("dead", "retry", event.id)
    little(postgres, "run", "--once", "--to", stream.url, expect=3)
    assert "over the limit" in postgres.dead()[0]["last_error"] and stream.count() == 0

    postgres.sql(f"UPDATE outferry.parked SET payload = repeat('x', {2 * MB})::bytea")
    for limit, status, count in [("1MB", 3, 0), ("3MB", 0, 1)]:
        postgres.command("dead", "retry", event.id)
        postgres.run_once(stream.url, "--max-event-bytes", limit, expect=status)
        assert stream.count() == count
    assert len(stream.broker.received(stream.topic)[0].payload) == 2 * MB


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_huge_repair_is_refused_as_damaged_and_can_be_replaced(request, database, stream, tmp_path):
    outbox = request.getfixturevalue(database)
    event = dead_event(outbox, stream)
    (tmp_path / "payload").write_text('"mended"')
    repair = ("dead", "retry", event.id, "--payload", tmp_path / "payload")
    outbox.command(*repair)
    cast = "::bytea" if database == "postgres" else ""
    outbox.sql(f"UPDATE {outbox.tables}repairs SET new_payload = {HUGE[database]}{cast}")
    assert "damaged" in little(outbox, "dead", "show", event.id, expect=2).stderr
    run = little(outbox, "run", "--once", "--to", stream.url, "--stall-timeout", "1s", expect=1)
    assert "repair is over the size limit" in run.stderr and stream.count() == 0
    outbox.command(*repair)
    outbox.run_once(stream.url)
    assert [message.payload for message in stream.broker.received(stream.topic)] == [b'"mended"']


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_huge_position_is_refused_as_damaged(request, database, stream):
    outbox = request.getfixturevalue(database)
    outbox.run_once(stream.url)
    outbox.sql(f"UPDATE {outbox.tables}leases SET position = {HUGE[database]}")
    run = little(outbox, "run", "--once", "--to", stream.url, "--stall-timeout", "1s", expect=1)
    assert "position is damaged" in run.stderr
