"""Checks of a client's consuming side, which runs as a program behind the real relay and broker."""

import base64
import contextlib
import json
import os
import subprocess

from confluent_kafka import Consumer, Producer, TopicPartition

from harness.outbox import Event
from harness.process import free_port, wait_until
from harness.snippets import run

CLOUDEVENTS_MODES = [None, "binary", "structured"]


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def assert_kafka_consumer_sets_failures_aside(command, postgres, kafka, **variables):
    """For a README's consumer, which charges each order of the topic `orders` under the version guard."""
    address = f"127.0.0.1:{kafka.port}"
    for topic in ("orders", "orders.dead"):
        kafka.new_topic(partitions=1, name=topic)
    postgres.sql("CREATE TABLE charges (order_id text, cents int CHECK (cents > 0))")
    events = [
        Event("orders", "ORD-1", b'{"cents": %d}' % cents, headers={"version": str(version)})
        for version, cents in enumerate((100, -1, 300), start=1)
    ]
    producer = Producer({"bootstrap.servers": address})
    producer.produce("orders", b"no id")
    assert producer.flush(60) == 0
    for _ in range(2):
        postgres.publish(events)
        postgres.run_once(kafka.url())

    group = Consumer({"bootstrap.servers": address, "group.id": "billing"})
    environment = os.environ | {"DATABASE_URL": postgres.url, "KAFKA_BROKER": address} | variables
    with contextlib.closing(group), running(*command, env=environment) as consumer:

        def has_committed_all():
            assert consumer.poll() is None
            return group.committed([TopicPartition("orders", 0)], 60)[0].offset == 7

        wait_until(has_committed_all, "the consumer to commit every offset", 120)
    assert postgres.sql("SELECT cents FROM charges ORDER BY 1") == [(100,), (300,)]
    unreadable, declined = kafka.records("orders.dead")
    assert (unreadable.value(), declined.value()) == (b"no id", events[1].payload)
    assert b"charges_cents_check" in dict(declined.headers())["error"]


def assert_messages_have_what_the_events_had(command, reader, mode, sqlite, brokers, letter="é"):
    """`command READER ADDRESS TOPIC COUNT` prints each message as a line of JSON, with its payload in base64.

    A reader's name starts with its sink's. The reader `webhook` listens at the address.
    `letter` goes into a key and a header.
    """
    if reader == "webhook":
        topic, address = "orders", f"127.0.0.1:{free_port()}"
        url = f"http://{address}/"
    else:
        broker = brokers(reader.partition("-")[0])
        topic, url = broker.new_topic(), broker.url()
        address = url.partition("?")[0] if reader.startswith("rabbitmq") else f"127.0.0.1:{broker.port}"
    headers = {"version": "7", "traceparent": f"00-{'1' * 32}-{'2' * 16}-01", "tenant": letter}
    events = [
        Event(topic, f'cl{letter} "50%25"', b'{"total":  9007199254740993}', "order.created", headers),
        Event(topic, "7", b"\x00\xff", "image.made", content_type="image/png"),
        Event(topic, None, None, "pinged"),
    ]
    sqlite.publish(events)
    options = ("--outage-backoff", "200ms", *(("--cloudevents", mode) if mode else ()))
    if reader == "webhook":
        with running(*command, reader, address, topic, 100, stdout=subprocess.PIPE) as server:
            sqlite.run_once(url, *options)
            lines = [server.stdout.readline() for _ in events]
    else:
        sqlite.run_once(url, *options)
        lines = run(*command, reader, address, topic, len(events)).splitlines()

    printed = [{name.lower(): value for name, value in json.loads(line).items()} for line in lines]
    messages = {message["id"]: message for message in printed}
    for event in events:
        message = messages[event.id]
        assert (message["topic"], message["key"] or None, message["type"]) == (topic, event.key, event.type)
        assert message["contenttype"] == event.content_type
        assert base64.b64decode(message["payload"] or "") == (event.payload or b"")
        assert (event.headers or {}).items() <= message["headers"].items()
