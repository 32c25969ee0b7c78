"""On SQLite, an application's writes get through while outferry works on a million rows."""

import contextlib
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.brokers.redis import Redis
from harness.history import prune
from harness.sqlite import SqliteOutbox
from harness.table import conforming_table

COUNT = 1_000_000
MILLION = f"WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {COUNT})"


@pytest.fixture
def outbox(tmp_path):
    outbox = SqliteOutbox(tmp_path / "app.db").init()
    outbox.sql("CREATE TABLE orders (n)")
    return outbox


@pytest.fixture
def sink():
    with Redis() as redis:
        yield redis.url()


@contextlib.contextmanager
def writing(outbox):
    """With a busy timeout of half a second, which counts only the time that SQLite sleeps."""
    stop, outcomes = threading.Event(), []

    def write():
        with contextlib.closing(
            sqlite3.connect(outbox.path, timeout=0.5, isolation_level=None)
        ) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            while not stop.wait(0.01):
                try:
                    outcomes.append(connection.execute("INSERT INTO orders VALUES (1)").rowcount)
                except sqlite3.OperationalError:
                    outcomes.append(0)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()
    assert outcomes and all(outcomes), f"{outcomes.count(0)} of {len(outcomes)} writes timed out"


def test_parking_discarding_and_pruning(outbox, sink):
    outbox.sql("INSERT INTO outferry_events (topic, key, created_at) VALUES ('', 'hot', '2020-01-01')")
    outbox.sql(
        f"{MILLION} INSERT INTO outferry_events (topic, key, payload, created_at)"
        " SELECT 'orders', 'hot', '{}', '2020-01-01' FROM numbers"
    )
    with writing(outbox):
        outbox.run_once(sink, expect=3)
        assert f"Pruned {COUNT + 1} events" in prune(outbox).stdout
    outbox.sql("UPDATE outferry_parked SET state = 'dead'")
    with writing(outbox):
        for action in ("retry", "discard"):
            assert f"{COUNT + 1} events" in outbox.command("dead", action, "--all").stdout
        outbox.command("pipeline", "remove", "default", "--force")


def test_marking_and_pruning_a_table_of_the_users(outbox, sink):
    conforming_table(outbox).sql(
        f"{MILLION} INSERT INTO outbox (id, topic, payload) SELECT n, 'orders', '{{}}' FROM numbers"
    )
    outbox.sql("CREATE INDEX unpublished ON outbox (seq) WHERE published_at IS NULL")
    with writing(outbox):
        outbox.run_once(sink)
        pruned = outbox.command("prune", "--table", "outbox", "--older-than", "now").stdout
    assert f"Pruned {COUNT} " in pruned


def test_pruning_an_inbox_whose_ids_were_claimed_at_once(outbox):
    outbox.sql(f"{MILLION} INSERT INTO outferry_inbox SELECT 'billing', hex(randomblob(16)), 1 FROM numbers")
    with writing(outbox):
        assert f"Pruned {COUNT} ids" in outbox.command("inbox", "prune", "--older-than", "1d").stdout


def test_several_relays_that_park_large_events_at_once(outbox, sink):
    outbox.sql("INSERT INTO outferry_events (topic, key) VALUES ('', 'hot')")
    outbox.sql(
        f"{MILLION} INSERT INTO outferry_events (topic, key, payload)"
        " SELECT 'orders', 'hot', zeroblob(1000000) FROM numbers LIMIT 200"
    )
    names = ["a", "b", "c", "d"]
    with writing(outbox), ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: outbox.run_once(sink, "--pipeline", name, expect=3), names))
    assert all(outbox.has_counts(name, dead=1, held=200) for name in names)
