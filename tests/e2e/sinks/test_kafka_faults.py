"""What the Kafka sink takes for proof, and how it keeps one partition's trouble from the others."""

import pytest
from confluent_kafka import admin

from harness.brokers.kafka import PASSWORD, USER
from harness.kafka_proxy import DUPLICATE_SEQUENCE, NOT_ENOUGH_REPLICAS, NOT_LEADER
from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.sinks import QUICK_RETRIES, ids


@pytest.fixture
def proxy(kafka_proxy):
    return kafka_proxy


def refuse_first_batch(proxy, code):
    """Returns the batches seen so far."""
    batches = []

    def on_produce(topic, partition, frame):
        batches.append(frame)
        return code if len(batches) == 1 else None

    proxy.on_produce = on_produce
    return batches


def test_a_refused_first_batch_is_sent_again_though_the_second_is_taken(sqlite, kafka, proxy, library):
    topic = kafka.new_topic(partitions=1)
    batches = []

    def refuse_the_first_until_the_second(topic, partition, frame):
        batches.append(frame)
        (proxy.answering.clear if len(batches) == 1 else proxy.answering.set)()
        return NOT_LEADER if len(batches) == 1 else None

    proxy.on_produce = refuse_the_first_until_the_second
    events = sqlite.publish([Event(topic, "a")])
    with sqlite.relay(proxy.url, *QUICK_RETRIES, "--ordering", "pipelined", env=library) as relay:
        relay.wait_for(lambda: batches, "the first batch")
        # The second event of "a" must not travel with the batch that is taken.
        events += sqlite.publish([Event(topic, "b"), Event(topic, "a")])
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert_complete_and_ordered(events, ids(kafka, topic))


def test_no_record_of_a_batch_with_a_duplicate_sequence_number_is_delivered(sqlite, kafka, proxy, library):
    topic = kafka.new_topic(partitions=1)
    batches = refuse_first_batch(proxy, DUPLICATE_SEQUENCE)
    events = sqlite.publish(numbered(topic, 10))
    with sqlite.relay(proxy.url + "?linger.ms=100", *QUICK_RETRIES, env=library) as relay:
        relay.wait_for(sqlite.has_counts, "the backlog to drain")
    assert events[1].id.encode() in batches[0]
    assert_complete_and_ordered(events, ids(kafka, topic))


def test_a_topic_that_is_made_anew_is_noticed_and_gets_what_follows(sqlite, kafka):
    topic = kafka.new_topic(partitions=1)
    sqlite.publish(numbered(topic, 10))
    with sqlite.relay(kafka.url(), *QUICK_RETRIES) as relay:
        relay.wait_for(sqlite.has_counts, "the first events")
        kafka.delete_topic(topic)
        kafka.new_topic(partitions=1, name=topic)
        events = sqlite.publish(numbered(topic, 30))
        relay.wait_for(sqlite.has_counts, "the later events")
        assert "went back from offset 10 to 0" in relay.log()
    assert_complete_and_ordered(events, ids(kafka, topic))


def test_the_neighbours_of_invalid_records_pass_in_few_batches(sqlite, kafka, proxy, library):
    topic = kafka.new_topic(partitions=1, config={"cleanup.policy": "compact"})
    batches = refuse_first_batch(proxy, None)
    good, keyless = numbered(topic, 2000, keys=2000), [Event(topic), Event(topic)]
    sqlite.publish([*good[:700], keyless[0], *good[700:1500], keyless[1], *good[1500:]])
    with sqlite.relay(proxy.url + "?linger.ms=10", env=library) as relay:
        relay.wait_for(lambda: kafka.count(topic) >= len(good), "the good events")
        parked = sqlite.dead() + sqlite.dead("--state", "retrying")
    assert {event["id"] for event in parked} <= {event.id for event in keyless}
    assert sorted(ids(kafka, topic)) == sorted(event.id for event in good)
    assert len(batches) < 200


@pytest.mark.parametrize("ordering", ["strict", "pipelined"])
def test_a_partition_that_hangs_stops_no_other_for_its_timeout(sqlite, kafka, proxy, ordering):
    topic = kafka.new_topic(partitions=2)
    proxy.on_produce = lambda topic, partition, frame: NOT_ENOUGH_REPLICAS if partition == 0 else None
    events = sqlite.publish(numbered(topic, 12_000, keys=10_000))
    with sqlite.relay(proxy.url + "?timeout=10m", *QUICK_RETRIES, "--ordering", ordering) as relay:
        # About half of the keys belong to each partition.
        relay.wait_for(lambda: kafka.count(topic) > 5800, "the healthy partition's events", timeout=60)
        relay.wait_for(lambda: sqlite.dead("--state", "retrying"), "the others to be parked")
        proxy.on_produce = lambda topic, partition, frame: None
        relay.wait_for(sqlite.has_counts, "the backlog to drain", timeout=90)
    assert_complete_and_ordered(events, ids(kafka, topic))


def test_a_topic_that_fills_the_clients_queue_stops_no_other(sqlite, kafka, proxy):
    sick, healthy = kafka.new_topic(partitions=1), kafka.new_topic()
    proxy.on_produce = lambda topic, partition, frame: NOT_ENOUGH_REPLICAS if topic == sick else None
    events = sqlite.publish([Event(sick, f"sick-{n}") for n in range(12)] + numbered(healthy, 100))[12:]
    with sqlite.relay(proxy.url + "?timeout=10m&queue.buffering.max.messages=10", *QUICK_RETRIES) as relay:
        relay.wait_for(lambda: kafka.count(healthy) >= len(events), "the healthy topic's events")
    assert_complete_and_ordered(events, ids(kafka, healthy))


def test_a_timeout_fails_only_the_partition_that_hangs(sqlite, kafka, proxy, library):
    sick, healthy = kafka.new_topic(partitions=1), kafka.new_topic()
    proxy.on_produce = lambda topic, partition, frame: NOT_ENOUGH_REPLICAS if topic == sick else None
    hanging, *events = sqlite.publish([Event(sick, "sick"), *numbered(healthy, 1500, keys=100)])
    with sqlite.relay(proxy.url + "?timeout=2s", "--max-rate", "300", env=library) as relay:
        relay.wait_for_log(f"topic {sick}: no acknowledgement")
        relay.wait_for(lambda: kafka.count(healthy) >= len(events), "the healthy topic's events")
        retrying = relay.wait_for(lambda: sqlite.dead("--state", "retrying"), "the event to be parked")
        assert [event["id"] for event in retrying] == [hanging.id]
        assert healthy not in relay.log()
    assert sorted(ids(kafka, healthy)) == sorted(event.id for event in events)


def test_events_with_no_key_avoid_a_partition_that_hangs(sqlite, kafka, proxy):
    topic = kafka.new_topic(partitions=2)
    proxy.on_produce = lambda topic, partition, frame: NOT_ENOUGH_REPLICAS if partition == 0 else None
    events = sqlite.publish([Event(topic) for _ in range(300)])
    with sqlite.relay(proxy.url + "?timeout=1s", *QUICK_RETRIES, "--max-rate", "300") as relay:
        relay.wait_for(lambda: kafka.count(topic) >= len(events) - 1, "all but a probe")
    assert {record.partition() for record in kafka.records(topic)} == {1}


def test_a_forbidden_topic_that_fills_the_window_stops_no_other(sqlite, kafka):
    forbidden, allowed = kafka.new_topic(), kafka.new_topic()
    rule = (admin.ResourceType.TOPIC, forbidden, admin.ResourcePatternType.LITERAL, f"User:{USER}", "*")
    binding = admin.AclBinding(*rule, admin.AclOperation.DESCRIBE, admin.AclPermissionType.ALLOW)
    kafka.admin.create_acls([binding])[binding].result(30)
    sqlite.publish([Event(forbidden, f"forbidden-{n % 100}") for n in range(17_000)])
    events = sqlite.publish(numbered(allowed, 200))
    url = f"kafka://{USER}:{PASSWORD}@localhost:{kafka.ports['LOGIN']}"
    with sqlite.relay(url, *QUICK_RETRIES, "--max-attempts", "1") as relay:
        relay.wait_for(lambda: kafka.count(allowed) >= len(events), "the other topic's events", timeout=60)
        assert sqlite.status()["dead"] == 0
    assert_complete_and_ordered(events, ids(kafka, allowed))


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ({"unclean.leader.election.enable": "true"}, "unclean.leader.election.enable=false"),
        ({"retention.ms": "3600000"}, "timestamp=sent"),
    ],
)
def test_check_warns_of_a_topic_that_can_drop_delivered_records(sqlite, kafka, config, advice):
    def findings():
        done = sqlite.command("check", "--to", kafka.url())
        return [line for line in (done.stdout + done.stderr).splitlines() if advice in line]

    assert not findings()
    topic = kafka.new_topic(config=config)
    [warning] = findings()
    kafka.delete_topic(topic)
    assert topic in warning
