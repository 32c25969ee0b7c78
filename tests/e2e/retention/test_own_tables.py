"""A table of the user's is pruned only when asked, and loses only rows that are marked as published."""

import contextlib
import subprocess

import pytest

from harness.cdc import CdcOutbox
from harness.history import LONG_AGO, prune
from harness.process import wait_until
from harness.relay import OUTFERRY
from harness.table import MINIMAL, TYPED, Table, minimal_row, refusal, sent, typed_row

OLD = {"created_at": LONG_AGO}
DONE = OLD | {"published_at": LONG_AGO}
NO_TIMES = "id {serial}, aggregate_id text, topic text, payload {json}"


@pytest.fixture
def log_reader(postgres_server):
    with CdcOutbox.on(postgres_server) as outbox:
        yield outbox


def add_many(table, rows):
    with contextlib.closing(table.outbox.connect()) as connection:
        connection.cursor().executemany(table.insert_sql(rows[0]), [list(row.values()) for row in rows])
        connection.commit()


def test_only_old_published_rows_go_and_only_when_the_table_is_named(database):
    table = Table(database, MINIMAL)
    table.add(
        minimal_row(**OLD), minimal_row(), minimal_row("", "dead", **OLD), minimal_row(key="dead", **OLD)
    )
    assert "no pipeline reads table outbox" in prune(database, "--table", "outbox", expect=2).stderr
    sent(database, expect=3)
    table.add(minimal_row(**OLD))

    assert "--table outbox" in prune(database, expect=2, env={"OUTFERRY_TABLE": "outbox"}).stderr
    assert "Would prune 1 events" in prune(database, "--table", "outbox", "--dry-run").stdout
    assert table.values("id") == [1, 2, 3, 4, 5]
    report = prune(database, "--table", "outbox").stdout
    assert "Pruned 1 events" in report and "1 are held back by pipeline default" in report
    assert table.values("id") == [2, 3, 4, 5]


@pytest.mark.parametrize("key", ["id", "aggregate_id, id"])
def test_a_table_of_several_batches_is_walked_whatever_its_key(database, key):
    columns = TYPED.replace(" PRIMARY KEY", " NOT NULL").replace("_id text", "_id varchar(9) NOT NULL")
    table = Table(database, f"{columns}, PRIMARY KEY ({key})")
    sent(database)
    rows = [
        typed_row(key=f"k{n % 3}", **OLD, published_at=LONG_AGO if n % 100 else None) for n in range(5000)
    ]
    add_many(table, rows)
    report = prune(database, "--table", "outbox").stdout
    assert "Pruned 4950 events" in report and "50 are held back" in report
    assert set(map(str, table.values("id"))) == {row["id"] for row in rows[::100]}


def test_a_row_with_a_third_status_stays(database):
    statuses = ("--column", "published=status", "--unpublished-value", "NEW", "--published-value", "SENT")
    table = Table(database, MINIMAL + ", status text", *statuses)
    table.add(*(minimal_row(**DONE, status=status) for status in ("NEW", "SENT", "REVIEW", None)))
    assert len(sent(database, "--retention", "1d")) == 1
    assert table.values("id") == [3, 4]


def test_a_relay_prunes_only_if_it_was_given_a_retention(database):
    table = Table(database, MINIMAL)
    table.add(minimal_row(**OLD))
    sent(database)
    assert table.values("id") == [1]
    with (
        database.relay("stdout:", "--retention", "1s") as relay,
        contextlib.closing(database.connect()) as slow,
    ):
        relay.wait_for(lambda: not table.values("id"), "the old row to go")
        if table.engine != "sqlite":
            table.insert(slow, minimal_row(**OLD))
        table.add(minimal_row())
        relay.wait_for(lambda: not table.values("id"), "the new row to go, past an open writer")
    # The stored period does not ask on behalf of a relay that names none.
    table.add(minimal_row(**OLD))
    sent(database)
    assert len(table.values("id")) == 1


def test_a_row_that_is_unmarked_during_the_prune_stays(postgres):
    table = Table(postgres, MINIMAL)
    table.add(minimal_row(**DONE), minimal_row(**DONE))
    sent(postgres)
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
    with postgres.connect() as operator:
        operator.execute("UPDATE outbox SET published_at = NULL WHERE id = 2")
        command = [OUTFERRY, "prune", "--db", postgres.url, "--table", "outbox", "--older-than", "7d"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as pruner:
            try:
                wait_until(lambda: postgres.sql(waiting), "the pruner to have chosen its rows")
            finally:
                operator.commit()
            assert "Pruned 1 events" in pruner.communicate(timeout=30)[0]
    assert table.values("id") == [2]


def test_rows_marked_from_the_log_are_pruned_unless_a_second_pipeline_reads_them(log_reader):
    table = Table(log_reader, MINIMAL, "--mode", "cdc")
    table.add(minimal_row(**OLD))
    assert len(sent(log_reader, "--retention", "1d")) == 1
    assert table.values("id") == []

    unmarked = ("--pipeline", "audit", "--column", "published_at=")
    assert "does not mark" in refusal(log_reader, *unmarked, "--retention", "1d")
    sent(log_reader, *unmarked)
    table.add(minimal_row(**OLD))
    assert "held back by pipeline audit" in log_reader.run_once("stdout:", "--retention", "1d").stderr
    assert "held back by pipeline audit" in prune(log_reader, "--table", "outbox", expect=2).stderr
    log_reader.command("pipeline", "remove", "audit")
    assert "Pruned 1 events" in prune(log_reader, "--table", "outbox").stdout


@pytest.mark.parametrize(
    ("columns", "arguments", "complaint"),
    [
        (MINIMAL, ("--archive", "table"), "cannot be archived"),
        (MINIMAL, ("--after-publish", "delete", "--retention", "1d"), "needs no pruning"),
        (NO_TIMES + ", published boolean", ("--retention", "1d"), "how old a row is"),
        (MINIMAL, ("--shards", "2"), "needs the managed table"),
    ],
)
def test_a_setting_that_the_table_cannot_meet_is_refused(sqlite, columns, arguments, complaint):
    table = Table(sqlite, columns)
    table.add(minimal_row())
    assert complaint in refusal(sqlite, *arguments)
    assert table.values("id") == [1]


def test_archiving_and_replay_say_why_they_cannot(sqlite):
    table = Table(sqlite, MINIMAL)
    table.add(minimal_row(**OLD))
    sent(sqlite)
    assert "cannot be archived" in prune(sqlite, "--table", "outbox", "--archive", "table", expect=2).stderr
    assert "mark the rows as unpublished" in sqlite.command("replay", expect=2).stderr
    assert table.values("id") == [1]
