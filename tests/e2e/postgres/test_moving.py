"""Blue/green and pg_upgrade, by the steps in the manual."""

import os
from pathlib import Path

import pytest

from harness.outbox import Event, assert_complete_and_ordered, numbered
from harness.postgres import Postgres, PostgresOutbox, postgres_program
from harness.process import wait_until
from harness.snippets import run_shell, snippets

PAGE = "docs/moving-the-database.md"
PROGRAMS = Path(postgres_program("pg_upgrade")).parent


@pytest.fixture(scope="module")
def clusters():
    settings = {"wal_retrieve_retry_interval": "100ms", "wal_writer_delay": "10ms"}
    with Postgres(**settings) as blue, Postgres(**settings) as green:
        yield blue, green


def rows(outbox):
    return outbox.sql("SELECT count(*) FROM outferry.events")[0][0]


def prune(outbox):
    outbox.command("prune", "--older-than", "0s")


class Move:
    def __init__(self, clusters, folder):
        self.blue, self.green = clusters[0].new_outbox().init(), clusters[1].new_outbox()
        self.folder = folder

    def step(self, heading):
        [snippet] = snippets(PAGE, "sh", heading)
        path = os.pathsep.join([str(PROGRAMS), os.environ["PATH"]])
        run_shell(snippet, self.folder, {"BLUE": self.blue.url, "GREEN": self.green.url, "PATH": path})

    def wait_for_row(self, event):
        query = "SELECT 1 FROM outferry.events WHERE id = %s"
        wait_until(lambda: self.green.sql(query, event.id), "the row to reach green")


@pytest.fixture(params=["blue is ahead", "green is ahead"])
def move(request, clusters, tmp_path):
    ahead, behind = clusters if request.param == "blue is ahead" else reversed(clusters)
    ahead.burn_ids(max(behind.next_id() - ahead.next_id(), 0) + 2000)
    move = Move(clusters, tmp_path)
    move.step("Copy")
    yield move
    move.green.server.sql("DROP SUBSCRIPTION IF EXISTS move", move.green.database)


def test_a_running_relay_sends_rows_that_reach_green_after_the_cut_over_once(move, stream):
    blue, green = move.blue, move.green
    with blue.connect() as slow:
        straggler = Event(stream.topic, "late")
        blue.insert(slow, [straggler])
        # More than the reader looks through on every read.
        events = blue.publish(numbered(stream.topic, 2500))
        blue.run_once(stream.url)
        events += blue.publish(numbered(stream.topic, 10))
        move.step("Cut over")
        with green.relay(stream.url) as relay:
            events += green.publish(numbered(stream.topic, 10))
            stream.wait_for(relay, events)
            slow.commit()
            events += [straggler, *blue.publish([Event(stream.topic, "late")])]
            stream.wait_for(relay, events)
            move.step("Finish")
            green.server.burn_ids(3000)
            events += green.publish(numbered(stream.topic, 10))
            stream.wait_for(relay, events)
            relay.wait_for(green.has_counts, "the position to be recorded")
    assert stream.count() == len(events)


def test_rows_that_reach_green_while_no_relay_runs_are_pending_and_not_pruned(move, stream):
    blue, green = move.blue, move.green
    events = blue.publish(numbered(stream.topic, 20))
    blue.run_once(stream.url)
    move.step("Cut over")
    events += green.publish(numbered(stream.topic, 10))
    green.run_once(stream.url)

    late = blue.publish(numbered(stream.topic, 100))
    move.wait_for_row(late[-1])
    move.step("Finish")
    green.server.burn_ids(3000)
    assert green.has_counts(pending=100)
    prune(green)
    assert rows(green) == 100
    # The late rows are more than a batch.
    green.run_once(stream.url, "--window-events", 16)
    assert_complete_and_ordered(events + late, stream.ids())
    assert stream.count() == len(events + late)
    prune(green)
    assert rows(green) == 0


def test_a_pipeline_that_is_made_on_green_gets_rows_that_commit_out_of_order_on_blue(move, stream):
    with move.blue.connect() as slow, move.green.relay(stream.url) as relay:
        straggler = Event(stream.topic, "late")
        move.blue.insert(slow, [straggler])
        events = move.blue.publish(numbered(stream.topic, 10))
        stream.wait_for(relay, events)
        slow.commit()
        stream.wait_for(relay, [*events, straggler])


def test_pg_upgrade_repeats_and_skips_nothing(stream):
    with Postgres() as old, Postgres() as new:
        before = old.new_outbox().init()
        late = Event(stream.topic, "late")
        with before.connect() as slow:
            before.insert(slow, [late])
            events = before.publish(numbered(stream.topic, 20))
            before.run_once(stream.url)
        events += [late, *before.publish(numbered(stream.topic, 20))]
        old.stop()
        new.stop()
        [snippet] = snippets(PAGE, "sh", "pg_upgrade")
        places = (
            f"OLD_BIN={PROGRAMS}",
            f"NEW_BIN={PROGRAMS}",
            f"OLD_DATA={old.data}",
            f"NEW_DATA={new.data}",
        )
        new.run(
            "env",
            *places,
            f"PGPORTOLD={old.port}",
            f"PGPORTNEW={new.port}",
            "PGUSER=postgres",
            "bash",
            "-ec",
            snippet.code,
        )
        new.start()

        after = PostgresOutbox(new, before.database)
        events += after.publish(numbered(stream.topic, 20))
        after.run_once(stream.url)
        assert_complete_and_ordered(events, stream.ids())
        assert stream.count() == len(events)
        prune(after)
        assert rows(after) == 0
