"""What the Go client does with every database library, beyond what all clients share."""

import base64
import json

import pytest

from harness.client_suite import BEGIN, COMMIT, ROLLBACK, charge, effects, stored_events
from harness.schedule_suite import ClearScheduledSuite, ScheduleSuite, schedule

WRITE = {"sql": "INSERT INTO effects VALUES ('a')"}


def publish(id, **fields):
    return {"publish": {"topic": "t", "id": id} | fields}


def stored_ids(database):
    return [event["id"] for event in stored_events(database)]


def versioned(number):
    return charge(number, f"m{number}", key="k", headers={"version": str(number)}) | {"versioned": True}


def skip(step):
    return {"skip": step["handle"], "consumer": step["consumer"]}


def fresh_aggregates(database):
    database.sql("CREATE TABLE IF NOT EXISTS aggregates (id int PRIMARY KEY, version int)")
    database.sql("DELETE FROM aggregates")
    database.sql("INSERT INTO aggregates VALUES (1, 0), (2, 0)")


def lock(row):
    return {"sql": f"UPDATE aggregates SET version = version + 1 WHERE id = {row}"}


class GoSuite(ScheduleSuite, ClearScheduledSuite):
    def test_an_event_is_seen_only_once_its_row_commits(self, agent, database):
        agent.do(BEGIN, publish("e1"), WRITE)
        assert (stored_ids(database), effects(database)) == ([], [])
        agent.do(COMMIT)
        assert (stored_ids(database), effects(database)) == (["e1"], ["a"])

    def test_an_event_or_a_claim_as_the_first_statement_rolls_back(self, agent, database):
        agent.do(BEGIN, publish("e1"), ROLLBACK, BEGIN, charge("a"), ROLLBACK)
        agent.do(BEGIN, charge("b") | {"result": "handled"}, COMMIT)
        assert (stored_ids(database), effects(database)) == ([], ["b"])

    def test_an_event_rolls_back_with_the_librarys_savepoint(self, agent, database):
        undone = {"savepoint": [WRITE, publish("e2"), charge("b"), {"throw": "declined"}], "error": "other"}
        kept = {"savepoint": [publish("e3"), charge("c")]}
        agent.do(BEGIN, publish("e1"), undone, kept, COMMIT)
        assert (stored_ids(database), effects(database)) == (["e1", "e3"], ["c"])

    def test_a_refusal_says_what_to_do(self, agent):
        agent.do(BEGIN, COMMIT)
        assert "call this before tx.Commit" in agent.ask(publish("e1"))["message"]

    def test_a_transaction_that_the_server_has_ended_takes_no_event(self, agent, agents, database):
        """PostgreSQL fails every later statement. The other two would commit each by itself."""
        fresh_aggregates(database)
        victim, error = agent, "NotInTransaction"
        if database.url.startswith("mysql"):
            for each, row in zip(agents, (1, 2), strict=True):
                each.do(BEGIN, WRITE, lock(row))
            for each, row in zip(agents, (2, 1), strict=True):
                each.send(lock(row))
            [victim] = [each for each in agents if "Deadlock" in each.receive().get("message", "")]
        elif database.url.startswith("sqlite"):
            agent.do(
                BEGIN, WRITE, {"sql": "INSERT OR ROLLBACK INTO aggregates VALUES (1, 0)", "error": "other"}
            )
        else:
            agent.do(BEGIN, WRITE, {"sql": "SELECT 1 / 0", "error": "other"})
            error = "other"
        victim.do(publish("e1") | {"error": error}, charge("b") | {"error": error})
        victim.do(schedule("e1") | {"error": error}, {"unschedule": "e1", "error": error})
        assert (stored_ids(database), effects(database)) == ([], [])

    def test_racing_writers_of_one_aggregate_are_delivered_in_order(self, agent, database):
        fresh_aggregates(database)
        agent.do({"race": {"writers": 4, "each": 10}})
        sent = map(json.loads, database.run_once("stdout:").stdout.splitlines())
        assert [(line["key"], line["headers"]["version"]) for line in sent] == [
            ("1", str(version)) for version in range(1, 41)
        ]

    @pytest.mark.parametrize(("ending", "error"), [({"panic": "bug"}, "panic"), ({"cancel": True}, "other")])
    def test_a_handler_that_panics_or_is_cancelled_is_undone(self, agent, database, ending, error):
        failing = charge("a") | {"handler": [WRITE, publish("e1"), ending], "error": error}
        agent.do(BEGIN, failing, charge("b") | {"result": "handled"}, COMMIT)
        assert (stored_ids(database), effects(database)) == ([], ["b"])

    def test_a_skipped_message_is_a_duplicate_and_leaves_no_gap(self, agent, database):
        agent.do(BEGIN, versioned(1), versioned(3) | {"error": "VersionGap"}, COMMIT)
        agent.do(BEGIN, skip(versioned(2)), ROLLBACK, BEGIN, versioned(3) | {"error": "VersionGap"}, COMMIT)
        agent.do(BEGIN, skip(versioned(2)), versioned(2) | {"result": "duplicate"}, versioned(3), COMMIT)
        # An old version does not move the key back, and a message without one is only claimed.
        agent.do(BEGIN, skip(versioned(1)), versioned(4), skip(charge("x", "x")), charge("x", "x"), COMMIT)
        assert effects(database) == ["1", "3", "4"]

    def test_the_test_helpers_list_and_clear_events(self, agent, database):
        full = publish("e1", key="k", type="made", payload_hex="00ff", headers={"a": "é"})
        _, _, _, listed, _, after, _ = agent.do(
            BEGIN, full, publish("e2"), {"published": True}, {"clear": True}, {"published": True}, COMMIT
        )
        assert [list(event.values()) for event in listed] == [
            [
                "e1",
                "t",
                "k",
                "made",
                "application/octet-stream",
                base64.b64encode(b"\0\xff").decode(),
                {"a": "é"},
            ],
            ["e2", "t", "", "", "application/json", None, {}],
        ]
        assert not after and not stored_events(database)
