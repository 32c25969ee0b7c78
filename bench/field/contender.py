"""What the benchmark needs to know of a relay."""

from bench.field.scenarios import Scenario
from harness.postgres import PostgresOutbox
from harness.process import Server


class Contender(Server):
    """One run of a relay, on a database of its own. `prepare` makes its tables, and `start` runs it."""

    name: str
    title: str
    # Events a second in each scenario, to size the first backlog. Later ones follow the measured rate.
    likely_rates: tuple[float, ...]
    drain_seconds: float = 12
    # A relay with a JIT compiler always drains a backlog before its latency is measured.
    needs_warming = False

    def __init__(
        self, outbox: PostgresOutbox, scenario: Scenario, database_port: int, kafka_port: int
    ) -> None:
        super().__init__()
        self.outbox, self.scenario = outbox, scenario
        # Where the relay finds the servers, which may be through a proxy.
        self.database_port = database_port
        self.database_url = outbox.server.url(outbox.database, port=database_port)
        self.broker = f"127.0.0.1:{kafka_port}"

    def insert(self, topic: str, numbers: str) -> str:
        """SQL that writes an event for each `n` of the FROM item `numbers`."""
        raise NotImplementedError

    def version(self) -> str:
        raise NotImplementedError

    def favour_latency(self) -> None:
        """Called after the drain, for a relay whose best settings for the two differ."""

    @property
    def pid(self) -> int:
        assert self.process is not None
        return int(self.process.pid)

    def is_ready(self) -> bool:
        return True

    def create_slot(self) -> None:
        self.outbox.sql("SELECT pg_create_logical_replication_slot('peer', 'pgoutput')")
