"""One key's events go to Kafka in runs, of which a partition keeps a prefix and never a gap."""

import re

import pytest

from harness.kafka_proxy import INVALID_RECORD, NOT_ENOUGH_REPLICAS, NOT_LEADER
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.sinks import QUICK_RETRIES, ids

# A run then spans several batches, one of which can fail while the next passes.
SMALL_BATCHES = "?batch.num.messages=8"


def one_key(topic, count):
    return numbered(topic, count, keys=1)


class Batches:
    """Counts the records of each batch. Gives the first batch with a marked event its fault."""

    def __init__(self, proxy):
        self.sizes, self.faults = [], {}
        proxy.on_produce = self._on_produce

    def _on_produce(self, topic, partition, frame):
        self.sizes.append(len(re.findall(b"key-0", frame)))
        marks = [mark for mark in self.faults if mark.encode() in frame]
        return self.faults.pop(marks[0])() if marks else None

    def start_runs(self, relay, sqlite, topic):
        """Writes until runs are sent, which begins once their producer has connected."""
        events, self.sizes = [], []

        def has_sent_a_run():
            events.extend(sqlite.publish(one_key(topic, 40)))
            relay.wait_for(sqlite.has_counts, "the first events")
            return max(self.sizes) > 1

        relay.wait_for(has_sent_a_run, "a run")
        return events


def test_one_key_takes_few_round_trips(sqlite, kafka, kafka_proxy, library):
    topic, batches = kafka.new_topic(), Batches(kafka_proxy)
    with sqlite.relay(kafka_proxy.url, env=library) as relay:
        events = batches.start_runs(relay, sqlite, topic)
        batches.sizes.clear()
        events += sqlite.publish(one_key(topic, 5000))
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert ids(kafka, topic) == [event.id for event in events]
    assert len(batches.sizes) < 500


@pytest.mark.parametrize("fault", ["refusal", "not leader", "cut"])
def test_a_fault_that_comes_and_goes_within_a_run_leaves_no_gap(sqlite, kafka, kafka_proxy, library, fault):
    strike = {"refusal": lambda: INVALID_RECORD, "not leader": lambda: NOT_LEADER, "cut": kafka_proxy.cut}
    topic, batches = kafka.new_topic(), Batches(kafka_proxy)
    with sqlite.relay(kafka_proxy.url + SMALL_BATCHES, *QUICK_RETRIES, env=library) as relay:
        events = batches.start_runs(relay, sqlite, topic)
        burst = one_key(topic, 300)
        batches.faults[burst[100].id] = strike[fault]
        events += sqlite.publish(burst)
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert not batches.faults
    assert_complete_and_ordered(events, ids(kafka, topic))


@pytest.mark.parametrize(
    "bad",
    [{"payload": b"x" * 30_000}, {"payload": b"x" * 1_100_000}, {"headers": {"id": "reserved"}}],
    ids=["by the broker", "by the library", "by the sink"],
)
def test_an_event_that_is_rejected_within_a_run_holds_the_rest_and_no_other_key(
    sqlite, kafka, kafka_proxy, bad
):
    topic, batches = kafka.new_topic(1, {"max.message.bytes": "20000"}), Batches(kafka_proxy)
    with sqlite.relay(kafka_proxy.url + SMALL_BATCHES, *QUICK_RETRIES) as relay:
        before = batches.start_runs(relay, sqlite, topic)
        good, rejected = one_key(topic, 100), Event(topic, "key-0", **bad)
        others = [Event(topic, f"other-{n}") for n in range(50)]
        sqlite.publish([*good, rejected, *others, *one_key(topic, 100)])
        relay.wait_for(lambda: sqlite.has_counts(dead=1, held=100), "the event to die")
    assert [event["id"] for event in sqlite.dead()] == [rejected.id]
    arrived = ids(kafka, topic)
    assert_complete_and_ordered(before + good + others, arrived)
    assert all(arrived.count(event.id) == 1 for event in others)


def test_a_missing_topic_holds_the_later_events_of_other_topics(sqlite, kafka, kafka_proxy):
    topic, batches = kafka.new_topic(), Batches(kafka_proxy)
    missing = topic + "-later"
    with sqlite.relay(kafka_proxy.url, *QUICK_RETRIES, "--max-retry-backoff", "200ms") as relay:
        first = batches.start_runs(relay, sqlite, topic)
        before, refused, after = one_key(topic, 50), one_key(missing, 50), one_key(topic, 50)
        sqlite.publish(before + refused + after)
        relay.wait_for(lambda: sqlite.has_counts(retrying=1, held=99), "the parked events")
        assert_complete_and_ordered(first + before, ids(kafka, topic))
        kafka.new_topic(name=missing)
        relay.wait_for(sqlite.has_counts, "the retry", timeout=90)
    assert_complete_and_ordered(refused, ids(kafka, missing))
    assert_complete_and_ordered(first + before + after, ids(kafka, topic))


def test_a_run_that_times_out_leaves_no_gap(sqlite, kafka, kafka_proxy, library):
    topic, batches = kafka.new_topic(), Batches(kafka_proxy)
    with sqlite.relay(kafka_proxy.url + SMALL_BATCHES + "&timeout=1s", *QUICK_RETRIES, env=library) as relay:
        events = batches.start_runs(relay, sqlite, topic)
        burst = one_key(topic, 300)
        mark = burst[100].id.encode()
        kafka_proxy.on_produce = lambda topic, partition, frame: (
            NOT_ENOUGH_REPLICAS if mark in frame else None
        )
        events += sqlite.publish(burst)
        relay.wait_for(
            lambda: burst[100].id in {e["id"] for e in sqlite.dead("--state", "retrying")}, "a timeout"
        )
        assert_complete_and_ordered(events[:-200], ids(kafka, topic))
        kafka_proxy.on_produce = lambda topic, partition, frame: None
        relay.wait_for(sqlite.has_counts, "the backlog to drain", timeout=90)
    assert_complete_and_ordered(events, ids(kafka, topic))


def test_a_limit_on_retries_does_not_let_a_batch_overtake_the_one_before(sqlite, kafka, kafka_proxy):
    topic, batches = kafka.new_topic(), Batches(kafka_proxy)
    with sqlite.relay(kafka_proxy.url + SMALL_BATCHES + "&retries=1", *QUICK_RETRIES) as relay:
        events = batches.start_runs(relay, sqlite, topic)
        burst, codes = one_key(topic, 300), iter([NOT_ENOUGH_REPLICAS] * 2)
        mark = burst[100].id.encode()
        kafka_proxy.on_produce = lambda topic, partition, frame: mark in frame and next(codes, None)
        events += sqlite.publish(burst)
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert next(codes, None) is None
    assert_complete_and_ordered(events, ids(kafka, topic))


def test_records_that_are_stamped_long_ago_go_one_at_a_time(sqlite, kafka, kafka_proxy):
    topic, batches = kafka.new_topic(), Batches(kafka_proxy)
    with sqlite.relay(kafka_proxy.url) as relay:
        events = batches.start_runs(relay, sqlite, topic)
        batches.sizes.clear()
        with sqlite.connect() as connection:
            sqlite.insert(connection, old := one_key(topic, 100))
            connection.execute("UPDATE outferry_events SET created_at = datetime('now', '-1 day')")
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert set(batches.sizes) == {1}
    assert_complete_and_ordered(events + old, ids(kafka, topic))


def test_runs_can_be_turned_off(sqlite, kafka, kafka_proxy):
    topic, batches = kafka.new_topic(), Batches(kafka_proxy)
    events = sqlite.publish(one_key(topic, 600))
    sqlite.run_once(kafka_proxy.url + "?runs=false")
    assert set(batches.sizes) == {1} and ids(kafka, topic) == [event.id for event in events]
