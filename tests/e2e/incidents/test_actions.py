"""An action takes what was shown, acts once, and leaves a record."""

import getpass
import re

import pytest

from harness.admin import TOKEN, listening
from harness.brokers.webhook import Answer
from harness.history import ids_of
from harness.incident import delivered_ids, doomed, kill, refuse_doomed
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.relay import Terminal, outferry
from harness.releases import first_release_roles, install_up_to
from harness.sqlite import SqliteOutbox


def record(outbox):
    return [
        (each["action"], each["events"], each["result"])
        for each in reversed(outbox.json("actions")["actions"])
    ]


def test_the_incident_from_the_alert_to_an_empty_list(postgres, endpoint):
    """A webhook refuses one type. Each command is one that the previous command's output gave."""

    def run(line, expect=0):
        return outferry(*line.split()[1:], env={"OUTFERRY_DB": postgres.url}, expect=expect).stdout

    def refuse_refunds(request):
        is_refund = request.headers.get("type") == "order.refunded"
        return Answer(422, body=f"no refund for {request.headers['key']}".encode()) if is_refund else Answer()

    types = ("order.paid", "order.refunded", "order.closed")
    events = [Event("orders", f"ORD-{n}", type=type) for n in range(2000) for type in types]
    endpoint.respond = refuse_refunds
    with postgres.relay(endpoint.url(), "--retry-backoff", "5ms") as relay:
        postgres.publish(events)

        def have_all_died():
            # A refusal kills only while other events pass.
            events.extend(postgres.publish(numbered("pings", 20)))
            return postgres.status().get("dead") == 2000

        relay.wait_for(have_all_died, "the refunds to die", 120)
        alert = run("outferry status --max-dead 0", expect=1)
        summary = run(re.search(r"2000 events are dead. Next: (.*)", alert)[1])
        assert re.search(
            r"^2000 dead .* type order.refunded\n  error .*422.*no refund for \*$", summary, re.M
        )
        assert "order.refunded" in run(re.search(r"Next: (.*)", summary)[1])

        endpoint.respond = lambda _: Answer()
        retry = re.search(r"mended: (.*)", summary)[1]
        assert "Would retry 2000 events of pipeline default" in run(f"{retry} --dry-run")
        run(retry)
        relay.wait_for(postgres.has_counts, "the recovery", 120)
        assert run("outferry dead list") == "" and "Next:" not in run("outferry status --max-dead 0")
        assert re.search(rf"{getpass.getuser()}@\S+ +retry +default +2000 +done", run("outferry actions"))
    assert_complete_and_ordered(events, delivered_ids(endpoint))


def test_a_terminal_is_asked_and_the_answer_binds_to_what_was_shown(database, endpoint):
    kill(database, endpoint, [doomed(key=key) for key in "abc"])
    kill(database, endpoint, [], "--pipeline", "audit")
    discard = ("dead", "discard", "--all", "--db", database.url)
    with Terminal(*discard) as terminal:
        terminal.wait_for("Discard 6 events (3 of pipeline audit, 3 of pipeline default) for good")
        assert terminal.answer("") == 1
    assert database.status()["queued_requests"] == 0 and record(database) == []

    with Terminal(*discard) as terminal:
        terminal.wait_for("[y/N]")
        later = kill(database, endpoint, [doomed(key=key) for key in "de"])
        assert terminal.answer(" Yes") == 0
    kill(database, endpoint, [])
    assert [event["id"] for event in database.dead("--pipeline", "default")] == ids_of(later)
    [action] = database.json("actions")["actions"]
    assert (action["events"], action["pipelines"]) == (6, ["audit", "default"])


def test_a_confirmation_through_the_api_binds_and_acts_once(database, endpoint):
    endpoint.respond = refuse_doomed
    with listening(database, endpoint.url()) as relay:
        database.publish([doomed(key=key) for key in "abc"] + [doomed(key="a")])
        relay.wait_for(lambda: database.has_counts(dead=3, held=1), "three deaths")
        preview = relay.post("discard", 200, all="true", dry_run="true")
        assert (preview["events"], preview["pipelines"]) == (3, {"default": 3})
        database.publish([doomed(key=key) for key in "de"])
        relay.wait_for(lambda: database.has_counts(dead=5, held=1), "two more")
        relay.post("retry", 409, confirm=preview["confirm"])
        relay.post("discard", 400, confirm=preview["confirm"], key="a")
        assert relay.post("discard", confirm=preview["confirm"]) == {"queued": 3}
        relay.wait_for(lambda: database.has_counts(dead=3), "the held event to die too")
        assert relay.post("discard", confirm=preview["confirm"]) == {"queued": 3, "repeated": True}
        assert database.status()["queued_requests"] == 0
        assert [each["action"] for each in relay.get("actions")["actions"]] == ["discard"]
        assert [group["count"] for group in relay.get("summary", token=None)["groups"]] == [3]


def test_a_repeated_request_acts_once(database, endpoint):
    [event] = kill(database, endpoint, [doomed()])
    for _ in range(2):
        done = database.command("dead", "retry", event.id, "--request-id", "ticket-7")
        kill(database, endpoint, [])
    assert "carried out before" in done.stdout and len(endpoint.requests) == 2
    assert (
        "was a retry"
        in database.command("dead", "discard", event.id, "--request-id", "ticket-7", expect=2).stderr
    )


def test_an_action_that_is_cut_short_is_called_unknown(sqlite, endpoint):
    kill(sqlite, endpoint, [doomed()])
    sqlite.sql("CREATE TRIGGER cut BEFORE INSERT ON outferry_intents BEGIN SELECT RAISE(ABORT, 'cut'); END")
    for _ in range(2):
        assert "unknown" in sqlite.command("dead", "discard", "--all", "--request-id", "r", expect=1).stderr
    assert record(sqlite) == [("discard", 1, "unknown")]


def test_one_of_two_events_with_the_same_id_can_be_shown_and_discarded(sqlite, endpoint):
    kill(sqlite, endpoint, [doomed(error, id="twin") for error in ("first", "second")])
    first, second = (event["ref"] for event in sqlite.dead())
    with listening(sqlite, endpoint.url()) as relay:
        assert relay.get("payload", ref=second)["payload"] == "bad: second"
        relay.post("discard", ref=second)
        relay.wait_for(lambda: [event["ref"] for event in sqlite.dead()] == [first], "one discard")


def test_every_kind_of_action_is_recorded_without_payloads(sqlite, endpoint):
    kill(sqlite, endpoint, [doomed(key="a", id="one"), Event("orders", "b")])
    with listening(sqlite, endpoint.url()) as relay:
        reply = relay.request(
            "POST", "/api/v1/repair", {"X-Forwarded-User": "oncall"}, TOKEN, b"s3cret", id="one"
        )
        assert reply.status == 202, reply.text
        relay.wait_for(sqlite.has_counts, "the repaired event")
        assert endpoint.requests[-1].body == b"s3cret"
        relay.post("pause", 200)
        relay.post("replay", 400)
        assert relay.post("replay", key="b") == {"queued": 1, "replay": 1}
        relay.post("cancel", replay=1)
        assert relay.get("replays")["replays"][0]["state"] == "cancelled"
        relay.stop()
    sqlite.command("pipeline", "resume")
    sqlite.command("pipeline", "remove", "default")
    assert [name for name, _, _ in record(sqlite)] == [
        "repair",
        "pause",
        "replay",
        "cancel",
        "resume",
        "remove",
    ]
    listed = sqlite.command("actions").stdout
    assert "API client 127.0.0.1 (for oncall)" in listed and "s3cret" not in listed


def test_the_record_keeps_only_the_newest_actions_and_has_pages(sqlite):
    sqlite.run_once("stdout:")
    sqlite.sql(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)"
        " INSERT INTO outferry_actions SELECT 'r' || i, i, 'who', 'pause', 'other', '', 0, 1 FROM n"
    )
    sqlite.command("pipeline", "pause")
    assert sqlite.sql("SELECT count(*), min(at_us) FROM outferry_actions") == [(10000, 2)]
    assert sqlite.json("actions", "--limit", 2)["next"] == "r10000"
    assert sqlite.json("actions", "--after", "r10000")["actions"][0]["request_id"] == "r9999"
    assert len(sqlite.json("actions", "--pipeline", "default")["actions"]) == 1


@pytest.mark.parametrize("is_upgraded", [False, True])
@pytest.mark.parametrize("engine", ["sqlite", "postgres", "mysql"])
def test_without_the_record_an_action_still_works_and_names_the_fix(
    request, tmp_path, endpoint, engine, is_upgraded
):
    is_file = engine == "sqlite"
    owner = (
        SqliteOutbox(tmp_path / "app.db")
        if is_file
        else request.getfixturevalue(f"{engine}_server").new_outbox()
    )
    relay, operator = first_release_roles(install_up_to(owner))
    if is_upgraded:
        owner.init()
    endpoint.respond = refuse_doomed
    owner.publish([doomed()])
    relay.run_once(endpoint.url(), expect=3)
    note = operator.command("dead", "discard", "--all").stderr
    relay.run_once(endpoint.url())
    if is_file and is_upgraded:
        assert note == ""
        return
    fix = "GRANT" if is_upgraded else "outferry init"
    assert "not recorded" in note and fix in note
    assert fix in operator.command("erase", "--key", "a", "--yes", expect=2).stderr


def test_a_search_tells_discarded_from_delivered(outbox, endpoint):
    events = kill(
        outbox, endpoint, [Event("orders", "k"), doomed(key="k"), Event("orders", "k"), doomed(key="k")]
    )
    with listening(outbox, endpoint.url()) as relay:
        relay.post("discard", id=events[1].id)
        relay.wait_for(lambda: outbox.has_counts(dead=1), "the next to die")
        found = relay.get("search", q="k")["events"]
    assert [(each["id"], each["place"]) for each in found] == list(
        zip(ids_of(events), ["passed", "discarded", "passed", "dead"], strict=True)
    )
