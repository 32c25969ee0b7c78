"""CloudEvents through every sink, read back by the CloudEvents SDK."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from cloudevents.core.bindings import http, kafka, rabbitmq

from harness.brokers import NAMES
from harness.outbox import Event

TRACE = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01", "tracestate": "a=b", "baggage": "user=7"}


def decode(sink, message):
    """NATS names and encodes attributes as HTTP does. Redis and JSON Lines follow Kafka.

    The SDK has no binding for the others, whose attributes are plain text as on RabbitMQ.
    """
    headers = message.headers | ({"content-type": message.content_type} if message.content_type else {})
    if sink in ("webhook", "nats"):
        return http.from_http_event(http.HTTPMessage(headers, message.payload))
    if sink in ("rabbitmq", "sqs", "sns", "eventbridge", "pubsub", "amqp1"):
        headers = {name.replace("cloudEvents_", "ce-"): value for name, value in message.headers.items()}
        return rabbitmq.from_rabbitmq_event(
            rabbitmq.RabbitMQMessage(headers, message.content_type, message.payload)
        )
    headers = {name: value.encode() for name, value in headers.items()}
    return kafka.from_kafka_event(kafka.KafkaMessage(headers, message.key, message.payload))


@pytest.mark.parametrize("mode", ["binary", "structured"])
@pytest.mark.parametrize("sink", NAMES)
def test_the_sdk_reads_every_attribute_and_the_data(sqlite, brokers, sink, mode):
    broker = brokers(sink)
    topic = broker.new_topic()
    key = 'clé "50%"'
    order = Event(topic, key, b'{"total":  9007199254740993}', "order.created", TRACE)
    image = Event(topic, key, b"\x00\xff", content_type="image/png")
    sqlite.publish([order, image])
    sqlite.run_once(broker.url(), "--cloudevents", mode, "--cloudevents-source", "/shop")

    messages = broker.received(topic)
    first, second = (decode(sink, message) for message in messages)
    assert (first.get_id(), first.get_source(), first.get_type()) == (order.id, "/shop", "order.created")
    assert (first.get_specversion(), first.get_subject()) == ("1.0", key)
    assert abs(first.get_time() - datetime.now(UTC)) < timedelta(minutes=5)
    assert (first.get_datacontenttype(), first.get_data()) == ("application/json", json.loads(order.payload))
    assert order.payload in messages[0].payload
    assert TRACE.items() <= messages[0].headers.items()
    assert (second.get_type(), second.get_data()) == (topic, image.payload)
    if mode == "structured":
        assert first.get_extension("traceparent") == TRACE["traceparent"]


def test_a_header_cannot_pose_as_an_attribute_and_each_outbox_is_its_own_source(sqlite):
    sqlite.publish([Event("t", "a", headers={"CE_Source": "/forged"}), Event("t", "b")])
    line = json.loads(sqlite.run_once("stdout:", "--cloudevents", "binary", expect=3).stdout)
    assert line["headers"]["ce_source"] == f"/outferry/{sqlite.sql('SELECT id FROM outferry_outbox')[0][0]}"
    assert "poses" in sqlite.dead()[0]["last_error"]
