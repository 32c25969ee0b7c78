"""What idle tenants cost, and how soon an event in one of them arrives, at 10, 100 and 1,000 of them.

Each tenant has a PostgreSQL database, and the sink is Redis. The last part floods one tenant, locks the table
of another, makes a third refuse connections, and gives three more a sink that is slow.
"""

import random
import statistics
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from bench.field.usage import CpuMeter, peak_megabytes
from bench.measure import KEY, PAYLOAD, Bench
from harness.admin import ListeningRelay
from harness.brokers.redis import Redis
from harness.brokers.webhook import Answer, Endpoint
from harness.outbox import Event, numbered
from harness.postgres import Postgres, PostgresOutbox
from harness.process import wait_until
from harness.tenants import process_status, relay_connections, wait_until_idle, write_config

IDLE_SECONDS = 15
EVENTS_A_SECOND = 5
SLOW_TENANTS = ["slow1", "slow2", "slow3"]
FLOOD = f"""INSERT INTO outferry.events (topic, key, payload)
    SELECT 'flood', {KEY}, {PAYLOAD}::bytea FROM generate_series(1, 2000000) AS n"""


@dataclass
class Rig:
    server: Postgres
    redis: Redis
    samples: int

    def latencies(self, tenants: list[str]) -> list[float]:
        """Milliseconds from each commit, in a tenant chosen at random, to the time in the entry's id."""
        topic, committed = self.redis.new_topic(), {}
        chance = random.Random(1)
        for _ in range(self.samples):
            outbox, event = PostgresOutbox(self.server, chance.choice(tenants)), Event(topic)
            with outbox.connect() as connection:
                outbox.insert(connection, [event])
                committed[event.id.encode()] = time.time()
            time.sleep(chance.expovariate(EVENTS_A_SECOND))
        wait_until(lambda: self.redis.count(topic) >= self.samples, "the events")
        return [
            int(entry.split(b"-")[0]) - 1000 * committed[fields[b"id"]]
            for entry, fields in self.redis.client.xrange(topic)
        ]


def p99(values: list[float]) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[98]


def wait_until_leading(relay: ListeningRelay, count: int) -> None:
    wait_until(lambda: relay.log().count("leading as") >= count, "the start", 600, interval=0.5)


def measure_idle(bench: Bench, rig: Rig, relay: ListeningRelay, tenants: list[str]) -> None:
    assert rig.server.process is not None
    own, of_server = CpuMeter(relay.process.pid), CpuMeter(rig.server.process.pid)
    of_server.find_children()
    started, threads = time.time(), 0
    while time.time() < started + IDLE_SECONDS:
        own.sample()
        of_server.sample()
        threads = max(threads, process_status(relay, "Threads"))
        time.sleep(1)
    connections = sum(relay_connections(rig.server, tenants).values())
    bench.report("threads, most", threads, at_most=64)
    bench.report("connections for each tenant", connections / len(tenants), at_most=1)
    for name, meter in (("relay", own), ("server", of_server)):
        cores = meter.seconds_between(started + 1, started + IDLE_SECONDS - 2) / (IDLE_SECONDS - 3)
        bench.report(f"{name}'s CPU, ms a second for each tenant", 1000 * cores / len(tenants))


def measure_trouble(bench: Bench, rig: Rig, tenants: list[str], calm: float) -> None:
    flooded, locked, down, *others = (PostgresOutbox(rig.server, name) for name in tenants)
    rig.server.sql(f"ALTER DATABASE {down.database} ALLOW_CONNECTIONS false")
    rig.server.sql(
        f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{down.database}'"
    )
    stop = threading.Event()

    def trim() -> None:
        while not stop.wait(1):
            rig.redis.client.xtrim("flood", 0)

    trimming = threading.Thread(target=trim)
    trimming.start()
    flooded.sql(FLOOD)
    for name in SLOW_TENANTS:
        PostgresOutbox(rig.server, name).publish(numbered("slow", 5000, keys=50))
    with locked.connect() as migration:
        migration.execute("LOCK TABLE outferry.events")
        troubled = rig.latencies([outbox.database for outbox in others])
    stop.set()
    trimming.join()
    bench.report("p99 beside trouble, ms", p99(troubled))
    bench.report("p99 beside trouble / calm", p99(troubled) / calm, at_most=2)


def slow_answer(_request: object) -> Answer:
    time.sleep(2)
    return Answer(204)


def run(bench: Bench) -> None:
    names = [f"t{number}" for number in range(bench.size(1000))]
    server = bench.postgres(max_connections=len(names) + 100, autovacuum="off", fsync="off")
    rig = Rig(server, bench.enter_context(Redis("appendonly no")), bench.size(200))
    template = server.new_outbox().init().database
    for name in names + SLOW_TENANTS:
        server.sql(f"CREATE DATABASE {name} TEMPLATE {template}")
    server.sql("CHECKPOINT")
    config = Path(bench.enter_context(tempfile.TemporaryDirectory())) / "outferry.toml"

    slow_sink = bench.enter_context(Endpoint(slow_answer))
    slow = {"name": "slow", "db": server.url("{tenant}"), "to": slow_sink.url(), "tenants": SLOW_TENANTS}

    for count in (len(names) // 100, len(names) // 10, len(names)):
        tenants = names[: max(count, 4)]
        print(f"  {len(tenants)} tenants", flush=True)
        config.with_name("tenants").write_text("\n".join(tenants))
        block = {
            "db": server.url("{tenant}"),
            "to": rig.redis.url(),
            "tenants_file": config.with_name("tenants"),
        }
        blocks, pipelines = (
            ([block, slow], tenants + SLOW_TENANTS) if tenants == names else ([block], tenants)
        )
        started = time.time()
        with ListeningRelay("--config", write_config(config, *blocks)) as relay:
            wait_until_leading(relay, len(pipelines))
            bench.report("seconds to start", time.time() - started)
            wait_until_idle(relay, len(pipelines))
            time.sleep(5)
            measure_idle(bench, rig, relay, tenants)
            calm = rig.latencies(tenants)
            bench.report("median latency, ms", statistics.median(calm))
            bench.report("p99, ms", p99(calm))
            bench.report("worst latency, ms", max(calm), at_most=1000)
            bench.report("peak memory, MB", peak_megabytes(relay.process.pid), at_most=300)
            if tenants == names:
                measure_trouble(bench, rig, tenants, p99(calm))
                bench.report("peak memory beside trouble, MB", peak_megabytes(relay.process.pid), at_most=300)
            relay.stop()
