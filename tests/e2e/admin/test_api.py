import base64
import re
import threading
import uuid

import pytest

from harness.admin import listening
from harness.brokers.webhook import POISON, Answer
from harness.outbox import Event, numbered
from harness.process import ROOT
from harness.table import TYPED, Table, typed_row


def places(relay, text, **parameters):
    return {event["id"]: event["place"] for event in relay.get("search", q=text, **parameters)["events"]}


def ids(events):
    return [event["id"] for event in events]


def test_an_operator_finds_and_fixes_dead_events(outbox, endpoint):
    poison = b'{"total": 12345678901234567890.10}'
    endpoint.respond = lambda request: Answer(413, body=b"no") if request.body == poison else Answer()
    fine, dead, held, doomed, freed = outbox.publish(
        [Event("t", "a"), Event("t", "a", poison), Event("t", "a"), Event("t", "b", poison), Event("t", "b")]
    )
    with listening(outbox, endpoint.url()) as relay:
        relay.wait_for_metrics(dead_events=2, held_events=2, pending_events=0)
        listed = relay.get("parked")["events"]
        assert [(e["id"], e["key"], e["attempts"], e["held"]) for e in listed] == [
            (dead.id, "a", 1, 1),
            (doomed.id, "b", 1, 1),
        ]
        assert "413" in listed[0]["last_error"]
        assert relay.get("parked", limit=1)["has_more"]
        assert ids(relay.get("parked", state="held", key="a")["events"]) == [held.id]
        assert relay.get("payload", id=dead.id)["payload"] == poison.decode()
        assert places(relay, "a") == {fine.id: "passed", dead.id: "dead", held.id: "held"}
        assert places(relay, fine.id) == {fine.id: "passed"}
        assert relay.get("search", q="nothing") == {"events": [], "complete": True, "next_cursor": None}

        assert relay.post("pause", expect=200) == {"paused": True}
        relay.wait_for_log("pipeline resume")
        [waiting] = outbox.publish([Event("t", "c")])
        assert places(relay, waiting.id) == {waiting.id: "pending"}
        assert outbox.status()["paused"]
        endpoint.respond = lambda _: Answer()
        assert relay.post("retry", id=dead.id) == relay.post("discard", key="b") == {"queued": 1}
        relay.post("resume", expect=200)

        relay.wait_for_metrics(dead_events=0, held_events=0, retrying_events=0, pending_events=0)
        arrived = [request.id for request in endpoint.accepted("t")]
        assert set(arrived) == {fine.id, dead.id, held.id, freed.id, waiting.id}
        assert arrived.index(dead.id) < arrived.index(held.id)
        assert "discard queued for 1 event (dead, key b), through the API" in relay.log()


def test_an_action_needs_one_clear_choice(sqlite, endpoint):
    first, second = sqlite.publish([Event("t", "a", POISON), Event("t", "b", POISON)])
    sqlite.run_once(endpoint.url(), expect=3)
    with listening(sqlite, endpoint.url(), "--lease", "1h") as leader:
        leader.wait_until_leading()
        leader.kill()
    # Nobody applies what this relay queues.
    with listening(sqlite, endpoint.url()) as relay:
        for choice in ({}, {"all": "false"}, {"all": "true", "key": "a"}, {"all": "true", "topic": "x"}):
            relay.post("discard", expect=400, **choice)
        relay.post("discard", expect=400, since=["1h", "2h"])
        relay.post("discard", expect=404, id="' OR 1=1 --")
        relay.post("discard", expect=404, pipeline="other", all="true")
        assert sqlite.status()["queued_requests"] == 0

        relay.post("discard", id=first.id)
        assert "final" in relay.post("retry", expect=409, id=first.id)["error"]
        assert relay.post("retry", all="true") == {"queued": 1}
        queued = {event["id"]: event["queued_request"] for event in relay.get("parked")["events"]}
        assert queued == {first.id: "discard", second.id: "retry"}


def test_payloads_that_are_binary_large_or_too_large(sqlite, endpoint):
    endpoint.respond = lambda _: Answer(413)
    payloads = (b"\xff\x00", "é".encode() * 200_000, b"x" * 600_000)
    binary, large, oversize = sqlite.publish([Event("t", None, payload) for payload in payloads])
    with listening(sqlite, endpoint.url(), "--max-event-bytes", "500kB") as relay:
        relay.wait_for_metrics(dead_events=3)
        assert base64.b64decode(relay.get("payload", id=binary.id)["payload_base64"]) == binary.payload
        shown = relay.get("payload", id=large.id)
        assert (shown["payload"], shown["bytes"], shown["truncated"]) == ("é" * (128 << 10), 400_000, True)
        shown = relay.get("payload", id=oversize.id)
        assert shown["truncated"] and "payload" not in shown
        relay.get("payload", expect=404, id="none")


def test_search_pages_through_a_hot_key_and_never_calls_a_held_event_delivered(sqlite, endpoint):
    dead, *held = sqlite.publish([Event("t", "key-0", POISON), *numbered("t", 130, keys=1)])
    with listening(sqlite, endpoint.url()) as relay:
        relay.wait_for_metrics(held_events=130)
        seen, at = set(), {}
        while at is not None:
            page = relay.get("search", q="key-0", **at)
            seen |= {(event["id"], event["place"]) for event in page["events"]}
            at = page["next_cursor"] and {"cursor": page["next_cursor"]}
        assert seen == {(dead.id, "dead"), *((event.id, "held") for event in held)}


def test_search_admits_what_lies_beyond_its_bound_on_parked_events(sqlite, endpoint):
    events = sqlite.publish([Event("t", "key-0", POISON), *numbered("t", 100_010, keys=1)])
    sqlite.sql("UPDATE outferry_events SET created_at = '2999-01-01' WHERE id = ?", events[-1].id)
    with listening(sqlite, endpoint.url()) as relay:
        relay.wait_for_metrics(held_events=100_010)
        assert places(relay, events[-1].id) == {events[-1].id: "unknown"}
        assert not relay.get("search", q=events[-1].id)["complete"]


def test_search_knows_filters_and_each_shard_s_position(sqlite, endpoint):
    released = threading.Event()
    endpoint.respond = lambda request: (request.headers["key"] != "stuck" or released.wait(30)) and Answer()
    stuck, filtered, *others = sqlite.publish([Event("t", "stuck"), Event("audit", "x"), *numbered("t", 10)])
    with listening(sqlite, endpoint.url(), "--topics", "t", "--shards", 4) as relay:
        relay.wait_for(lambda: any("passed" in places(relay, e.id).values() for e in others), "another shard")
        assert places(relay, "stuck") == {stuck.id: "pending"}
        assert places(relay, "x") == {filtered.id: "filtered"}
        released.set()


def test_search_calls_a_late_commit_pending(postgres, endpoint):
    late = Event("t", "late")
    with listening(postgres, endpoint.url()) as relay, postgres.connect() as slow:
        postgres.insert(slow, [late])
        [early] = postgres.publish([Event("t", "early")])
        relay.wait_for(lambda: places(relay, early.id) == {early.id: "passed"}, "the early event")
        endpoint.stop()
        slow.commit()
        assert places(relay, late.id) == {late.id: "pending"}


def test_rate_history_and_time_to_drain(sqlite, endpoint):
    sqlite.publish(numbered("orders", 6000, keys=100))
    with listening(sqlite, endpoint.url(), "--max-rate", 100) as relay:
        relay.wait_for(lambda: relay.metrics().get("pending_events", 6000) < 5750, "some progress")
        [pipeline] = relay.get("pipelines")["pipelines"]
        assert (pipeline["state"], pipeline["sink"], pipeline["leading"]) == ("running", "up", True)
        assert 0 < pipeline["rate"] < 200
        assert 0.5 < pipeline["drain_seconds"] * pipeline["rate"] / pipeline["status"]["pending"] < 2

        points = relay.get("history")["points"]
        assert points[0]["backlog"] > points[-1]["backlog"]
        assert any(point["rate"] > 0 for point in points)
        later = relay.get("history", after=points[-2]["time_ms"])["points"]
        assert later[0] == points[-1]

        sqlite.publish(numbered("orders", 3000))
        relay.post("pause", expect=200)
        relay.wait_for(lambda: relay.get("pipelines")["pipelines"][0]["drain_seconds"] is None, "no estimate")


def test_the_manual_names_every_endpoint_and_field(sqlite, endpoint):
    [dead] = sqlite.publish([Event("t", "a", POISON)])
    manual = (ROOT / "docs/api.md").read_text()
    for path in re.findall(r'"(?:GET|POST)", "(/[^"]+)"', (ROOT / "src/admin/server/api.cpp").read_text()):
        assert f" {path}`" in manual
    with listening(sqlite, endpoint.url()) as relay:
        relay.wait_for_metrics(dead_events=1)
        whole, search = relay.get("pipelines"), relay.get("search", q="a")
        answers = [whole, *whole["pipelines"], search, *search["events"], relay.get("payload", id=dead.id)]
        answers += [*relay.get("parked")["events"], relay.get("history")["points"][0]]
    assert [field for answer in answers for field in answer if f"`{field}`" not in manual] == []


@pytest.mark.parametrize("database", ["sqlite", "postgres", "mysql"])
def test_search_finds_a_users_rows_by_the_ids_that_their_events_carry(request, database, endpoint):
    outbox = request.getfixturevalue(database)
    id_type = "binary(16)" if database == "mysql" else "{bytes}"
    table = Table(outbox, TYPED.replace("{uuid}", id_type))
    delivered, discarded, waiting = (uuid.uuid4() for _ in range(3))
    table.add(typed_row(id=delivered.bytes))
    outbox.run_once(endpoint.url())
    table.add(typed_row(id=discarded.bytes, aggregate_type=""))
    outbox.run_once(endpoint.url(), expect=3)
    outbox.command("dead", "discard", "--all")
    outbox.run_once(endpoint.url())
    outbox.command("pipeline", "pause")
    table.add(typed_row(id=waiting.bytes))
    with listening(outbox, endpoint.url()) as relay:
        assert places(relay, "a") == {
            str(delivered): "passed",
            str(discarded): "discarded",
            str(waiting): "pending",
        }
        [found] = relay.get("search", q=str(waiting))["events"]
        assert (found["topic"], found["key"], found["created_at"][:2]) == ("orders", "a", "20")
