"""Rows that wait for their time, and the zones and units of a table's times."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from harness.outbox import Event
from harness.table import MINIMAL, Table, minimal_row, numbers, refusal, sent, utc, warnings

DUE = ("--column", "due_at=due")
ZONELESS = MINIMAL.replace("{time} NOT NULL DEFAULT {now}", "{local_time}").replace("{time}", "{local_time}")


def test_a_row_waits_for_its_time_and_holds_up_nothing(database):
    table = Table(database, MINIMAL + ", due {time} NULL", *DUE)
    table.add(
        minimal_row(n=1, due=utc(days=1)), minimal_row(n=2, due=utc(days=-1)), minimal_row(key="b", n=3)
    )
    assert numbers(sent(database)) == [2, 3]
    assert database.has_counts()
    database.command("prune", "--table", "outbox", "--older-than", "now")
    assert 1 in table.values("id")
    database.sql(f"UPDATE outbox SET due = '{utc(seconds=-1)}'")
    assert numbers(sent(database)) == [1]


def test_a_running_relay_sends_a_row_when_it_falls_due_and_no_sooner(database, stream):
    table = Table(database, MINIMAL + ", due bigint", *DUE)
    with database.relay(stream.url) as relay:
        relay.wait_until_leading()
        due = int(time.time() * 1000) + 1500
        table.add(minimal_row(stream.topic, due=due), minimal_row(stream.topic, key="b"))
        stream.wait_for(relay, [Event(stream.topic, id="1"), Event(stream.topic, id="2")])
    with stream.broker.connect() as client:
        stored_at = {
            fields[b"id"]: int(entry.split(b"-")[0]) for entry, fields in client.xrange(stream.topic)
        }
    assert stored_at[b"1"] >= due


@pytest.mark.parametrize("zone", ["+09:00", "-0330"])
def test_zoneless_times_are_read_and_written_in_the_given_zone(database, zone):
    hours = {"+09:00": 9, "-0330": -3.5}[zone]
    table = Table(database, ZONELESS + ", due {local_time}", *DUE, f"--time-zone={zone}")
    table.add(
        minimal_row(n=1, created_at="2024-05-01 12:00:00", due=utc(hours=hours, minutes=-5)),
        minimal_row(n=2, due=utc(hours=hours, minutes=5)),
    )
    [line] = sent(database)
    assert datetime.fromisoformat(line["created_at"]) == datetime(2024, 5, 1, 12, tzinfo=UTC) - timedelta(
        hours=hours
    )
    nearby = f"published_at BETWEEN '{utc(hours=hours, minutes=-2)}' AND '{utc(hours=hours, minutes=2)}'"
    assert table.values("id", nearby) == [1]


def test_utc_in_a_zoneless_column_of_a_western_database_is_noticed_and_then_reaches_kafka(postgres, brokers):
    kafka = brokers("kafka")
    topic = kafka.new_topic()
    postgres.sql(f"ALTER DATABASE {postgres.database} SET timezone = 'America/New_York'")
    Table(postgres, ZONELESS).add(minimal_row(topic, created_at=utc()))
    assert any("in the future" in line and "--time-zone" in line for line in warnings(postgres))
    postgres.run_once(kafka.url(), "--time-zone", "UTC")
    [received] = kafka.received(topic)
    assert abs(received.created_at - datetime.now(UTC)) < timedelta(minutes=5)


def test_a_named_zone_follows_daylight_saving(postgres):
    table = Table(postgres, ZONELESS, "--time-zone", "Europe/Berlin")
    table.add(minimal_row(created_at="2024-01-01 12:00:00"), minimal_row(created_at="2024-07-01 12:00:00"))
    assert [line["created_at"][11:16] for line in sent(postgres)] == ["11:00", "10:00"]


@pytest.mark.parametrize("zone", ["Mars/Olympus", "UTC+2", "+25:00"])
def test_an_unknown_zone_is_refused(database, zone):
    Table(database, ZONELESS)
    assert "offset such as +02:00" in refusal(database, "--time-zone", zone)


@pytest.mark.parametrize(("unit", "per_second"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)])
@pytest.mark.parametrize("is_stated", [True, False])
def test_integer_times_in_each_unit(database, unit, per_second, is_stated):
    columns = (
        "id {serial}, aggregate_id text, topic text, payload {json}, created_at bigint, published_at bigint"
    )
    table = Table(database, columns + ", due bigint", *DUE, *["--time-unit", unit] * is_stated)
    now = int(time.time())
    table.add(
        *(minimal_row(created_at=1714557600 * per_second, due=(now + s) * per_second) for s in (-60, 600))
    )
    assert [(line["id"], line["created_at"][:19]) for line in sent(database)] == [
        ("1", "2024-05-01T10:00:00")
    ]
    [mark] = table.values("published_at", "id = 1")
    assert abs(mark / (per_second if is_stated else 1) - now) < 300


@pytest.mark.parametrize(
    "text",
    [
        "2024-05-01T12:00:00+02:00",
        "2024-05-01T10:00:00.000Z",
        "2024-05-01 15:30:00.0000000+05:30",
        "2024-05-01 03:00:00.0001 -0700 PDT m=+0.01",
        b"2024-05-01 13:00:00",
        1714557600000,
    ],
)
def test_sqlite_times_as_drivers_write_them(sqlite, text):
    Table(sqlite, ZONELESS, "--time-zone", "+03:00").add(minimal_row(created_at=text))
    assert sent(sqlite)[0]["created_at"] == "2024-05-01T10:00:00.000000Z"


def test_a_due_time_that_is_no_time_is_dead_and_not_sent(sqlite):
    Table(sqlite, MINIMAL + ", due text", *DUE).add(minimal_row(due="tomorrow"), minimal_row(key="b", n=2))
    assert numbers(sent(sqlite, expect=3)) == [2]
    assert "no time" in sqlite.dead()[0]["last_error"]
    sqlite.sql("UPDATE outbox SET due = NULL")
    sqlite.command("dead", "retry", "--all")
    assert numbers(sent(sqlite)) == [0]


def test_a_due_time_in_a_header(postgres):
    table = Table(postgres, MINIMAL + ", headers text", "--from-header", "due_at=not.before")
    times = [utc(days=1) + "Z", utc(hours=1) + "+02:00", "2024-02-30T00:00:00Z", "soon", utc(days=1)[:10]]
    table.add(
        *(minimal_row(key=str(n), n=n, headers=json.dumps({"not.before": at})) for n, at in enumerate(times))
    )
    table.add(minimal_row(n=5), minimal_row(n=6, headers=json.dumps({"not_before": times[0]})))
    assert numbers(sent(postgres, expect=3)) == [1, 5, 6]
    assert sorted(event["key"] for event in postgres.dead()) == ["2", "3", "4"]


def test_cdc_refuses_a_due_time(postgres):
    Table(postgres, MINIMAL + ", due {time} NULL", *DUE)
    assert "cannot hold a row back" in refusal(postgres, "--mode", "cdc")
