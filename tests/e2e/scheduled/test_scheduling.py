"""What an application can rely on when it schedules and cancels."""

import contextlib
import datetime
import sqlite3
import uuid

import psycopg
import pymysql
import pytest

from harness.outbox import Event, numbered
from harness.schedule import HOUR, cancel, insert_scheduled, outbox_ids, schedule, time_from_now, waiting

REFUSALS = (psycopg.IntegrityError, pymysql.IntegrityError, sqlite3.IntegrityError)


def test_scheduling_and_cancelling_commit_and_roll_back_with_the_transaction(database):
    kept, cancelled, undone = events = numbered("orders", 3)
    schedule(database, events[:2], -1)
    with contextlib.closing(database.connect()) as connection:
        insert_scheduled(database, connection, [undone], time_from_now(database, -1, connection))
        assert cancel(database, connection, kept.id)
        connection.rollback()
        assert cancel(database, connection, cancelled.id)
        assert not cancel(database, connection, cancelled.id)
        assert not cancel(database, connection, kept.id + " ")
        connection.commit()
        database.run_once("stdout:")
        assert not cancel(database, connection, kept.id)
    assert outbox_ids(database) == [kept.id]


def test_an_id_belongs_to_one_waiting_event(database):
    [event] = schedule(database, [Event("orders")], -1)
    with pytest.raises(REFUSALS):
        schedule(database, [event], HOUR)
    database.run_once("stdout:")
    schedule(database, [event], HOUR)
    assert waiting(database) == 1


def test_the_function_takes_what_publish_takes(postgres):
    calls = [
        "'t', 'k', '{\"a\":  1}'",
        "'t', NULL, '{\"a\":  1}'::json, 'created', '{\"v\": \"1\"}'",
        "'t', 'k', '{\"a\":  1}'::jsonb, serialize => true",
        "'t', 'k', '\\x00ff'::bytea",
        "topic => 't', key => 'k', payload => 'x', id => 'mine', content_type => 'text/plain'",
    ]
    published = [postgres.sql(f"SELECT outferry.publish({call})")[0][0] for call in calls]
    scheduled = [postgres.sql(f"SELECT outferry.schedule(now(), {call})")[0][0] for call in calls]
    postgres.run_once("stdout:")
    assert outbox_ids(postgres) == published + scheduled
    rows = postgres.sql(
        "SELECT topic, key, type, content_type, headers, payload FROM outferry.events ORDER BY seq"
    )
    assert rows[: len(calls)] == rows[len(calls) :]


def test_cancel_takes_a_uuid(postgres):
    [(id_,)] = postgres.sql("SELECT outferry.schedule(now() + interval '15 min', 'orders', 'ORD-1', '{}')")
    assert postgres.sql("SELECT outferry.cancel(%s)", uuid.UUID(id_)) == [(True,)]
    assert waiting(postgres) == 0


def test_a_cancel_with_an_old_snapshot_does_not_claim_an_event_that_was_sent(postgres, mysql):
    for outbox in (postgres, mysql):
        [event] = schedule(outbox, [Event("orders")], -1)
        with contextlib.closing(outbox.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            cursor.execute(f"SELECT count(*) FROM {outbox.tables}scheduled")
            assert cursor.fetchone() == (1,)
            assert event.id in outbox.run_once("stdout:").stdout
            if outbox is mysql:
                assert not cancel(outbox, connection, event.id)
            else:
                with pytest.raises(psycopg.errors.SerializationFailure):
                    cancel(outbox, connection, event.id)


def test_sqlite_reads_a_due_time_in_any_form_and_zone(sqlite):
    now = datetime.datetime.now(datetime.UTC)

    def spellings(moment):
        east, west = (datetime.timezone(datetime.timedelta(hours=hours)) for hours in (9, -9))
        return [
            moment.astimezone(east).isoformat(),
            (moment + datetime.timedelta(minutes=1)).strftime("%Y-%m-%d %H:%M"),
            (moment + datetime.timedelta(minutes=2)).astimezone(west).isoformat(" ", "seconds"),
            (moment + datetime.timedelta(minutes=3)).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        ]

    past, future = (spellings(now + datetime.timedelta(hours=hours)) for hours in (-1, 1))
    for due_at in reversed(past + future):
        schedule(sqlite, [Event("orders", id=due_at)], at=due_at)
    sqlite.run_once("stdout:")
    assert outbox_ids(sqlite) == past
    assert [event["id"] for event in sqlite.json("scheduled", "list")["events"]] == future


@pytest.mark.parametrize(
    "due_at", ["tomorrow", "", "2026-13-01", "02/01/2026", "12:30", 900, 1767225600, "now"]
)
def test_sqlite_refuses_a_due_time_that_it_would_misread(sqlite, due_at):
    with pytest.raises(sqlite3.DatabaseError, match="due_at_is_a_date|non-deterministic"):
        schedule(sqlite, [Event("orders")], at=due_at)
