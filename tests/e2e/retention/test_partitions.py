"""A PostgreSQL outbox partitioned by time, made by the statements in the manual."""

import re

import pytest

from harness.history import archived, ids_of, prune, stored_ids
from harness.outbox import Event, assert_complete_and_ordered
from harness.process import ROOT
from harness.proxy import Proxy
from harness.stalls import Stalls


@pytest.fixture
def partitioned(postgres):
    manual = (ROOT / "docs/retention.md").read_text()
    postgres.sql(re.search(r"```sql\n(BEGIN;.*?)```", manual, re.DOTALL)[1])
    postgres.sql("DROP TABLE outferry.events_before")
    for name, begin, end in (
        ("a", "2020-01-01", "2020-02-01"),
        ('"b $$"', "2020-02-01", "2020-03-01"),
        ("c", "2020-03-01", "2999-01-01"),
    ):
        postgres.sql(
            f"CREATE TABLE outferry.{name} PARTITION OF outferry.events"
            f" FOR VALUES FROM ('{begin}') TO ('{end}')"
        )
    return postgres


def write(connection, topic, *days):
    events = [Event(topic, "key") for _ in days]
    for event, day in zip(events, days, strict=True):
        insert = (
            "INSERT INTO outferry.events (id, topic, key, payload, created_at)"
            " VALUES (%s, %s, 'key', '{}', %s)"
        )
        connection.execute(insert, (event.id, topic, day))
    return events


def publish(outbox, topic, *days):
    with outbox.connect() as connection:
        return write(connection, topic, *days)


def partitions(outbox):
    children = (
        "SELECT relname FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE relkind = 'r' ORDER BY 1"
    )
    return [name for (name,) in outbox.sql(children) if name != "events_default"]


def test_converting_keeps_events_position_and_writers(postgres, stream):
    events = publish(postgres, stream.topic, "2020-01-05")
    postgres.run_once(stream.url)
    events += publish(postgres, stream.topic, "2020-01-06")
    postgres.sql(re.search(r"```sql\n(BEGIN;.*?)```", (ROOT / "docs/retention.md").read_text(), re.DOTALL)[1])
    events += publish(postgres, stream.topic, "2999-01-01")
    [(id_,)] = postgres.sql("SELECT outferry.publish(%s, 'key', '{}')", stream.topic)
    postgres.run_once(stream.url)
    assert stream.ids() == [*ids_of(events), id_]


def test_delivered_partitions_are_dropped_whole_and_no_row_is_deleted(partitioned, stream):
    events = publish(partitioned, stream.topic, "2020-01-05", "2020-01-06", "2020-02-05", "2020-03-05")
    partitioned.run_once(stream.url)
    events += publish(partitioned, stream.topic, "2020-02-06")
    assert "Would prune 2 events" in prune(partitioned, "--dry-run").stdout
    report = prune(partitioned).stdout
    assert "Pruned 2 events" in report and "dropping 1 partitions" in report
    assert "1 are held back by pipeline default" in report and "2 stay until" in report
    assert partitions(partitioned) == ["b $$", "c"]
    assert stored_ids(partitioned) == ids_of(events[2:])

    with partitioned.relay(stream.url, "--retention", "1s") as relay:
        relay.wait_for(lambda: partitions(partitioned) == ["c"], "the next partition to go")
        stream.wait_for(relay, events + publish(partitioned, stream.topic, "now"))


def test_rows_in_the_default_partition_are_deleted(partitioned, stream):
    publish(partitioned, stream.topic, "2019-01-01")
    partitioned.run_once(stream.url)
    assert "Pruned 1 events" in prune(partitioned).stdout
    assert stored_ids(partitioned) == []


def test_an_open_writer_is_never_waited_for_and_its_late_row_survives(partitioned, stream):
    events = publish(partitioned, stream.topic, "2020-01-05")
    partitioned.run_once(stream.url)
    with partitioned.connect() as writer:
        events += write(writer, stream.topic, "2020-01-06")
        assert "outferry.a is in use" in prune(partitioned, timeout=10).stdout
        assert partitions(partitioned) == ["a", "b $$", "c"]
    prune(partitioned)
    assert partitions(partitioned) == ["a", "c"]
    partitioned.run_once(stream.url)
    assert_complete_and_ordered(events, stream.ids())


def test_a_prune_that_stalls_at_any_request_keeps_no_writer_waiting(partitioned, stream):
    publish(partitioned, stream.topic, "2020-01-05", "2020-02-05")
    partitioned.run_once(stream.url)
    with Stalls(partitioned, "INSERT INTO outferry.events (topic, created_at) VALUES ('late', '2020-01-06')"):
        assert "dropping 2 partitions" in prune(partitioned).stdout


def test_a_row_that_arrives_just_before_the_drop_keeps_its_partition(partitioned, stream):
    events = publish(partitioned, stream.topic, "2020-01-05")
    partitioned.run_once(stream.url)

    def replace_the_row(_link, request):
        if b"DROP TABLE" in request and len(events) == 1:
            partitioned.sql("DELETE FROM outferry.events")
            events.extend(publish(partitioned, stream.topic, "2020-01-06"))

    with Proxy(partitioned.server.port) as proxy:
        proxy.on_request = replace_the_row
        assert "outferry.a is in use" in prune(partitioned.through(proxy.port)).stdout
        partitioned.run_once(stream.url)
    assert stream.ids() == ids_of(events)


def test_a_partition_is_archived_before_it_is_dropped(partitioned, stream, tmp_path):
    events = publish(partitioned, stream.topic, "2020-01-05", "2020-02-05", "2020-03-05")
    partitioned.run_once(stream.url)
    assert "dropping 2 partitions" in prune(partitioned, "--archive", tmp_path / "archive").stdout
    assert [line["id"] for line in archived(tmp_path / "archive")] == ids_of(events[:2])
    assert stored_ids(partitioned) == ids_of(events[2:])
