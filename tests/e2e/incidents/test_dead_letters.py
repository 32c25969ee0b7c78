"""--dead-letter-topic"""

import json

import pytest

from harness.brokers.webhook import Answer
from harness.history import ids_of
from harness.incident import delivered_ids, doomed, refuse_doomed
from harness.outbox import Event, numbered

FLAGS = ("--dead-letter-topic", "dead")


def letters(endpoint):
    return [
        request
        for request in endpoint.requests
        if request.headers["topic"] == "dead" and request.status == 204
    ]


def taking_letters(request):
    return Answer() if request.headers["topic"] == "dead" else refuse_doomed(request)


def test_each_death_is_reported_once_and_the_event_stays_parked(outbox, endpoint):
    endpoint.respond = taking_letters
    event = doomed("Währung", "k", type="paid", headers={"tenant": "a", "outferry-error": "old"})
    outbox.publish([event, Event("orders", "k")])
    for _ in range(2):
        outbox.run_once(endpoint.url(), *FLAGS, expect=3)
    [letter] = letters(endpoint)
    assert (letter.id, letter.body) == (event.id, event.payload) and outbox.has_counts(dead=1, held=1)
    told = {
        "key": "k",
        "type": "paid",
        "tenant": "a",
        "outferry-topic": "orders",
        "outferry-pipeline": "default",
    }
    assert told.items() <= letter.headers.items() and letter.headers["outferry-error"].endswith("Währung")

    outbox.command("dead", "retry", "--all")
    outbox.run_once(endpoint.url(), *FLAGS, expect=3)
    assert [each.id for each in letters(endpoint)] == [event.id] * 2


def test_an_event_that_cannot_be_sent_is_named_in_a_notice(sqlite, endpoint):
    endpoint.respond = refuse_doomed
    events = [
        doomed(key="refused"),
        Event("orders", "large", b"x" * 5000),
        Event("orders", "odd", headers="[1]"),
    ]
    sqlite.publish(events)
    sqlite.run_once(endpoint.url(), *FLAGS, "--max-event-bytes", "2kB", expect=3)
    assert {letter.headers["type"] for letter in letters(endpoint)} == {"outferry.dead_letter_notice"}
    notices = {notice["id"]: notice for notice in (json.loads(letter.body) for letter in letters(endpoint))}
    assert [notices[event.id]["key"] for event in events] == ["refused", "large", "odd"]
    assert "over the limit" in notices[events[1].id]["error"]


def test_a_broken_topic_stops_nothing_and_gets_its_letters_after_a_crash(sqlite, endpoint):
    endpoint.respond = lambda request: (
        Answer(500) if request.headers["topic"] == "dead" else refuse_doomed(request)
    )
    dead = sqlite.publish([doomed() for _ in range(250)])
    with sqlite.relay(endpoint.url(), *FLAGS, "--lease", "1s") as relay:
        relay.wait_for_log("not reaching the dead-letter topic")
        good = sqlite.publish(numbered("orders", 100))
        relay.wait_for(lambda: sqlite.has_counts(dead=250), "the good events")
    assert sorted(delivered_ids(endpoint)) == sorted(ids_of(good))
    endpoint.respond = taking_letters
    with sqlite.relay(endpoint.url(), *FLAGS) as relay:
        relay.wait_for(lambda: {each.id for each in letters(endpoint)} == set(ids_of(dead)), "every letter")


@pytest.mark.parametrize("sink", ["kafka", "nats", "rabbitmq", "redis"])
def test_a_broker_gets_the_copy_or_the_notice(sqlite, brokers, tmp_path, sink):
    broker = brokers(sink)
    topic, dead_topic = broker.new_topic(), broker.new_topic()
    (tmp_path / "schema.json").write_text('{"type": "object"}')
    invalid, large = sqlite.publish([Event(topic, "a", b"[]", "checked"), Event(topic, "b", b"1" * 5000)])
    limits = ("--schema", f"checked={tmp_path / 'schema.json'}", "--max-event-bytes", "2kB")
    sqlite.run_once(broker.url(), "--dead-letter-topic", dead_topic, *limits, expect=3)
    got = {message.id: message for message in broker.received(dead_topic)}
    assert (got[invalid.id].payload, got[invalid.id].headers["outferry-topic"]) == (b"[]", topic)
    assert json.loads(got[large.id].payload)["bytes"] >= 5000
