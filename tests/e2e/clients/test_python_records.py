"""The Python client's Message, made from what the relay sent through each broker."""

import asyncio
import importlib
import json
from decimal import Decimal

import pytest

from harness.outbox import Event
from harness.process import ROOT

TRACE = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01", "version": "7"}
ENVELOPE = {"Content-Type": "application/cloudevents+json"}


@pytest.fixture
def client(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "clients/python/src")
    return importlib.import_module("outferry")


def from_nats(message, broker, topic):
    count = broker.count(topic)

    async def fetch():
        connection = await broker.connect()
        subscription = await connection.jetstream().pull_subscribe(topic, "reader")
        records = await subscription.fetch(count)
        await connection.close()
        return records

    return map(message.from_nats, asyncio.run(fetch()))


def from_webhook(message, broker, topic):
    for request in broker.accepted(topic):
        # As the HTTP server read them, before the harness put their encoding right.
        headers = {name.title(): value.encode().decode("latin-1") for name, value in request.headers.items()}
        yield message.from_webhook(headers, request.body)


READERS = {
    "kafka": lambda message, broker, topic: map(message.from_kafka, broker.records(topic)),
    "nats": from_nats,
    "rabbitmq": lambda message, broker, topic: [
        message.from_rabbitmq(properties, body, method.routing_key)
        for method, properties, body in broker.messages(topic)
    ],
    "redis": lambda message, broker, topic: [
        message.from_redis(entry, topic) for entry in broker.client.xrange(topic)
    ],
    "webhook": from_webhook,
}


@pytest.mark.parametrize("mode", ["plain", "binary", "structured"])
@pytest.mark.parametrize("sink", READERS)
def test_a_message_has_what_the_event_had(client, sqlite, brokers, sink, mode):
    broker = brokers(sink)
    topic = broker.new_topic()
    key = 'clé "50%25" 🔑'
    events = [
        Event(topic, key, b' {"total":  0.10000000000000000001, "data": "}"}\n', "order.made", TRACE),
        Event(topic, key, b"\x00\xff", "image.made", content_type="image/png"),
        Event(topic, key, None, "order.gone"),
        Event(topic, None, b"null", "tick"),
    ]
    sqlite.publish(events)
    sqlite.run_once(broker.url(), *([] if mode == "plain" else ["--cloudevents", mode]))

    messages = {message.id: message for message in READERS[sink](client.Message, broker, topic)}
    assert len(messages) == len(events)
    null_payload = None if mode == "structured" else getattr(broker, "null_payload", None)
    for event in events:
        got = messages[event.id]
        assert (got.topic, got.key, got.type) == (topic, event.key, event.type)
        assert (got.content_type, got.payload) == (event.content_type, event.payload or null_payload)
    order = messages[events[0].id]
    assert {name: order.header(name) for name in TRACE} == TRACE
    assert order.json()["total"] == Decimal("0.10000000000000000001")


def test_another_producers_cloudevent_is_read_from_its_attributes(client):
    attributes = {"specversion": "1.0", "id": "é 1", "type": "made", "partitionkey": "k"}
    text = {"datacontenttype": "text/plain", "data": "héllo", "traceparent": TRACE["traceparent"]}
    structured = client.Message.from_webhook(ENVELOPE, json.dumps(attributes | text).encode())
    assert (structured.payload, structured.content_type) == ("héllo".encode(), "text/plain")
    assert structured.header("traceparent") == TRACE["traceparent"]
    headers = {f"Ce-{name}": value for name, value in (attributes | {"id": "%C3%A9%201"}).items()}
    record = {"headers": [(f"ce_{name}", value.encode()) for name, value in attributes.items()]}
    for message in (structured, client.Message.from_webhook(headers, b""), client.Message.from_kafka(record)):
        assert (message.id, message.type, message.key) == ("é 1", "made", "k")


@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b"{}", b"}", b'{"id": "a"', b'{"id": "a"} 1', b'{"id": 1}', b"\xff", b'{"a":' + b"[" * 10**5]
    + [b'{"id": "a", "data_base64": "!"}', b'{"id": "a", "data_base64": 1}'],
    ids=lambda body: body[:32],
)
def test_a_broken_envelope_is_an_invalid_event(client, body):
    with pytest.raises(client.InvalidEvent):
        client.Message.from_webhook(ENVELOPE, body)


def test_a_record_needs_an_id_and_a_key_of_text(client):
    with pytest.raises(client.InvalidEvent, match="no event id"):
        client.Message.from_kafka({"value": b"{}", "headers": None})
    with pytest.raises(client.InvalidEvent, match="key is not UTF-8"):
        client.Message.from_kafka({"key": b"\xff", "headers": {"id": "a"}})


def test_a_message_keeps_no_credentials(client):
    headers = [(b"webhook-id", b"a"), (b"Authorization", b"Bearer s3cret"), (b"Cookie", b"s3cret")]
    assert client.Message.from_webhook(headers, b"") == client.Message("a", payload=b"")
