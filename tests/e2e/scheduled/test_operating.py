"""What operators see of scheduled events, and can do to them."""

import re

import pytest

from harness.admin import listening
from harness.outbox import Event, numbered
from harness.relay import Terminal
from harness.schedule import HOUR, backdate, outbox_ids, schedule, waiting


def listed(outbox, *arguments):
    return [event["id"] for event in outbox.json("scheduled", "list", *arguments)["events"]]


def pages(outbox, *arguments):
    after = ()
    while True:
        page = outbox.json("scheduled", "list", "--limit", 2, *arguments, *after)
        yield [event["id"] for event in page["events"]]
        if page["next"] is None:
            return
        after = ("--after", page["next"])


def test_a_list_is_in_due_order_and_follows_the_selectors(database):
    long_key, odd = "k" * 1500, "'; DROP TABLE x; -- %_ é"
    schedule(
        database, [Event("orders", long_key + "a", id="d"), Event("orders", long_key + "b", id="e")], 2 * HOUR
    )
    schedule(database, [Event("orders", odd, id="b"), Event("mail", "K", type="reminder", id="c")], HOUR)
    schedule(database, [Event("orders", "k", id="a")], -HOUR)

    assert list(pages(database)) == [["a", "b"], ["c", "d"], ["e"]]
    assert list(pages(database, "--topic", "ord*")) == [["a", "b"], ["d", "e"]]
    for arguments, expected in [
        (("--key", "k"), "a"),
        (("--key", odd), "b"),
        (("--key", long_key + "a"), "d"),
        (("--key-pattern", "*b"), "e"),
        (("--type", "reminder"), "c"),
        (("--topic", "mail"), "c"),
        (("--due-before", "now"), "a"),
        (("--until", "1h"), ""),
        (("e", "b", "missing"), "be"),
    ]:
        assert "".join(listed(database, *arguments)) == expected, arguments
    table = database.command("scheduled", "list", "a", "c").stdout
    assert re.search(r"\na +orders .* 1h\S* ago .*\nc +mail +reminder .* in 5\dm", table)
    assert "previous page" in database.command("scheduled", "list", "--after", "x", expect=2).stderr


def test_cancel_takes_only_the_selected_events_and_leaves_a_record(database):
    database.run_once("stdout:")
    events = schedule(database, numbered("orders", 4400, keys=2), HOUR)
    cancel = ("scheduled", "cancel")
    for unclear in ((), ("--all", "--key", "key-0"), ("--topic", "")):
        database.command(*cancel, *unclear, expect=2)
    assert "nothing was cancelled" in database.command(*cancel, events[0].id, "missing", expect=1).stderr
    assert "Would cancel 2200 events" in database.command(*cancel, "--key", "key-0", "--dry-run").stdout
    assert waiting(database) == 4400

    request = (*cancel, "--key", "key-0", "--request-id", "r1")
    assert database.json(*request)["events"] == 2200
    schedule(database, [Event("orders", "key-0", id="new")], 2 * HOUR)
    assert database.json(*request)["repeated"]
    assert listed(database, "--limit", 5000) == [event.id for event in events[1::2]] + ["new"]
    [action] = database.json("actions")["actions"]
    assert (action["action"], action["events"], action["pipelines"]) == ("unschedule", 2200, ["default"])
    assert database.command(*cancel, "--all").stdout == "Cancelled 2201 events.\n"


def test_a_confirmed_cancel_takes_what_it_showed_and_admits_what_fell_due_meanwhile(database):
    [due] = schedule(database, [Event("orders")], -1)
    schedule(database, [Event("orders")], HOUR)
    with Terminal("scheduled", "cancel", "--all", "--db", database.url) as terminal:
        terminal.wait_for("Cancel 2 events for good")
        database.run_once("stdout:")
        schedule(database, [due], HOUR)
        assert terminal.answer("y") == 1
        assert "Cancelled 1 event." in terminal.wait_for("1 of the 2 events fell due")
    assert listed(database) == outbox_ids(database) == [due.id]


def test_waiting_events_raise_no_alarm_and_overdue_ones_do(database):
    database.run_once("stdout:")
    schedule(database, numbered("orders", 3), HOUR)
    backdate(database, 24 * HOUR)
    assert "3 events are scheduled\n" in database.command("status", "--max-age", "1s").stdout
    assert database.status()["scheduled_overdue_seconds"] == 0

    # An event that is scheduled for the past is only as late as it is old.
    schedule(database, [Event("orders")], -HOUR)
    assert database.status()["scheduled_overdue_seconds"] < HOUR / 2
    backdate(database, 24 * HOUR)
    status = database.status()
    assert status["scheduled"] == 4 and HOUR <= status["scheduled_overdue_seconds"] < 2 * HOUR
    assert [condition["name"] for condition in status["conditions"]] == ["overdue"]
    assert "1h" in database.command("status", "--max-age", "30m", expect=1).stderr

    # Once moved, it is a new event in the outbox.
    database.run_once("stdout:", "--pipeline", "other")
    assert database.has_counts(pending=1)
    database.command("status", "--max-age", "30m")


def test_a_large_schedule_is_estimated_and_searched_in_parts(postgres):
    postgres.run_once("stdout:")
    postgres.sql(
        "INSERT INTO outferry.scheduled (due_at, id, topic, key)"
        " SELECT now() + interval '1 day', n, 'orders', n % 50000 FROM generate_series(1, 150000) AS n"
    )
    postgres.sql("DELETE FROM outferry.scheduled WHERE seq % 5 = 2")
    status = postgres.status()
    assert status["scheduled_is_estimate"] and status["scheduled"] == pytest.approx(120_000, rel=0.05)
    # Both ends of the table, and both sides of the edge between two reads.
    for key in (0, 1, 25000, 25001):
        assert listed(postgres, "--key", key) == [str(n) for n in range(key or 50000, 150001, 50000)]


def test_erase_takes_a_keys_scheduled_events(database):
    database.run_once("stdout:")
    schedule(database, [Event("orders", "ann"), Event("mail", "ann")], HOUR)
    others = schedule(database, [Event("orders", "Ann"), Event("orders", "ann "), Event("orders")], HOUR)
    assert "2 scheduled" in database.command("erase", "--key", "ann", "--dry-run").stdout
    assert database.json("erase", "--key", "ann", "--yes")["scheduled"] == 2
    assert listed(database) == [event.id for event in others]


def test_the_api_counts_finds_lists_and_cancels(database):
    first, second = schedule(database, [Event("orders", "k"), Event("orders", "k")], HOUR)
    [sent] = schedule(database, [Event("orders", "k")], -1)
    with listening(database, "stdout:") as relay:
        relay.wait_for_metrics(scheduled_events=2, scheduled_overdue_seconds=0, published_events_total=1)
        relay.wait_for(database.has_counts, "the position")
        found = relay.get("search", q="k")
        places = [(event["id"], event["place"]) for event in found["events"]]
        assert places == [(sent.id, "passed"), (first.id, "scheduled"), (second.id, "scheduled")]
        page = relay.get("scheduled", limit=1)
        assert found["complete"] and page["events"][0]["due_at"] == found["events"][1]["due_at"]
        assert [event["id"] for event in relay.get("search", q=second.id)["events"]] == [second.id]
        assert [event["id"] for event in relay.get("scheduled", after=page["next"])["events"]] == [second.id]
        assert relay.get("scheduled", due_before="now")["events"] == []

        relay.post("unschedule", expect=401, token=None, id=first.id)
        relay.post("unschedule", expect=400)
        relay.post("unschedule", expect=404, id=sent.id)
        preview = relay.post("unschedule", expect=200, key="k", dry_run="true")
        [late] = schedule(database, [Event("orders", "k")], HOUR)
        assert relay.post("unschedule", confirm=preview["confirm"]) == {"queued": 2}
        assert relay.get("actions")["actions"][0]["action"] == "unschedule"
    assert listed(database) == [late.id]
