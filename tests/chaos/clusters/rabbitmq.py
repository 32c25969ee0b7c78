"""Three RabbitMQ nodes, with quorum queues."""

import contextlib
import uuid

import pika

from chaos.clusters.cluster import Cluster
from harness.brokers.rabbitmq import PASSWORD, USER, RabbitMq, as_received
from harness.process import Server, program, wait_until


class PortMapper(Server):
    def command(self):
        return [program("epmd")]


class Node(RabbitMq):
    def __init__(self, host, hosts):
        super().__init__()
        self._port_mapper.__exit__()
        self.host, self.name, self._port_mapper = host, f"rabbit@{host.address}", PortMapper(host)
        self._port_mapper.port, self._hosts = 4369, hosts

    def prepare(self):
        super().prepare()
        self.write(".erlang.cookie", "the-cluster")
        settings = (self.folder / "rabbitmq.conf").read_text().replace("127.0.0.1", self.host.address)
        settings += "net_ticktime = 8\ncluster_partition_handling = pause_minority\n"
        for host in self._hosts:
            settings += f"cluster_formation.classic_config.nodes.{host.number} = rabbit@{host.address}\n"
        self.write("rabbitmq.conf", settings)

    def environment(self):
        variables = super().environment()
        del variables["ERL_EPMD_ADDRESS"]
        erlang = "+sbwt none +sbwtdcpu none +sbwtdio none"
        variables |= {"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": erlang, "RABBITMQ_CTL_ERL_ARGS": erlang}
        return variables | {"RABBITMQ_NODENAME": self.name, "RABBITMQ_USE_LONGNAME": "true"}

    def control(self, *arguments):
        with self.host.entered():
            return super().control(*arguments)

    @contextlib.contextmanager
    def fresh_channel(self):
        login = pika.PlainCredentials(USER, PASSWORD)
        address = pika.ConnectionParameters(self.host.address, self.port, credentials=login, stack_timeout=5)
        with pika.BlockingConnection(address) as connection:
            yield connection.channel()


class RabbitCluster(Cluster):
    def build(self):
        self.nodes = [Node(host, self.hosts) for host in self.hosts]
        self.start_together()
        running = "length(rabbit_nodes:list_running())."
        wait_until(lambda: self.nodes[0].control("eval", running).strip() == "3", "three nodes", 120)
        self._topics, self._taken = [], {}

    def url(self):
        return (
            f"amqp://{USER}:{PASSWORD}@"
            + ",".join(node.address for node in self.nodes)
            + "?exchange=amq.direct"
        )

    def new_topic(self):
        name = f"topic-{uuid.uuid4().hex[:12]}"
        with self.nodes[0].fresh_channel() as channel:
            channel.queue_declare(name, durable=True, arguments={"x-queue-type": "quorum"})
            channel.queue_bind(name, "amq.direct", name)
        self._topics.append(name)
        return name

    def _members(self, topic):
        """The Erlang expression for the members and the leader of the queue's Raft group."""
        return f"{{ok, Members, Leader}} = ra:members({{'%2F_{topic}', node()}})"

    def leader(self, topic):
        name = self.nodes[0].control("eval", f"{self._members(topic)}, element(2, Leader).").strip("'\n")
        return next(node for node in self.nodes if node.name == name)

    def elect(self, topic):
        transfer = "ra:transfer_leadership(Leader, hd(Members -- [Leader]))"
        self.nodes[0].control("eval", f"{self._members(topic)}, {transfer}.")

    def takes(self, topic, among):
        with among[0].fresh_channel() as channel:
            channel.confirm_delivery()
            channel.basic_publish("amq.direct", topic, b"", mandatory=True)
            return True

    def received(self, topic, among):
        """One at a time: a quorum queue may give a consumer its prefetched messages out of order."""
        taken = self._taken.setdefault(topic, [])
        with among[0].host.entered(), among[0].fresh_channel() as channel:
            while (message := channel.basic_get(topic))[0]:
                taken.append(as_received(*message))
                channel.basic_ack(message[0].delivery_tag)
        return taken

    def is_whole(self):
        for node in self.nodes:
            wait_until(node.is_ready, "a node to listen", 120)
        return all(self.takes(self._topics[1], [node]) for node in self.nodes)
