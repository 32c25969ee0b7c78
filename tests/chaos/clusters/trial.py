"""One relay with default settings and one cluster, under one fault at a time, and then audited."""

import contextlib
import signal
import time
import uuid
from collections import Counter, defaultdict

from chaos.application import Application
from chaos.audit import Committed, audit, digest
from chaos.faults import signal_children
from harness.outbox import Event
from harness.process import wait_until

# How long after the cluster's own recovery the relay may take to deliver new events.
LIMIT_SECONDS = 10
FAULTS = ("kill", "freeze", "cut_from_peers", "cut_from_all", "restart_in_turn", "new_topic", "election")


def eventually(question, what, timeout=180):
    """Asks until the answer is true. The client libraries have errors of every kind for a node in trouble."""
    errors = []

    def answer():
        try:
            answered = question()
            # Kafka's client can leave an error pending as it is freed, which the next built-in call raises.
            time.monotonic()
            return answered
        except Exception as error:
            errors.append(error)

    return wait_until(answer, lambda: f"{what} (last error: {errors[-1:]!r})", timeout, interval=0.05)


class Trial:
    def __init__(self, network, cluster, outbox, chance):
        self._network, self._cluster, self._outbox, self._chance = network, cluster, outbox, chance
        self._topic, self._probe_topic = cluster.new_topic(), cluster.new_topic()
        self._written = defaultdict(list)  # by topic, beside the application's
        self.faults, self.violations = Counter(), {}
        self.lags = defaultdict(list)  # by fault, the seconds from the cluster's recovery to the relay's
        self.events = self.duplicates = 0
        self.log = ""

    def run(self, count, kinds):
        with self._outbox.relay(self._cluster.url()) as self._relay:
            try:
                with Application(
                    self._outbox, self._topic, self._chance.random(), has_hot_key=True
                ) as application:
                    self._measure("start", self._cluster.nodes)
                    while self.faults.total() < count:
                        for kind in self._chance.sample(kinds, len(kinds)):
                            eventually(self._cluster.is_whole, "the cluster to be whole")
                            application.begin_round(transactions=40)
                            time.sleep(self._chance.uniform(0.1, 0.3))
                            getattr(self, kind)()
                eventually(self._cluster.is_whole, "the cluster to be whole")
                self._written[self._topic] = application.committed()
                self._audit()
            finally:
                self.log = self._relay.log()

    def _measure(self, fault, among):
        cluster = self._cluster
        eventually(lambda: cluster.takes(self._probe_topic, among), "the cluster to recover")
        probes = [Event(self._probe_topic, uuid.uuid4().hex) for _ in range(12)]
        eventually(lambda: self._outbox.publish(probes), "the outbox to take the probes")
        recovered, wanted = time.monotonic(), {probe.id for probe in probes}

        def has_delivered():
            return wanted <= {message.id for message in cluster.received(self._probe_topic, among)}

        eventually(lambda: self._relay.process.poll() is not None or has_delivered(), "the relay")
        assert self._relay.process.poll() is None, f"the relay has exited:\n{self._relay.log()[-2000:]}"
        if fault == "start":
            return
        self.faults[fault] += 1
        self.lags[fault].append(lag := time.monotonic() - recovered)
        print(f"{time.strftime('%H:%M:%S', time.gmtime())} {self.faults.total():3} {fault:16} {lag:4.1f} s")
        if lag > LIMIT_SECONDS:
            self.violations.setdefault("slow", []).append(f"{lag:.1f} s after {fault}")

    def _strike(self, fault, strike):
        """The fault lasts until the relay delivers again without that node."""
        topic = self._chance.choice([self._topic, self._probe_topic])
        victim = eventually(lambda: self._cluster.leader(topic), "a leader")
        with strike(victim):
            self._cluster.note_loss(victim)
            self._measure(fault, [node for node in self._cluster.nodes if node is not victim])
        self._cluster.rejoin(victim)

    def kill(self):
        def killed(node):
            for server in self._cluster.servers_of(node):
                server.kill()
            return contextlib.nullcontext()

        self._strike("kill", killed)

    def freeze(self):
        def send(node, number):
            for server in self._cluster.servers_of(node):
                server.signal(number)
                signal_children(server.process.pid, number)

        @contextlib.contextmanager
        def frozen(node):
            send(node, signal.SIGSTOP)
            try:
                yield
            finally:
                send(node, signal.SIGCONT)

        self._strike("freeze", frozen)

    def cut_from_peers(self):
        self._strike("cut_from_peers", lambda node: self._network.cut_off(node.host, from_clients=False))

    def cut_from_all(self):
        self._strike("cut_from_all", lambda node: self._network.cut_off(node.host, from_clients=True))

    def restart_in_turn(self):
        for node in [node for node in self._chance.sample(self._cluster.nodes, 3) if node.is_running()]:
            eventually(self._cluster.is_whole, "the cluster to be whole")
            node.stop()
            node.start()
            self._measure("restart", self._cluster.nodes)

    def new_topic(self):
        topic = self._cluster.new_topic()
        events = [Event(topic, f"{topic}-{n % 6}", b'"%s"' % uuid.uuid4().hex.encode()) for n in range(30)]
        for version, event in enumerate(events):
            self._outbox.publish([event])
            self._written[topic].append(Committed(digest(event.payload), event.id, event.key, version))
        self._measure("new_topic", self._cluster.nodes)

    def election(self):
        self._cluster.elect(self._topic)
        self._measure("election", self._cluster.nodes)

    def reshard(self):
        with self._cluster.group.moving(self._topic):
            self._measure("reshard", self._cluster.nodes)

    def _audit(self):
        self._relay.wait_for(self._outbox.has_counts, "the backlog to drain", 400)
        self._measure("start", self._cluster.nodes)
        for topic, committed in self._written.items():
            received = eventually(lambda: self._cluster.received(topic, self._cluster.nodes), "a reading")  # noqa: B023
            self.events += len(committed)
            self.duplicates += len(received) - len(committed)
            for kind, cases in audit(committed, received).items():
                self.violations.setdefault(kind, []).extend(cases)
