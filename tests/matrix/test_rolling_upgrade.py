"""Release 0.1.0 and this version take turns at one pipeline, under load and with 0.1.0's grants.

scripts/matrix/rolling_upgrade.sh builds that release and runs this.
"""

import contextlib
import json
import os

import pytest

from harness.brokers.webhook import Answer, Endpoint
from harness.cdc import CdcOutbox
from harness.mysql import Mysql
from harness.outbox import Event, assert_complete_and_ordered
from harness.postgres import Postgres
from harness.process import wait_until
from harness.relay import OUTFERRY as NEW
from harness.releases import first_release_roles
from harness.sqlite import SqliteOutbox
from harness.stream import Writers
from harness.table import MINIMAL, Table, conforming_table, minimal_row

OLD = os.environ["OLD_OUTFERRY"]
TOPIC = "orders"
SETTINGS = ("--lease", "3s", "--max-attempts", 1_000_000, "--retry-backoff", "5ms")
SETTINGS += ("--max-retry-backoff", "200ms", "--outage-backoff", "100ms")
KINDS = [
    *(f"{engine}{way}" for engine in ("sqlite", "postgres", "mysql") for way in ("", "-table")),
    "postgres-shards",
    "postgres-cdc",
    "postgres-cdc-table",
]


@contextlib.contextmanager
def first_release_outbox(kind, folder):
    """The owner's, the relay's and the operator's views of a database that 0.1.0 made."""
    engine, *ways = kind.split("-")
    with {"postgres": Postgres, "mysql": Mysql, "sqlite": contextlib.nullcontext}[engine]() as server:
        outbox = server.new_outbox() if server else SqliteOutbox(folder / "app.db")
        outbox.command("init", program=OLD)
        if "table" in ways:
            conforming_table(outbox)
        if "shards" in ways:
            outbox.run_arguments = ("--shards", 2)
        if "cdc" in ways:
            outbox.sql(
                f"CREATE PUBLICATION events FOR TABLE {'outbox' if 'table' in ways else CdcOutbox.table}"
            )
            outbox.run_arguments += ("--mode", "cdc", "--publication", "events")
        relay, operator = first_release_roles(outbox)
        if server and "table" in ways:
            outbox.sql(f"GRANT SELECT ON outbox TO {operator.user}")
            outbox.sql(f"GRANT SELECT, UPDATE ON outbox TO {relay.user}")
        if "cdc" in ways:
            outbox.sql(f"ALTER ROLE {relay.user} REPLICATION")
        if ways == ["cdc", "table"]:
            outbox.sql(f"GRANT SELECT, INSERT, DELETE ON outferry.handover TO {relay.user}")
        yield outbox, relay, operator


class Rollout:
    """Each leader inherits a dead and a retrying event with followers, releases them, and parks more."""

    def __init__(self, views, endpoint, stack):
        self.owner, self.relay, self.operator = views
        self.endpoint, self.stack = endpoint, stack
        self.written, self.statuses, self.parked_keys = [], {}, ()
        self.leader = self.program = None
        endpoint.respond = lambda request: Answer(self.statuses.get(request.id, 204))

    def start(self, program):
        relay = self.relay.relay(self.endpoint.url(), *SETTINGS, program=program)
        return self.stack.enter_context(relay)

    def status(self, program):
        done = self.operator.command("status", "--json", program=program)
        return next(iter(json.loads(done.stdout)["pipelines"]), {})

    def delivered(self):
        return [request.id for request in list(self.endpoint.requests) if request.status == 204]

    def wait_for(self, events):
        wanted = {event.id for event in events}
        self.leader.wait_for(lambda: wanted <= set(self.delivered()), f"{len(wanted)} events", timeout=90)

    def wait_until_shown(self, program, counts):
        wait_until(
            lambda: counts.items() <= self.status(program).items(),
            lambda: f"{counts} in {self.status(program)}; the leader said:\n{self.leader.log()[-3000:]}",
            timeout=60,
            interval=0.1,
        )

    def wait_until_both_show(self, **counts):
        for program in (OLD, NEW):
            self.wait_until_shown(program, counts)

    def add_followers(self):
        self.written += self.owner.publish([Event(TOPIC, key) for key in self.parked_keys])

    def park(self):
        self.parked_keys = (f"dead-{len(self.written)}", f"retrying-{len(self.written)}")
        dead, retrying = (Event(TOPIC, key) for key in self.parked_keys)
        self.statuses = {dead.id: 422, retrying.id: 500}
        self.written += self.owner.publish([dead, retrying])
        self.add_followers()
        self.wait_until_both_show(dead=1, retrying=1, held=2)

    def release(self):
        self.add_followers()
        self.wait_until_both_show(dead=1, retrying=1, held=4)
        self.statuses = {}
        self.operator.command("dead", "retry", "--all", program=self.program)
        self.wait_for(self.written)
        self.wait_until_both_show(dead=0, retrying=0, held=0)

    def hand_over(self, program, how):
        successor = self.start(program)
        # Of several shards, a second relay leads some at once.
        successor.wait_for(
            lambda: "standing by" in successor.log() or "leading" in successor.log(), "a start"
        )
        getattr(self.leader, how)()
        self.leader, self.program = successor, program
        successor.wait_until_leading()
        self.release()
        self.park()


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_lost_or_reordered_in_an_upgrade_and_back(kind, tmp_path):
    with (
        first_release_outbox(kind, tmp_path) as views,
        Endpoint() as endpoint,
        contextlib.ExitStack() as stack,
    ):
        rollout = Rollout(views, endpoint, stack)
        rollout.leader = rollout.start(OLD)
        rollout.leader.wait_until_leading()
        with Writers(rollout.owner, TOPIC, count=2) as writers:
            rollout.park()
            rollout.hand_over(NEW, "stop")
            assert "outferry init" in rollout.leader.log()
            rollout.hand_over(OLD, "stop")

            assert "applied" in rollout.owner.command("init").stderr
            assert "already" in rollout.owner.command("init", program=OLD).stderr
            rollout.wait_for(rollout.owner.publish(after_init := [Event(TOPIC, "after-init")]))
            for program, how in ((NEW, "stop"), (OLD, "kill"), (NEW, "kill"), (OLD, "stop")):
                rollout.hand_over(program, how)
                assert "GRANT" not in rollout.leader.log() and "outferry init" not in rollout.leader.log()
            rollout.release()

        written = rollout.written + after_init + writers.committed
        assert len(writers.committed) > 100
        rollout.wait_for(written)
        assert_complete_and_ordered(written, rollout.delivered())
        rollout.wait_until_both_show(pending=0, state="running")
        status = rollout.status(NEW)
        assert status["sink"] and status["previous_sink"] is None


def test_the_first_release_still_shows_a_pipeline_with_newer_settings(tmp_path):
    outbox = SqliteOutbox(tmp_path / "app.db").init()
    table = Table(
        outbox, MINIMAL + ", due text, gone text", "--column=due_at=due", "--column=abandoned_at=gone"
    )
    outbox.run_once("stdout:", "--where=topic=orders", "--time-zone=UTC", "--time-unit=ms", "--layout=none")
    table.add(minimal_row())
    [status] = json.loads(outbox.command("status", "--json", program=OLD).stdout)["pipelines"]
    assert status["pending"] == 1


def test_erase_refuses_while_the_first_release_leads(tmp_path):
    outbox = SqliteOutbox(tmp_path / "app.db").init()
    outbox.publish([Event(TOPIC, "person")])
    erase = ("erase", "--key", "person", "--yes")
    with outbox.relay("stdout:", program=OLD) as relay:
        relay.wait_for(lambda: outbox.status().get("published") == 1, "the event")
        assert "release 0.1.0" in outbox.command(*erase, expect=2).stderr
        relay.stop()
    assert outbox.json(*erase)["outbox"] == 1
