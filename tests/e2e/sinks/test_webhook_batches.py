"""With the option `batch`, a request lists the waiting events of one key."""

import base64
import json
import threading

from standardwebhooks import Webhook

from harness.brokers.webhook import Answer, Endpoint
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.sinks import QUICK_RETRIES, sink_options

SECRET = "whsec_" + base64.b64encode(b"k" * 32).decode()


def events_of(request):
    return json.loads(request.body)["events"]


def accepted_ids(endpoint):
    accepted = [request for request in endpoint.requests if request.status == 204]
    return [event["id"] for request in accepted for event in events_of(request)]


def test_a_batch_has_one_key_and_topic_and_is_signed(sqlite):
    events = sqlite.publish(numbered("a", 1000, keys=2) + numbered("b", 100, keys=2) + [Event("a")])
    with Endpoint() as endpoint:
        sqlite.run_once(endpoint.url(), *sink_options(batch=100, secret=SECRET))
    assert_complete_and_ordered(events, accepted_ids(endpoint))
    assert len({request.id for request in endpoint.requests}) == len(endpoint.requests) < 40
    for request in endpoint.requests:
        listed = Webhook(SECRET).verify(request.body, dict(request.headers))["events"]
        assert len(listed) <= 100
        assert {(e["topic"], e["key"]) for e in listed} == {
            (request.headers["topic"], request.headers.get("key"))
        }


def test_a_batch_carries_every_field_and_the_exact_payload(sqlite):
    text = b'{"a":\r\n 1.10}'
    full, *_ = sqlite.publish(
        [Event("t", "k", text, "made", {"v": "é\n"}), Event("t", "k", b"\x00\xff"), Event("t", "k", None)]
    )
    with Endpoint() as endpoint:
        sqlite.run_once(endpoint.url(), *sink_options(batch=10))
    [request] = endpoint.requests
    first, binary, tombstone = events_of(request)
    assert b'"payload":' + text + b"}" in request.body
    assert (first["id"], first["type"], first["headers"]) == (full.id, "made", {"v": "é\n"})
    assert (binary["payload_base64"], tombstone["tombstone"]) == ("AP8=", True)


def test_an_event_that_is_refused_within_a_batch_holds_the_rest(sqlite):
    bad = Event("t", "key-0", b'"bad"')
    events = sqlite.publish([*numbered("t", 70, keys=1), bad, *numbered("t", 30, keys=1)])
    with Endpoint(lambda request: Answer(413 if b'"bad"' in request.body else 204)) as endpoint:
        sqlite.run_once(endpoint.url(), *sink_options(batch=100), *QUICK_RETRIES, expect=3)
    assert accepted_ids(endpoint) == [event.id for event in events[:70]]
    assert [event["id"] for event in sqlite.dead()] == [bad.id] and sqlite.has_counts(dead=1, held=30)


def test_status_names_a_hot_key_while_its_events_go_one_at_a_time(sqlite):
    is_quick, key = threading.Event(), 'Åse "1"'
    sqlite.publish([Event("t", key) for _ in range(700)])

    def answer_slowly(request):
        is_quick.wait(0.05)
        return Answer(204)

    with Endpoint(answer_slowly) as endpoint, sqlite.relay(endpoint.url()) as relay:
        status = relay.wait_for(lambda: (now := sqlite.status()).get("hot_key") and now, "the hot key")
        assert (status["hot_key"], status["problem"]) == (key, None)
        assert "hot_key" in [condition["name"] for condition in status["conditions"]]
        relay.wait_for(lambda: f'the key "{key}" is hot' in sqlite.command("status").stdout, "the remark")
        is_quick.set()
        relay.wait_for(lambda: sqlite.has_counts(hot_key=None), "the key to cool")
