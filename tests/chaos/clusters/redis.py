"""Redis with sentinels, and as a Cluster, both with `wait=1`."""

from chaos.clusters.cluster import Cluster
from harness import redis_clusters


class _Redis(Cluster):
    def build(self):
        self.group = self.enter_context(self.kind(self.hosts, patience_ms=2000))
        self.nodes = self.group.servers
        for name in ("url", "new_topic", "elect", "received", "is_whole"):
            setattr(self, name, getattr(self.group, name))

    def leader(self, topic):
        return self.group.primary(topic)

    def takes(self, topic, among):
        primary = self.group.primary(topic, among)
        if primary not in among:
            return False
        with primary.connect(single_connection_client=True) as client:
            client.xadd(topic, {"id": "probe"})
            return client.wait(1, 500) > 0


class Sentinels(_Redis):
    kind = redis_clusters.WatchedRedis

    def servers_of(self, node):
        return [node, self.group.sentinels[self.nodes.index(node)]]


class RedisCluster(_Redis):
    """Two replicas for each primary, so that `wait=1` can be met after a failover."""

    kind = redis_clusters.RedisCluster
    size = 9
    own_faults = ("reshard",)
