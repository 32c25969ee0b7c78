"""Debezium's PostgreSQL connector with its outbox router, in a standalone Kafka Connect worker."""

import contextlib
import http.client
import json
from collections.abc import Mapping

from bench.field.contender import Contender
from harness.cdc import DEBEZIUM_TABLE
from harness.process import TOOLS, program

# What Kafka's own connect-standalone.sh passes.
JAVA_OPTIONS = (
    *("-Xms256M", "-Xmx2G", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"),
    *("-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent", "-XX:MaxInlineLevel=15"),
)

TUNING = {
    # Four times and twice the defaults, so that the reader and the producer seldom wait for each other.
    "max.batch.size": 8192,
    "max.queue.size": 16384,
    # A full queue and an idle log are each looked at again after this long. The default is 500.
    "poll.interval.ms": 10,
    # Kafka's advice for throughput. The defaults are 16 kB and 5 ms.
    "producer.override.batch.size": 262144,
    "producer.override.linger.ms": 10,
    # As durable as every other contender. Connect turns idempotence off unless told.
    "producer.override.acks": "all",
    "producer.override.enable.idempotence": "true",
    # Leaves out headers that name the connector in every record.
    "extended.headers.enabled": "false",
    # The router drops all but inserts anyway.
    "skipped.operations": "u,d,t",
}
# The lowest waits that it takes. They would cost throughput, so they apply only after the drain.
FOR_LATENCY = {"poll.interval.ms": 1, "producer.override.linger.ms": 0}


class Debezium(Contender):
    name, title = "debezium", "Debezium"
    likely_rates = (33_000, 41_000, 46_000, 31_000, 5800)
    # Its JIT compiler is busy for most of the first half, which is not timed.
    drain_seconds, needs_warming = 24, True

    def prepare(self) -> None:
        self.outbox.sql(DEBEZIUM_TABLE.format(more=""))
        self.outbox.sql("CREATE PUBLICATION peer FOR TABLE outbox WITH (publish = 'insert')")
        self.create_slot()

    def insert(self, topic: str, numbers: str) -> str:
        return (
            "INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload)"
            f" SELECT gen_random_uuid(), '{topic}', {self.scenario.key_sql}, 'order.created',"
            f" {self.scenario.payload_sql}::jsonb FROM {numbers}"
        )

    def _connector(self) -> dict[str, object]:
        return {
            "name": "outbox",
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": "127.0.0.1",
            "database.port": self.database_port,
            "database.user": "postgres",
            "database.dbname": self.outbox.database,
            "topic.prefix": "shop",
            "table.include.list": "public.outbox",
            "slot.name": "peer",
            "publication.name": "peer",
            "publication.autocreate.mode": "disabled",
            # The backlog comes through the log, as it does after an outage.
            "snapshot.mode": "no_data",
            "offset.mismatch.strategy": "trust_slot",
            "transforms": "outbox",
            "transforms.outbox.type": "io.debezium.transforms.outbox.EventRouter",
            "transforms.outbox.route.topic.replacement": "${routedByValue}",
            **TUNING,
        }

    def _properties(self, name: str, settings: Mapping[str, object]) -> object:
        return self.write(f"{name}.properties", "".join(f"{k}={v}\n" for k, v in settings.items()))

    def command(self) -> list[object]:
        worker = {
            "bootstrap.servers": self.broker,
            "listeners": f"http://127.0.0.1:{self.port}",
            # The cheapest converter: the payload passes as text, with no schema and no parsing.
            "key.converter": "org.apache.kafka.connect.storage.StringConverter",
            "value.converter": "org.apache.kafka.connect.storage.StringConverter",
            "offset.storage.file.filename": self.folder / "offsets",
            # Starts without scanning every class for plugins.
            "plugin.discovery": "service_load",
        }
        # Debezium brings no logger, so it borrows the broker's.
        jars = ":".join([*map(str, TOOLS.glob("kafka/slf4j-*.jar")), f"{TOOLS}/debezium/*"])
        return [
            *(program("java"), *JAVA_OPTIONS, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", jars),
            "org.apache.kafka.connect.cli.ConnectStandalone",
            self._properties("worker", worker),
            self._properties("connector", self._connector()),
        ]

    def favour_latency(self) -> None:
        """Restarts the connector within its warm JVM."""
        settings = json.dumps({name: str(value) for name, value in (self._connector() | FOR_LATENCY).items()})
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=90)) as worker:
            worker.request("PUT", "/connectors/outbox/config", settings, {"Content-Type": "application/json"})
            if (reply := worker.getresponse()).status != 200:
                raise RuntimeError(f"Kafka Connect refused the new settings: {reply.read().decode()}")

    def version(self) -> str:
        [jar] = TOOLS.glob("debezium/debezium-connector-postgres-*.jar")
        return jar.stem.rpartition("-")[2]
