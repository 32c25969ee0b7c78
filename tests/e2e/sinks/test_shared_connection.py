"""Where all events share one connection, one event or topic must not take it from the rest."""

import pytest

from harness.brokers.rabbitmq import RESTRICTED_USER
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.proxy import Proxy
from harness.sinks import ONE_ATTEMPT, ids


@pytest.fixture
def rabbitmq(brokers):
    return brokers("rabbitmq")


@pytest.mark.parametrize("name", ["nats", "rabbitmq"])
def test_the_events_that_get_the_connection_cut_are_found(sqlite, brokers, name):
    broker = brokers(name)
    topic = broker.new_topic()
    good = numbered(topic, 300, keys=100)
    culprits = [Event(topic, f"culprit-{n}", b'"%s"' % (b"cut-me " * 10)) for n in range(3)]
    sqlite.publish([culprits[0], *good[:50], *culprits[1:], *good[50:]])
    with Proxy(broker.port) as proxy:
        proxy.on_request = lambda link, data: b"cut-me" in data and link.close()
        with sqlite.relay(broker.url(proxy.port, timeout="30s"), "--max-attempts", "1") as relay:
            relay.wait_for(lambda: sqlite.has_counts(retrying=len(culprits)), "the others to pass")
            assert_complete_and_ordered(good, ids(broker, topic))
            assert {event["id"] for event in sqlite.dead("--state", "retrying")} == {
                one.id for one in culprits
            }
            proxy.on_request = lambda link, data: None
            relay.wait_for(sqlite.has_counts, "the culprits to pass")


def test_a_queue_that_hangs_does_not_stop_the_others(sqlite, rabbitmq):
    healthy, hanging = rabbitmq.new_topic(), rabbitmq.new_topic()
    # More than the broker's flow control lets through before it stops reading the connection.
    stuck = [Event(hanging, f"stuck-{n}") for n in range(1500)]
    good = numbered(healthy, 300, keys=100)
    sqlite.publish(stuck + good)
    with rabbitmq.frozen_queue(hanging), sqlite.relay(rabbitmq.url(timeout="30s"), *ONE_ATTEMPT) as relay:
        relay.wait_for(lambda: len(set(ids(rabbitmq, healthy))) == len(good), "the other queue's events")
        relay.stop()
    sqlite.run_once(rabbitmq.url(timeout="30s"), *ONE_ATTEMPT)
    assert_complete_and_ordered(good, ids(rabbitmq, healthy))
    assert_complete_and_ordered(stuck, ids(rabbitmq, hanging))


def test_a_forbidden_routing_key_with_a_third_of_the_traffic_does_not_stop_the_rest(sqlite, rabbitmq):
    allowed, forbidden = rabbitmq.new_topic("allowed-two-thirds"), rabbitmq.new_topic()
    events = sqlite.publish([Event(allowed if n % 3 else forbidden, f"key-{n}") for n in range(3000)])
    with sqlite.relay(rabbitmq.url(user=RESTRICTED_USER, timeout="30s"), "--max-attempts", "1") as relay:
        relay.wait_for(lambda: sqlite.has_counts(retrying=1000), "the allowed events to pass")
    assert_complete_and_ordered([event for event in events if event.topic == allowed], ids(rabbitmq, allowed))


def test_a_full_queue_does_not_stop_the_others(sqlite, rabbitmq):
    full = rabbitmq.new_topic(arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
    healthy = rabbitmq.new_topic()
    events = sqlite.publish([Event(healthy if n % 3 else full, f"key-{n}") for n in range(600)])
    with sqlite.relay(rabbitmq.url(), "--max-attempts", "1") as relay:
        relay.wait_for(lambda: sqlite.has_counts(retrying=200), "the other queue's events to pass")
    assert sorted(ids(rabbitmq, healthy)) == sorted(event.id for event in events if event.topic == healthy)


def test_a_direct_reply_address_is_no_destination(sqlite, rabbitmq):
    sqlite.publish([Event("amq.rabbitmq.reply-to.somebody")])
    sqlite.run_once(rabbitmq.url() + "&exchange=", expect=3)
    assert "stores nothing" in sqlite.dead()[0]["last_error"]
