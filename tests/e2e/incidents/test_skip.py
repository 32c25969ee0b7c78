"""pipeline skip"""

import json

import pytest

from harness.admin import listening
from harness.history import ids_of, publish_old
from harness.incident import delivered_ids, doomed, kill
from harness.outbox import Event, numbered
from harness.relay import Terminal

SKIP = ("pipeline", "skip", "default", "--until", "2021-01-01")


def sent_ids(outbox, *arguments):
    return sorted(
        json.loads(line)["id"] for line in outbox.run_once("stdout:", *arguments).stdout.splitlines()
    )


def old_events(outbox, count):
    """Old from their insert on, since the log keeps a row as it was written."""
    events = numbered("orders", count, keys=50)
    if outbox.tables != "outferry.":
        return publish_old(outbox, events)
    outbox.sql("ALTER TABLE outferry.events ALTER created_at SET DEFAULT '2020-03-01Z'")
    outbox.publish(events)
    outbox.sql("ALTER TABLE outferry.events ALTER created_at SET DEFAULT clock_timestamp()")
    return events


def test_it_passes_older_events_beside_a_leader_and_they_can_be_replayed(managed, endpoint):
    managed.run_once("stdout:", "--pipeline", "audit")
    with listening(managed, endpoint.url()) as relay:
        relay.wait_until_leading()
        relay.post("pause", 200)
        relay.wait_for_log("pipeline resume")
        old, new = old_events(managed, 6000), managed.publish(numbered("orders", 10))
        assert managed.json(*SKIP, "--dry-run")["events"] == 6000
        assert "--yes" in managed.command(*SKIP, expect=2).stderr
        assert managed.json(*SKIP, "--yes")["events"] == 6000
        relay.post("resume", 200)
        relay.wait_for(managed.has_counts, "the newer events")
        assert sorted(set(delivered_ids(endpoint))) == sorted(ids_of(new))
        assert [relay.get("search", q=each[-1].id)["events"][0]["place"] for each in (old, new)] == [
            "skipped",
            "passed",
        ]
        managed.command("replay", "--key", "key-1", "--until", "2021-01-01", "--wait")
    assert len(set(delivered_ids(endpoint))) == 10 + 120
    assert len(sent_ids(managed, "--pipeline", "audit")) == 6010
    assert ("skip", 6000) in [(each["action"], each["events"]) for each in managed.json("actions")["actions"]]


@pytest.mark.parametrize("shards", [1, 3])
def test_it_never_passes_a_newer_event_or_one_that_was_not_shown(database, shards):
    database.run_once("stdout:", "--shards", shards)
    old_events(database, 100)
    with Terminal(*SKIP, "--db", database.url) as terminal:
        terminal.wait_for("Pass 100 events of pipeline default")
        unseen = old_events(database, 20)
        assert terminal.answer("y") == 0
    assert sent_ids(database) == sorted(ids_of(unseen))

    between = database.publish(numbered("orders", 50, keys=50)) + old_events(database, 5)
    assert "The other 5" in database.command(*SKIP, "--yes").stderr
    assert sent_ids(database) == sorted(ids_of(between))


def test_parked_events_stay(sqlite, endpoint):
    kill(sqlite, endpoint, [doomed(key="a"), Event("orders", "a")])
    sqlite.publish([Event("orders", "a")])
    done = sqlite.command("pipeline", "skip", "default", "--until", "now", "--yes")
    assert "Skipped 1 event" in done.stdout and "2 are from before" in done.stderr
    assert sqlite.has_counts(dead=1, held=1)


def test_an_event_that_is_only_in_the_log_is_not_skipped(cdc):
    cdc.publish([Event("orders", "a")])
    kept = cdc.emit([Event("orders", "a")]) + cdc.publish([Event("orders", "a")])
    assert cdc.json("pipeline", "skip", "default", "--until", "now", "--yes")["events"] == 1
    assert sent_ids(cdc) == sorted(ids_of(kept))


def test_a_users_table_is_refused(sqlite_table):
    sqlite_table.run_once("stdout:")
    assert "table of your own" in sqlite_table.command(*SKIP, "--yes", expect=2).stderr
