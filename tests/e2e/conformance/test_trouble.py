"""Trouble stays with its key, and an outage kills nothing. A webhook plays every kind of sink trouble."""

import threading

import pytest

from harness.brokers.webhook import Answer
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.sinks import QUICK_RETRIES, ids, sink_options


@pytest.fixture
def released():
    """Requests that hang wait for this."""
    released = threading.Event()
    yield released
    released.set()


def retrying(outbox):
    return [event["id"] for event in outbox.dead("--state", "retrying")]


def test_a_refused_event_whose_followers_fill_the_window_stops_no_other_key(outbox, endpoint):
    endpoint.respond = lambda request: Answer(502 if request.id == sick.id else 204)
    sick, *followers = outbox.publish([Event("t", "hot") for _ in range(100)])
    others = outbox.publish(numbered("t", 20))
    with outbox.relay(endpoint.url(), *QUICK_RETRIES, "--window-events", 64) as relay:
        relay.wait_for(lambda: outbox.has_counts(retrying=1, held=len(followers)), "the other keys to pass")
        assert_complete_and_ordered(others, ids(endpoint, "t"))
        assert retrying(outbox) == [sick.id]
        outbox.command("dead", "discard", sick.id)
        relay.wait_for(outbox.has_counts, "the followers")
    assert_complete_and_ordered(others + followers, ids(endpoint, "t"))


@pytest.mark.parametrize("status", [204, 413])
def test_an_unanswered_event_is_parked_and_its_late_answer_counts(outbox, endpoint, released, status):
    endpoint.respond = lambda request: (
        Answer(status) if request.id == slow.id and released.wait(60) else Answer()
    )
    slow, behind = outbox.publish([Event("t", "slow"), Event("t", "slow")])
    others = outbox.publish(numbered("t", 100))
    with outbox.relay(endpoint.url(), "--window-events", 32, *sink_options(timeout="2m")) as relay:
        relay.wait_for(lambda: endpoint.count("t") == len(others), "the other keys to pass")
        relay.wait_for(lambda: outbox.has_counts(retrying=1, held=1), "their record")
        released.set()
        if status == 413:
            relay.wait_for(lambda: outbox.has_counts(dead=1, held=1), "its death")
        else:
            relay.wait_for(outbox.has_counts, "its key")
            assert_complete_and_ordered([slow, behind, *others], ids(endpoint, "t"))
    assert [request.id for request in endpoint.requests].count(slow.id) == 1


def test_an_event_as_large_as_the_window_stops_no_other_key(sqlite, endpoint):
    endpoint.respond = lambda request: Answer(502 if request.id == "large" else 204)
    sqlite.publish([Event("t", "large", b"1" * 15_000_000, id="large")])
    others = sqlite.publish(numbered("t", 20))
    with sqlite.relay(endpoint.url()) as relay:
        relay.wait_for(lambda: sqlite.has_counts(retrying=1), "the other keys to pass")
    assert_complete_and_ordered(others, ids(endpoint, "t"))


def test_a_refused_type_that_fills_the_window_stops_no_other_type(sqlite, endpoint):
    endpoint.respond = lambda request: Answer(403 if request.headers["type"] == "sick" else 204)
    sqlite.publish([Event("t", f"sick-{n}", type="sick") for n in range(300)])
    others = sqlite.publish([Event("t", f"good-{n}", type="good") for n in range(10)])
    with sqlite.relay(endpoint.url(), "--window-events", 256) as relay:
        relay.wait_for(lambda: sqlite.has_counts(retrying=300), "the other type to pass")
    assert_complete_and_ordered(others, ids(endpoint, "t"))


def test_hanging_requests_beyond_the_default_concurrency_stop_no_other(sqlite, endpoint, released):
    endpoint.respond = lambda request: (request.id not in hanging or released.wait(60)) and Answer()
    events = numbered("t", 500, keys=500)
    hanging = {event.id for event in events[::10]}
    sqlite.publish(events)
    with sqlite.relay(endpoint.url(), *sink_options(timeout="2m")) as relay:
        relay.wait_for(lambda: endpoint.count("t") == 450 and len(endpoint.requests) == 500, "the others")
        released.set()
        relay.wait_for(sqlite.has_counts, "the late answers")
    assert sorted(request.id for request in endpoint.requests) == sorted(event.id for event in events)


def test_an_explicit_concurrency_holds_though_requests_hang(sqlite, endpoint, released):
    endpoint.respond = lambda _: released.wait(60) and Answer()
    sqlite.publish(numbered("t", 100, keys=100))
    arguments = ("--window-events", 16, *sink_options(concurrency=4, timeout="2m"))
    with sqlite.relay(endpoint.url(), *arguments) as relay:
        relay.wait_for(lambda: sqlite.status().get("retrying") == 4, "the requests to be overdue")
        assert len(endpoint.requests) == 4


@pytest.mark.parametrize("keyed", [True, False])
@pytest.mark.parametrize("on_dead", ["block", "skip"])
def test_an_answer_to_a_wrong_secret_kills_nothing(sqlite, endpoint, on_dead, keyed):
    events = numbered("t", 200, keys=50) if keyed else [Event("t") for _ in range(200)]
    sqlite.publish(events[:20])
    arguments = (*QUICK_RETRIES, "--on-dead", on_dead, "--max-attempts", 1, "--lease", "1s")
    with sqlite.relay(endpoint.url(), *arguments) as relay:
        relay.wait_for(lambda: endpoint.count("t") == 20, "the healthy start")
        endpoint.respond = lambda _: Answer(400)
        sqlite.publish(events[20:])
        relay.wait_for(lambda: len(endpoint.requests) > 200, "many refusals")
        relay.wait_for(lambda: "HTTP 400" in (sqlite.status()["problem"] or ""), "the outage to show")
        endpoint.respond = lambda _: Answer()
        relay.wait_for(sqlite.has_counts, "every event")
    assert_complete_and_ordered(events, ids(endpoint, "t"))


@pytest.mark.parametrize("status", [400, 500, 503])
def test_once_fails_if_nothing_passes_though_it_parks_on(sqlite, endpoint, status):
    endpoint.respond = lambda _: Answer(status)
    sqlite.publish(numbered("t", 3000, keys=5))
    arguments = (*QUICK_RETRIES, "--stall-timeout", "2s", "--window-events", 64)
    assert f"HTTP {status}" in sqlite.run_once(endpoint.url(), *arguments, expect=1, timeout=20).stderr
    assert sqlite.status()["dead"] == 0
    assert sqlite.status()["pending"] > 2000


def test_a_refusal_kills_once_it_is_repeated_after_a_delivery(sqlite, endpoint):
    endpoint.respond = lambda request: Answer(422 if request.id == bad.id else 204)
    [bad] = sqlite.publish([Event("t", "bad")])
    with sqlite.relay(endpoint.url(), *QUICK_RETRIES) as relay:
        relay.wait_for(lambda: len(endpoint.requests) > 5, "many refusals")
        assert retrying(sqlite) == [bad.id]
        sqlite.publish([Event("t", "good")])
        relay.wait_for(lambda: sqlite.has_counts(dead=1), "its death")


@pytest.mark.parametrize(
    ("arguments", "attempts"),
    [((), None), (("--retry-for", "300ms"), range(2, 100)), (("--max-attempts", 12), [12])],
)
def test_a_failing_event_lives_for_retry_for_or_max_attempts(sqlite, endpoint, arguments, attempts):
    endpoint.respond = lambda request: Answer(500 if request.id == "bad" else 204)
    sqlite.publish([Event("t", "bad", id="bad")])

    def is_settled():
        sqlite.publish([Event("t")])
        return sqlite.dead() or any(event["attempts"] > 20 for event in sqlite.dead("--state", "retrying"))

    quick = ("--retry-backoff", "20ms", "--max-retry-backoff", "40ms", "--outage-backoff", "40ms")
    with sqlite.relay(endpoint.url(), *quick, *arguments) as relay:
        relay.wait_for(is_settled, "its death, or many attempts")
    assert [event["attempts"] in attempts for event in sqlite.dead()] == ([True] if attempts else [])


def test_once_keeps_to_ten_attempts(sqlite, endpoint):
    endpoint.respond = lambda request: Answer(500 if request.id == "bad" else 204)
    sqlite.publish([Event("t", "bad", id="bad"), *numbered("t", 150, keys=1)])
    sqlite.run_once(
        endpoint.url(), "--retry-backoff", "1ms", "--max-retry-backoff", "2ms", "--max-rate", 100, expect=3
    )
    assert [event["attempts"] for event in sqlite.dead()] == [10]


def test_a_narrowed_filter_leaves_parked_events_to_the_operator(managed, stream):
    outbox = managed
    poison = Event(stream.topic, "a", headers=["not", "an", "object"])
    held = outbox.publish([poison, *(Event(stream.topic, "a") for _ in range(3))])[1:]
    outbox.run_once(stream.url, expect=3)
    outbox.command("dead", "discard", poison.id)
    assert "narrowed" in outbox.run_once(stream.url, "--topics", "other", expect=3).stderr
    assert stream.ids() == []
    assert outbox.has_counts(dead=3)
    outbox.command("dead", "retry", "--all")
    outbox.run_once(stream.url)
    assert stream.ids() == [event.id for event in held]
