"""RabbitMQ 4 closes the whole connection over a message that it cannot convert for a stream."""

from harness.brokers.rabbitmq import RabbitMq
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.sinks import ids
from harness.sqlite import SqliteOutbox


def test_the_event_that_closes_the_connection_is_found(tmp_path):
    outbox = SqliteOutbox(tmp_path / "app.db").init()
    with RabbitMq() as rabbitmq:
        topic, stream = rabbitmq.new_topic(), rabbitmq.new_topic(arguments={"x-queue-type": "stream"})
        good = numbered(topic, 200, keys=200)
        culprit = Event(stream, "culprit", headers={"x-amqp-1.0-properties": "not AMQP 1.0"})
        outbox.publish([*good[:100], culprit, *good[100:]])
        with outbox.relay(rabbitmq.url(timeout="30s")) as relay:
            relay.wait_for(lambda: outbox.has_counts(retrying=1), "the others to pass")
        [parked] = outbox.dead("--state", "retrying")
        assert parked["id"] == culprit.id
        assert "INTERNAL_ERROR" in parked["last_error"]
        assert_complete_and_ordered(good, ids(rabbitmq, topic))
