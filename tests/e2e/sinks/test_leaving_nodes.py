"""A relay with several nodes in its URL leaves one that stores nothing. Proxies stand for the nodes."""

import re

import pytest

from harness.outbox import assert_complete_and_ordered, numbered
from harness.proxy import Proxy
from harness.sinks import ONE_ATTEMPT, ids


@pytest.mark.parametrize("name", ["nats", "rabbitmq", "amqp1"])
def test_a_node_that_takes_logins_but_no_messages_is_left_and_named(sqlite, brokers, name):
    broker = brokers(name)
    topic = broker.new_topic()
    events = sqlite.publish(numbered(topic, 50))

    def swallow_messages(link, data):
        link.drops_requests = link.drops_requests or b"key-" in data

    with Proxy(broker.port) as cut_off:
        cut_off.on_request = swallow_messages
        url = re.sub(r"127.0.0.1:\d+", rf"127.0.0.1:{cut_off.port},\g<0>", broker.url(timeout="10m"))
        with sqlite.relay(url, *ONE_ATTEMPT) as relay:
            relay.wait_for(sqlite.has_counts, "the other node to take the backlog", 60)
            assert f"node 127.0.0.1:{cut_off.port} is not storing" in relay.log()
    assert_complete_and_ordered(events, ids(broker, topic))
