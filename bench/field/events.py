"""The events that every contender gets, and the consumer that audits what arrived."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from confluent_kafka import Consumer, Message, TopicPartition

from bench.field.scenarios import Scenario
from harness.brokers.kafka import Kafka

PARTITIONS = 3


@dataclass
class Audit:
    events: int
    lost: int = 0
    duplicated: int = 0
    reordered: int = 0
    # Records that were never written, or whose key or payload changed.
    wrong: int = 0
    # The broker's time of each event's first record, in seconds since 1970.
    arrivals: list[float] = field(default_factory=list, repr=False)

    def counts(self) -> dict[str, int]:
        return {name: value for name, value in vars(self).items() if name != "arrivals"}


def new_topic(kafka: Kafka) -> str:
    """The broker stamps each record, so a drain can be timed afterwards with no consumer running."""
    return str(kafka.new_topic(PARTITIONS, {"message.timestamp.type": "LogAppendTime"}))


def read(kafka: Kafka, topic: str) -> Iterator[Message]:
    """Every record of the topic, each partition in order."""
    settings = {"group.id": "audit", "enable.auto.commit": False, "fetch.queue.backoff.ms": 10}
    consumer = Consumer({"bootstrap.servers": f"127.0.0.1:{kafka.port}", "fetch.wait.max.ms": 10, **settings})
    try:
        consumer.assign([TopicPartition(topic, n, 0) for n in range(PARTITIONS)])
        left = kafka.count(topic)
        while left > 0:
            if not (records := consumer.consume(min(left, 10_000), 30)):
                raise RuntimeError(f"the audit could not read the last {left} records")
            left -= len(records)
            yield from records
    finally:
        consumer.close()


def audit(records: Iterable[Message], written: Collection[int], scenario: Scenario) -> Audit:
    """Compares the records with the numbers of the events that were committed."""
    result = Audit(len(written))
    seen: set[int] = set()
    latest: dict[int, tuple[int | None, int]] = {}
    for record in records:
        # Some relays parse the JSON and print it again without spaces.
        payload = (record.value() or b"").replace(b" ", b"")
        digits = payload[5 : payload.find(b",")]
        n = int(digits) if digits.isdigit() else -1
        key = scenario.key(n)
        if n not in written or payload != scenario.compact_payload(n) or record.key() != b"key-%d" % key:
            result.wrong += 1
        elif n in seen:
            result.duplicated += 1
        else:
            seen.add(n)
            result.arrivals.append(record.timestamp()[1] / 1000)
            partition, highest = latest.get(key, (record.partition(), -1))
            result.reordered += n < highest or partition != record.partition()
            latest[key] = (partition, max(n, highest))
    result.lost = len(written) - len(seen)
    result.arrivals.sort()
    return result
