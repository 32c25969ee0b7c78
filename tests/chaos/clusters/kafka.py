"""Three Kafka nodes, with three replicas of each partition and `min.insync.replicas=2`."""

import contextlib
import uuid

from confluent_kafka import Consumer, ElectionType, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from chaos.clusters.cluster import Cluster
from harness.brokers.kafka import Kafka, as_received
from harness.process import Server, wait_until

PARTITIONS = 3


class Node(Kafka):
    def __init__(self, host, hosts):
        super().__init__()
        self.host, self._hosts = host, hosts

    def _settings(self):
        listeners = f"OPEN://{self.address},CONTROLLER://{self.host.address}:9093"
        return super()._settings() | {
            "node.id": self.host.number,
            "controller.quorum.voters": ",".join(f"{one.number}@{one.address}:9093" for one in self._hosts),
            "listeners": listeners,
            "advertised.listeners": listeners,
            "min.insync.replicas": 2,
            "offsets.topic.replication.factor": 3,
            "auto.leader.rebalance.enable": "false",
            # Kafka's defaults.
            "broker.session.timeout.ms": 9000,
            "broker.heartbeat.interval.ms": 2000,
        }

    def start(self):
        Server.start(self)


def settings_for(nodes):
    return {"bootstrap.servers": ",".join(node.address for node in nodes), "log_level": 0}


class KafkaCluster(Cluster):
    def build(self):
        self.nodes = [Node(host, self.hosts) for host in self.hosts]
        self.start_together()
        wait_until(lambda: len(self._describe(self.nodes).brokers) == 3, "three brokers", 120)

    def url(self):
        return "kafka://" + ",".join(node.address for node in self.nodes)

    def _describe(self, among):
        return AdminClient(settings_for(among)).list_topics(timeout=5)

    def new_topic(self):
        name, admin = f"topic-{uuid.uuid4().hex[:12]}", AdminClient(settings_for(self.nodes))
        admin.create_topics([NewTopic(name, PARTITIONS, 3)])[name].result(60)
        return name

    def leader(self, topic):
        number = self._describe(self.nodes).topics[topic].partitions[0].leader
        return next(node for node in self.nodes if node.host.number == number)

    def elect(self, topic):
        """Earlier faults have moved the leaders away from the preferred replicas."""
        admin = AdminClient(settings_for(self.nodes))
        admin.elect_leaders(ElectionType.PREFERRED).result(60)

    def takes(self, topic, among):
        numbers = {node.host.number for node in among}
        if any(one.leader not in numbers for one in self._describe(among).topics[topic].partitions.values()):
            return False
        errors, producer = [], Producer(settings_for(among) | {"acks": "all", "message.timeout.ms": 2000})
        for partition in range(PARTITIONS):
            producer.produce(
                topic, partition=partition, headers={"id": "probe"}, on_delivery=lambda e, _: errors.append(e)
            )
        producer.flush(3)
        producer.purge()
        producer.flush(3)
        return errors == [None] * PARTITIONS

    def received(self, topic, among):
        settings = {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True}
        records, ends = [], set()
        with contextlib.closing(
            Consumer(settings_for(among) | settings | {"fetch.wait.max.ms": 10})
        ) as consumer:
            consumer.assign([TopicPartition(topic, n, 0) for n in range(PARTITIONS)])
            while len(ends) < PARTITIONS:
                record = consumer.poll(3)
                assert record is not None, "no answer from a partition"
                ends.add(record.partition()) if record.error() else records.append(as_received(record))
        return records

    def is_whole(self):
        for node in self.nodes:
            topics = self._describe([node]).topics.values()
            behind = [one.isrs for topic in topics for one in topic.partitions.values() if len(one.isrs) < 3]
            assert not behind, f"{node.address} sees too few replicas in sync: {behind}"
        return True
