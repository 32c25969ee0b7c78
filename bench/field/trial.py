"""One run of one contender: a backlog, then live events at each rate, then the audit."""

import bisect
import contextlib
import math
import os
import statistics
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from bench.backlog import wal_position
from bench.field.contender import Contender
from bench.field.events import PARTITIONS, Audit, audit, new_topic, read
from bench.field.results import Result
from bench.field.scenarios import SCENARIOS, Scenario
from bench.field.usage import CpuMeter, peak_megabytes
from bench.measure import measure
from bench.network import DelayProxy, FarKafka
from harness.brokers.kafka import Kafka
from harness.cdc import CdcOutbox
from harness.postgres import Postgres

PER_TRANSACTION = 100
STALL_SECONDS = 90
# The first part of a live load is not timed.
LEAD_IN = 0.15
# A rate is not held if the writers or the relay end further behind than this.
MOST_SECONDS_BEHIND = 0.25


@dataclass
class Servers:
    postgres: Postgres
    far_postgres: DelayProxy
    kafka: FarKafka

    def ports(self, scenario: Scenario) -> tuple[int, int]:
        """Those of the database and the broker."""
        if scenario.is_far:
            return self.far_postgres.port, self.kafka.far_port
        return self.postgres.port, self.kafka.port


@dataclass
class Drain:
    started: float
    relay: CpuMeter
    database: CpuMeter

    def sample(self) -> None:
        self.relay.sample()
        self.database.sample()


class Trial:
    def __init__(self, relay: Contender, kafka: Kafka, result: Result) -> None:
        self.relay, self.outbox, self.kafka, self.result = relay, relay.outbox, kafka, result
        self.topics: list[str] = []
        self._written: dict[str, tuple[str, Collection[int]]] = {}
        self._drain: Drain | None = None
        # From the first look that found a record to the last that did not find all.
        self.seconds_of_drain = math.inf

    def _new_topic(self) -> str:
        self.topics.append(new_topic(self.kafka))
        return self.topics[-1]

    def _require_running(self) -> None:
        if self.relay.process is not None and not self.relay.is_running():
            raise RuntimeError(f"it exited with status {self.relay.process.returncode}")

    def _load(self, topic: str, count: int) -> None:
        numbers = f"generate_series(low, least(low + {PER_TRANSACTION}, {count}) - 1) AS n"
        before = wal_position(self.outbox)
        with self.outbox.connect(autocommit=True) as connection:
            connection.execute("SET synchronous_commit = off")
            connection.execute(
                f"DO $$ BEGIN FOR low IN 0..{count - 1} BY {PER_TRANSACTION} LOOP"
                f" {self.relay.insert(topic, numbers)}; COMMIT; END LOOP; END $$"
            )
            self.result.figures["writer_wal_bytes"] = (wal_position(self.outbox) - before) / count
            # No checkpoint follows: it would charge relays that mark rows for an image of every page.
            connection.execute("VACUUM ANALYZE")
        os.sync()

    def drain(self, count: int) -> None:
        """Starts the relay on a backlog, and waits until the broker has it."""
        topic = self._new_topic()
        self._load(topic, count)
        wal = wal_position(self.outbox)
        started = progressed = time.time()
        self.relay.start()
        self._written["drain"] = topic, range(count)
        drain = Drain(started, CpuMeter(self.relay.pid), CpuMeter(self.outbox.server.process.pid))
        arrived, unfinished_at = 0, []
        while arrived < count:
            drain.database.find_children()
            for _ in range(5):
                drain.sample()
                time.sleep(0.05)
            self._require_running()
            before, arrived = arrived, self.kafka.count(topic)
            if 0 < arrived < count:
                unfinished_at.append(time.time())
            if arrived > before:
                progressed = time.time()
            elif time.time() - progressed > STALL_SECONDS:
                raise RuntimeError(f"it stalled at {arrived} of {count} events")
        drain.sample()
        self._drain = drain
        self.seconds_of_drain = max(unfinished_at, default=0) - min(unfinished_at, default=0)
        self.result.figures["relay_wal_bytes"] = (wal_position(self.outbox) - wal) / count
        self.result.figures["peak_megabytes"] = peak_megabytes(self.relay.pid)

    def live(self, part: str, rate: int, seconds: float) -> None:
        topic = self._new_topic()
        count = max(round(rate * seconds), 100)
        statement = self.relay.insert(topic, "(SELECT $1::int) AS numbers (n)")
        os.sync()
        load = measure(
            "live_load", self.outbox.url, statement, self.relay.broker, topic, PARTITIONS, rate, count
        )
        times = {int(n): (float(a), float(b)) for n, a, b in map(str.split, load.stdout.splitlines())}
        self._written[part] = topic, times.keys()
        self._require_running()
        if len(times) == 1:
            raise RuntimeError("a live event never arrived")
        if reason := why_not_held(list(times.values()), rate, count):
            self.result.not_held[part] = reason
            return
        waits = sorted(
            received - committed for n, (committed, received) in times.items() if n >= LEAD_IN * count
        )
        self.result.figures[f"{part}_p50_ms"] = 1000 * statistics.median(waits)
        self.result.figures[f"{part}_p99_ms"] = 1000 * waits[math.ceil(0.99 * len(waits)) - 1]

    def audit(self) -> None:
        for part, (topic, written) in self._written.items():
            found = audit(read(self.kafka, topic), written, self.relay.scenario)
            self.result.audits[part] = found.counts()
            if part == "drain" and self._drain:
                self.result.figures |= drain_figures(self._drain, found)


def why_not_held(times: list[tuple[float, float]], rate: int, count: int) -> str | None:
    """`times` has when each event was committed and received. The first went ahead of the load."""
    load = sorted(times[1:])
    last_waits = [received - committed for committed, received in load[len(load) * 9 // 10 :]]
    if len(times) < count or statistics.median(last_waits) > MOST_SECONDS_BEHIND:
        return "delivery fell behind"
    if load[-1][0] - load[0][0] > count / rate + MOST_SECONDS_BEHIND:
        return "the writers fell behind"
    if any(math.isinf(received) for _, received in load):
        return "events never arrived"
    return None


def drain_figures(drain: Drain, found: Audit) -> dict[str, float]:
    """Rate and CPU come from the second half of the backlog, when every relay is warm."""
    arrivals = found.arrivals
    figures = {"startup_seconds": arrivals[0] - drain.started, "drain_seconds": arrivals[-1] - arrivals[0]}
    middle, end = arrivals[len(arrivals) // 2], arrivals[-1]
    if count := len(arrivals) - bisect.bisect(arrivals, middle):
        figures["drain_rate"] = count / (end - middle)
        figures["whole_drain_rate"] = len(arrivals) / (end - arrivals[0])
        figures["relay_cpu_us"] = 1e6 * drain.relay.seconds_between(middle, end) / count
        figures["database_cpu_us"] = 1e6 * drain.database.seconds_between(middle, end) / count
    return figures


@contextlib.contextmanager
def trial(kind: type[Contender], servers: Servers, result: Result) -> Iterator[Trial]:
    """Gives a contender a new database. Afterwards, stops it, audits it and removes all it left."""
    postgres, kafka, scenario = servers.postgres, servers.kafka, SCENARIOS[result.scenario]
    outbox = CdcOutbox(postgres, postgres.new_outbox().database)
    with contextlib.ExitStack() as stack:
        stack.callback(postgres.sql, f"DROP DATABASE {outbox.database} WITH (FORCE)")
        stack.enter_context(outbox)
        relay = stack.push(kind(outbox, scenario, *servers.ports(scenario)))
        running = Trial(relay, kafka, result)
        try:
            relay.prepare()
            yield running
        except Exception as error:
            raise RuntimeError(f"{error}\n{relay.log()[-2000:] if relay.process else ''}") from error
        finally:
            relay.kill()
            running.audit()
            for topic in running.topics:
                kafka.delete_topic(topic)
