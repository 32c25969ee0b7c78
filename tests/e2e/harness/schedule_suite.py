"""What every client's schedule and cancel do the same, with every database library.

Agents take two more steps. {"schedule": event} has an "at" or an "after", as a pair of whole seconds and
nanoseconds. {"unschedule": id} calls cancel. Every agent runs in a time zone that is not UTC.
"""

import time
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from harness.client_suite import (
    BEGIN,
    COMMIT,
    ROLLBACK,
    ClientSuite,
    charge,
    effects,
    stored_events,
)
from harness.table import engine_of

HOUR = 3600
MAX_DELAY = 36_525 * 24 * HOUR
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# As a local time this does not exist in the agents' zone, where daylight saving time starts that night.
MOMENT = datetime(2099, 3, 8, 2, 30, 59, tzinfo=UTC)
LAST_SECOND = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
SET_TIME_ZONE = {
    "postgres": [{"sql": "SET LOCAL TIME ZONE 'America/New_York'"}],
    "mysql": [{"sql": "SET time_zone = '-09:30'"}],
    "sqlite": [],
}


def seconds(moment):
    return (moment - EPOCH) // timedelta(seconds=1)


def schedule(id, *, at=None, after=(HOUR, 0), **fields):
    return {"schedule": {"topic": "t", "id": id} | fields} | ({"at": at} if at else {"after": after})


def cancel(id, result):
    return {"unschedule": id, "result": result}


def waiting_ids(database):
    return [event["id"] for event in stored_events(database, "scheduled")]


def as_utc(value):
    """MySQL's driver gives a time with no zone. SQLite's text must have the one form that sorts."""
    if isinstance(value, str):
        assert len(value) == len("2026-01-02T03:04:05.678Z")
        value = datetime.strptime(value, "%Y-%m-%dT%H:%M:%S.%fZ")
    return value.replace(tzinfo=UTC) if value.tzinfo is None else value


def due_times(database):
    column = "due_at AT TIME ZONE 'UTC'" if engine_of(database) == "postgres" else "due_at"
    return [
        as_utc(due)
        for (due,) in database.sql(f"SELECT {column} FROM {database.tables}scheduled ORDER BY seq")
    ]


def now(database):
    if engine_of(database) == "sqlite":
        return datetime.now(UTC)
    clock = "clock_timestamp()" if engine_of(database) == "postgres" else "UTC_TIMESTAMP(6)"
    return as_utc(database.sql(f"SELECT {clock}")[0][0])


def precision(database):
    return timedelta(milliseconds=1) if engine_of(database) == "sqlite" else timedelta(microseconds=1)


class ScheduleSuite(ClientSuite):
    # The smallest step of the language's instants and of its delays.
    instant_step_ns = 1
    delay_step_ns = 1

    def test_a_scheduled_event_is_stored_as_a_published_one_is(self, agent, database):
        awkward = "é🔑 ' \" \\ ? %s $1 :p0 --"
        full = {"key": awkward, "type": awkward, "headers": {"a": awkward}, "version": 3}
        events = [
            {"topic": awkward, "id": awkward, "payload_hex": "00ff27"} | full,
            {"topic": "t", "id": "text", "payload": awkward, "content_type": "text/plain"},
            {"topic": "t", "id": "bare"},
        ]
        steps = [schedule(**event) | {"result": event["id"]} for event in events]
        agent.do(BEGIN, *steps, COMMIT)
        assert not stored_events(database)
        agent.do(BEGIN, {"batch": events}, COMMIT)
        assert stored_events(database, "scheduled") == stored_events(database)
        agent.do(BEGIN, cancel(awkward, True), COMMIT)
        assert waiting_ids(database) == ["text", "bare"]

    def test_a_scheduled_event_without_an_id_gets_one(self, agent, database):
        _, id, _ = agent.do(BEGIN, {"schedule": {"topic": "t"}, "after": (HOUR, 0)}, COMMIT)
        assert waiting_ids(database) == [str(uuid.UUID(id, version=4))]

    def test_schedule_and_cancel_commit_and_roll_back_with_the_transaction(self, agent, database):
        agent.do(BEGIN, schedule("undone"), ROLLBACK, BEGIN, schedule("e1"))
        assert waiting_ids(database) == []
        agent.do(COMMIT, BEGIN, cancel("e1", True), ROLLBACK)
        failing = [schedule("undone"), cancel("e1", True), {"throw": "declined"}]
        agent.do(BEGIN, charge("a") | {"handler": failing, "error": "other"}, COMMIT)
        agent.do(BEGIN, cancel("e1", True))
        assert waiting_ids(database) == ["e1"]
        agent.do(COMMIT)
        assert waiting_ids(database) == []

    def test_schedule_and_cancel_are_refused_outside_a_transaction(self, agent, database):
        agent.do(BEGIN, schedule("e1"), COMMIT)
        steps = [schedule("e2"), schedule("e3", at=(seconds(MOMENT), 0)), {"unschedule": "e1"}]
        agent.do(*(step | {"error": "NotInTransaction"} for step in steps))
        assert waiting_ids(database) == ["e1"]

    def test_cancel_is_true_only_for_the_event_that_waits(self, agent, database):
        agent.do(BEGIN, schedule("e1"), schedule("7"), {"publish": {"topic": "t", "id": "sent"}}, COMMIT)
        others = [cancel(id, False) for id in ("sent", "E1", "e1 ", "e%", "07", "' OR ''='")]
        agent.do(BEGIN, *others, cancel("e1", True), cancel("e1", False), COMMIT)
        assert (waiting_ids(database), len(stored_events(database))) == (["7"], 1)

    def test_a_waiting_id_is_taken_until_it_is_cancelled(self, agent, database):
        agent.do(BEGIN, schedule("e1", payload="1"), COMMIT)
        agent.do(BEGIN, schedule("e1", payload="2") | {"error": "other"}, ROLLBACK)
        agent.do(BEGIN, cancel("e1", True), schedule("e1", payload="3"), COMMIT)
        assert [event["payload"] for event in stored_events(database, "scheduled")] == ["3"]

    @pytest.mark.parametrize(("ending", "answer"), [(COMMIT, False), (ROLLBACK, True)])
    def test_one_of_two_racing_cancels_is_true(self, agent, agents, database, ending, answer):
        agent.do(BEGIN, schedule("e1"), COMMIT)
        assert self.race(database, agents, cancel("e1", True), {"unschedule": "e1"}, ending) is answer
        assert waiting_ids(database) == []

    def test_an_instant_is_rounded_up_in_any_time_zone(self, agent, database):
        second, step = seconds(MOMENT), self.instant_step_ns
        instants = {
            (second, 0): MOMENT,
            (second, step): MOMENT + max(precision(database), timedelta(microseconds=step // 1000)),
            (second, 999_000_000): MOMENT + timedelta(milliseconds=999),
            (0, 0): EPOCH,
            (seconds(LAST_SECOND), 999_000_000): LAST_SECOND + timedelta(milliseconds=999),
        }
        if step == 1:
            instants[second, 999_999_999] = MOMENT + timedelta(seconds=1)
        steps = [schedule(str(number), at=at) for number, at in enumerate(instants)]
        agent.do(BEGIN, *SET_TIME_ZONE[engine_of(database)], *steps, COMMIT)
        assert due_times(database) == list(instants.values())

    def test_a_delay_counts_from_the_call_by_the_databases_clock(self, agent, database):
        delays = [(0, 0), (-HOUR, 0), (900, 250_000_000), (182 * 24 * HOUR, 0), (MAX_DELAY, 0)]
        agent.do(BEGIN, *SET_TIME_ZONE[engine_of(database)], {"sql": "INSERT INTO effects VALUES ('a')"})
        # Makes the transaction older than scheduling takes, so that counting from its start would show.
        time.sleep(0.02)
        before = now(database)
        agent.do(*(schedule(str(number), after=delay) for number, delay in enumerate(delays)))
        after = now(database) + precision(database)
        agent.do(COMMIT)
        for due, (whole, nanoseconds) in zip(due_times(database), delays, strict=True):
            assert before <= due - timedelta(0, max(whole, 0), nanoseconds // 1000) <= after
        # Only MySQL lets a session set its clock, which shows whose clock counts and how a delay rounds.
        if engine_of(database) == "mysql":
            agent.do(BEGIN, {"sql": "SET timestamp = 1000000000"})
            agent.do(
                schedule("e1", after=(60, self.delay_step_ns)), {"sql": "SET timestamp = DEFAULT"}, COMMIT
            )
            assert due_times(database)[-1] == EPOCH + timedelta(seconds=1_000_000_060, microseconds=1)

    def test_what_cannot_be_scheduled_leaves_the_transaction_usable(self, agent, database):
        steps = [
            schedule("e1", at=(-1, 0)),
            schedule("e1", at=(seconds(LAST_SECOND) + 1, 0)),
            schedule("e1", after=(MAX_DELAY + 1, 0)),
            schedule("e1", topic=""),
            schedule("e1", key="a\0b"),
            schedule("e1", key="k", serialize=True),
            schedule(""),
            {"unschedule": ""},
            {"unschedule": "e1\0"},
        ]
        agent.do(BEGIN, *(step | {"error": "InvalidEvent"} for step in steps), charge("a"), COMMIT)
        assert (waiting_ids(database), effects(database)) == ([], ["a"])


class ClearScheduledSuite:
    """For agents whose step {"clear": clear_argument} calls the client's test helper."""

    clear_argument = True

    def test_the_test_helper_clears_scheduled_events_if_the_schema_has_them(self, agent, database):
        clear, table = {"clear": self.clear_argument}, f"{database.tables}scheduled"
        agent.do(BEGIN, schedule("e1"), COMMIT, BEGIN, clear, COMMIT)
        assert waiting_ids(database) == []
        database.sql(f"ALTER TABLE {table} RENAME TO aside")
        try:
            agent.do(BEGIN, {"publish": {"topic": "t"}}, clear, COMMIT)
        finally:
            agent.ask(ROLLBACK)
            schema, _, name = table.rpartition(".")
            database.sql(f"ALTER TABLE {schema and schema + '.'}aside RENAME TO {name}")
        assert not stored_events(database)
