"""Three NATS nodes, with streams of three replicas."""

import json

import nats

from chaos.clusters.cluster import Cluster
from harness.brokers.nats import Nats
from harness.process import wait_until


class Node(Nats):
    api_timeout = 2

    def __init__(self, host, hosts):
        routes = [f"nats://{other.address}:6222" for other in hosts if other is not host]
        cluster = {"name": "shop", "listen": f"{host.address}:6222", "routes": routes}
        super().__init__(f"server_name: node{host.number}\ncluster {json.dumps(cluster)}", host=host)

    def _messages(self, topic):
        """Remembers nothing, so that a later loss shows. Leaves out the probes, which have no headers."""
        self._read = {}
        return [message for message in super()._messages(topic) if "hdrs" in message]


class NatsCluster(Cluster):
    def build(self):
        self.nodes = [Node(host, self.hosts) for host in self.hosts]
        self.start_together()
        self._topics = []

    def url(self):
        return "nats://" + ",".join(node.address for node in self.nodes)

    def new_topic(self):
        def made():
            try:
                return self.nodes[0].new_topic(
                    f"topic-{len(self._topics)}", num_replicas=3, allow_atomic=True
                )
            except (AssertionError, nats.errors.Error):
                return None

        self._topics.append(wait_until(made, "a stream", 60))
        return self._topics[-1]

    def _group(self, topic):
        return self.nodes[0].api(f"STREAM.INFO.{topic}", None)[0]["cluster"]

    def leader(self, topic):
        name = self._group(topic)["leader"]
        return next(node for node in self.nodes if f"node{node.host.number}" == name)

    def elect(self, topic):
        self.nodes[0].api(f"STREAM.LEADER.STEPDOWN.{topic}", None)

    def takes(self, topic, among):
        return among[0].request(topic, {"probe": True})[0]["seq"] > 0

    def received(self, topic, among):
        return among[0].received(topic)

    def is_whole(self):
        groups = map(self._group, self._topics[:2])
        is_current = all(one["current"] and not one.get("offline") for g in groups for one in g["replicas"])
        return is_current and all(node.api("INFO", None) for node in self.nodes)
