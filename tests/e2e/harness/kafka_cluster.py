"""Three Kafka nodes, each behind a proxy."""

import contextlib
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import ElectionType, TopicPartition

from harness.brokers.kafka import Kafka
from harness.kafka_proxy import KafkaProxy, read_frame
from harness.process import Server, wait_until

ALTER_PARTITION_REASSIGNMENTS = 45


class Node(Kafka):
    proxy_class = KafkaProxy

    def __init__(self, number, peers):
        super().__init__()
        self.number, self._peers = number, peers
        self.front = self._proxy

    def _settings(self):
        voters = (f"{node.number}@127.0.0.1:{node.ports['CONTROLLER']}" for node in self._peers)
        return super()._settings() | {
            "node.id": self.number,
            "controller.quorum.voters": ",".join(voters),
            "min.insync.replicas": 2,
            "auto.leader.rebalance.enable": "false",
            # Generous, so that a busy machine does not add elections of its own.
            "controller.quorum.fetch.timeout.ms": 10_000,
            "broker.session.timeout.ms": 15_000,
            "broker.heartbeat.interval.ms": 1000,
        }

    def start(self):
        Server.start(self)


class KafkaCluster:
    """Use it in a `with`. `first` is the node whose clients make and read topics, so it must stay up."""

    def __init__(self):
        self.nodes = []
        self.nodes.extend(Node(number, self.nodes) for number in (1, 2, 3))
        self.first = self.nodes[0]

    def url(self):
        return "kafka://" + ",".join(f"127.0.0.1:{node.front.port}" for node in self.nodes)

    def delay_answers(self, seconds):
        for node in self.nodes:
            node.front.delay = seconds

    def elect(self, topic, replicas):
        """Makes the first of each partition's `replicas` its leader, by a preferred election."""
        self._reassign(topic, replicas)
        partitions = [TopicPartition(topic, n) for n in range(len(replicas))]
        errors = self.first.admin.elect_leaders(ElectionType.PREFERRED, partitions).result(60)
        assert not any(errors.values()), errors

    def _reassign(self, topic, replicas):
        """The Python client lacks this request."""
        request = struct.pack(">hhihx", ALTER_PARTITION_REASSIGNMENTS, 0, 1, -1)
        request += (
            struct.pack(">iBB", 30_000, 2, len(topic) + 1) + topic.encode() + bytes([len(replicas) + 1])
        )
        for partition, nodes in enumerate(replicas):
            request += struct.pack(f">iB{len(nodes)}ix", partition, len(nodes) + 1, *nodes)
        request += bytes(2)
        with (
            socket.create_connection(("127.0.0.1", self.first.port), 60) as link,
            link.makefile("rb") as stream,
        ):
            link.sendall(len(request).to_bytes(4) + request)
            assert read_frame(stream)[13:15] == bytes(2), "the reassignment was refused"

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            # No node is ready before a majority runs.
            with ThreadPoolExecutor() as pool:
                list(pool.map(stack.enter_context, self.nodes))
            self.first.connect_clients()
            wait_until(lambda: len(self.first.admin.list_topics(timeout=30).brokers) == 3, "three brokers")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()
