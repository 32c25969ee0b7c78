"""A release of the chart, with the servers that it uses."""

import json

from matrix.helm.chart import (
    PAGE,
    example,
)

from harness.certificates import Certificates
from harness.outbox import numbered
from harness.postgres import Postgres, PostgresOutbox
from harness.process import wait_until
from harness.snippets import snippets
from harness.stream import Stream

DB_PASSWORD, REDIS_PASSWORD, OWNER_PASSWORD = "db p@ss/word#1", "redis-s3cret", "owner-s3cret"


class Shop(Postgres):
    """Has TLS, and the database `shop`, which the role `relay` owns. Its two roles need their passwords."""

    def __init__(self, folder):
        super().__init__(ssl="on")
        self.certificates = Certificates(folder, server_names=("postgres",))
        self.settings["ssl_cert_file"] = self.write("server.pem", self.certificates.server_cert.read_bytes())
        self.settings["ssl_key_file"] = self.write("server.key", self.certificates.server_key.read_bytes())

    def prepare(self):
        super().prepare()
        rules = self.data / "pg_hba.conf"
        rules.write_text("host all relay,owner 127.0.0.1/32 scram-sha-256\n" + rules.read_text())

    def __enter__(self):
        super().__enter__()
        self.sql(f"CREATE USER relay PASSWORD '{DB_PASSWORD}'")
        self.sql(f"CREATE USER owner PASSWORD '{OWNER_PASSWORD}'")
        self.sql("CREATE DATABASE shop OWNER relay")
        return self


class Release:
    """The manual's example, with its servers and its Secrets. Nothing is installed yet."""

    def __init__(self, namespace, kubelet, postgres, redis):
        self.namespace, self.kubelet, self.postgres, self.redis = namespace, kubelet, postgres, redis
        self.outbox, self.stream, self.events = PostgresOutbox(postgres, "shop"), Stream(redis), []
        self.values = example("Installing")
        self.edit_config(":5432", f":{postgres.port}")
        self.edit_config(":6379", f":{redis.port}")
        (namespace.folder / "db-password").write_text(DB_PASSWORD + "\n")
        (namespace.folder / "redis-password").write_text(REDIS_PASSWORD + "\n")
        (namespace.folder / "ca.crt").write_bytes(postgres.certificates.ca.read_bytes())
        *create_secrets, self._install = snippets(PAGE, "sh", "Installing")[0].code.splitlines()
        namespace.run("sh", "-ec", "\n".join(create_secrets))

    def edit_config(self, old, new):
        assert old in self.values["config"]
        self.values["config"] = self.values["config"].replace(old, new)

    def _helm(self, line, flags, **options):
        (self.namespace.folder / "values.yaml").write_text(json.dumps(self.values))
        return self.namespace.run("sh", "-ec", f"{line.strip()} --timeout=60s {flags}", **options)

    def install(self, flags="", **options):
        return self._helm(self._install, flags, **options)

    def upgrade(self, flags="", **options):
        [command] = snippets(PAGE, "sh", "Upgrading, and changing the config")
        return self._helm(command.code, flags, **options)

    def relays(self):
        """The two that remain once the rollout is complete."""
        self.namespace.run("kubectl", "rollout", "status", "deployment/outferry", "--timeout=60s")

        def running():
            return [relay for relay in self.kubelet.containers("relay") if relay.is_running()]

        wait_until(lambda: len(running()) == 2, "two relays")
        return running()

    def publish(self, count=20):
        self.events += self.outbox.publish(numbered(self.stream.topic, count, start=len(self.events)))

    def wait_for_delivery(self):
        """Every event so far has arrived, and only once."""
        wait_until(lambda: self.stream.count() >= len(self.events), "the events")
        assert sorted(self.stream.ids()) == sorted(event.id for event in self.events)
