"""PostgreSQL with a synchronous standby, read by CDC, and a spare host for the next standby.

This module plays the cluster's manager, and a poor one: it promotes the standby and leaves the former
primary running. From version 17 the slot fails over too, and some events exist only in the log.
"""

import contextlib
import os
import shutil

from chaos.clusters.cluster import Cluster
from chaos.rig import EmittingOutbox
from harness.brokers.redis import Redis
from harness.cdc import CdcOutbox
from harness.postgres import Postgres, postgres_program
from harness.process import wait_until


class Node(Postgres):
    def __init__(self, host):
        super().__init__(listen_addresses=host.address, wal_retrieve_retry_interval="100ms")
        self.host = host

    def configure(self, **settings):
        with open(self.data / "postgresql.auto.conf", "a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())


class PostgresCluster(Cluster):
    def build(self):
        os.environ["PGSSLMODE"] = "disable"
        self.nodes = [Node(host) for host in self.hosts]
        for node in self.nodes:
            self.push(node)
        self.primary, self.standby = self.nodes[0], None
        self.primary.prepare()
        with open(self.primary.data / "pg_hba.conf", "a") as rules:
            rules.write("host all all all trust\nhost replication all all trust\n")
        self.primary.start()
        self._has_failover_slots = int(self.primary.sql("SHOW server_version_num")[0][0]) >= 170000
        self._redis = self.enter_context(Redis())
        self.url, self.new_topic = self._redis.url, self._redis.new_topic

    def open_outbox(self, folder):
        self._outbox = (EmittingOutbox if self._has_failover_slots else CdcOutbox).on(self.primary).started()
        hosts = ",".join(node.address for node in self.nodes)
        self._outbox.url = f"postgres://postgres@{hosts}/{self._outbox.database}"
        self.primary.configure(synchronous_standby_names="walreceiver", hot_standby_feedback="on")
        if self._has_failover_slots:
            self.primary.configure(synchronized_standby_slots="standby", sync_replication_slots="on")
        self._add_standby(self.nodes[1])
        self.primary.sql("SELECT pg_reload_conf()")
        return self._outbox

    def _add_standby(self, node):
        shutil.rmtree(node.data, ignore_errors=True)
        options = (
            "--checkpoint=fast",
            "--no-sync",
            "--create-slot",
            "--slot=standby",
            "--write-recovery-conf",
        )
        with node.host.entered():
            node.run(postgres_program("pg_basebackup"), "-d", self.primary.url(), "-D", node.data, *options)
        node.configure(primary_conninfo=self.primary.url())
        node.start()
        self.standby = node

    def leader(self, topic):
        return self.primary

    def note_loss(self, node):
        """Whichever of the two is lost, the spare host becomes the standby."""
        [spare] = set(self.nodes) - {self.primary, self.standby}
        if node is self.primary:
            assert self.standby.sql("SELECT pg_promote()") == [(True,)]
            self.primary = self._outbox.server = self.standby
        self._add_standby(spare)

    def rejoin(self, node):
        node.kill() if node not in (self.primary, self.standby) else super().rejoin(node)

    def elect(self, topic):
        former = self.primary
        former.stop()
        self.note_loss(former)

    def takes(self, topic, among):
        with contextlib.closing(self._outbox.connect(autocommit=True)) as connection:
            return connection.execute("SELECT pg_logical_emit_message(true, 'probe', '')")

    def received(self, topic, among):
        return self._redis.received(topic)

    def is_whole(self):
        self.takes(None, None)
        if self._has_failover_slots:
            self.primary.sql("SELECT pg_log_standby_snapshot()")
            if not self.standby.sql("SELECT 1 FROM pg_replication_slots WHERE synced AND NOT temporary"):
                return False
        wait_until(
            lambda: self.primary.sql("SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync'"), "sync"
        )
        return True
