"""`init` never makes the application wait, whether it is queued, frozen or cut off."""

import contextlib
import itertools
import sqlite3
import subprocess
import threading

import pytest

from harness.outbox import Event
from harness.process import wait_until
from harness.proxy import Proxy
from harness.relay import OUTFERRY
from harness.releases import install_up_to
from harness.sqlite import SqliteOutbox
from harness.table import engine_of

# A writer that queued behind a waiting or frozen `init` would wait until the test ends it, so a generous
# limit tells that from a loaded machine.
LOCK_LIMITS = {
    "postgres": "SET lock_timeout = '2s'",
    "mysql": "SET lock_wait_timeout = 2, innodb_lock_wait_timeout = 2",
    "sqlite": "PRAGMA busy_timeout = 2000",
}
PUBLISH = "SELECT outferry.publish('orders', 'k', '{}')"
EMIT = "SELECT outferry.emit('orders', 'k', '{}')"
CLAIM = "SELECT outferry.inbox_claim('billing', gen_random_uuid())"


@contextlib.contextmanager
def init_running(url, *arguments):
    with subprocess.Popen([OUTFERRY, "init", "--db", url, *arguments], stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def write(outbox, *statements):
    with contextlib.closing(outbox.connect()) as connection:
        for statement in (LOCK_LIMITS[engine_of(outbox)], *statements):
            connection.cursor().execute(statement)
        outbox.insert(connection, [Event("orders")])
        connection.commit()


def assert_gives_way(outbox, holder, *statements, arguments=()):
    """Writers pass while `init` waits for the holder's transaction, and `init` ends after it."""
    with init_running(outbox.url, *arguments) as init:
        notice = []
        listener = threading.Thread(target=lambda: notice.append(init.stderr.readline()), daemon=True)
        listener.start()
        wait_until(lambda: write(outbox, *statements) or notice, "init to say that it waits")
        assert b"waiting for an open transaction" in notice[0]
        holder.commit()
        assert init.wait(30) == 0


@pytest.mark.parametrize(
    ("missing", "statement", "arguments"),
    [("004", PUBLISH, ()), ("additions/", EMIT, ()), ("additions/", CLAIM, ("--inbox",))],
    ids=["trigger", "column", "inbox"],
)
def test_writers_do_not_queue_behind_init_on_postgres(postgres_server, missing, statement, arguments):
    outbox = install_up_to(postgres_server.new_outbox(), missing)
    with outbox.connect() as holder:
        holder.execute(statement)
        assert_gives_way(outbox, holder, statement, arguments=arguments)


def test_nobody_queues_behind_init_for_a_metadata_lock_on_mysql(mysql_server):
    outbox = install_up_to(mysql_server.new_outbox())
    read = "SELECT name FROM outferry_pipelines"
    with outbox.connect() as holder:
        holder.cursor().execute(read)
        assert_gives_way(outbox, holder, read)


def test_an_open_writer_holds_up_neither_init_nor_other_writers_on_mysql(mysql_server):
    outbox = install_up_to(mysql_server.new_outbox())
    with outbox.connect() as holder:
        outbox.insert(holder, [Event("orders")])
        holder.cursor().execute("INSERT INTO outferry_inbox (consumer, id) VALUES ('billing', 'a')")
        outbox.init().command("init", "--inbox")
        write(outbox, "INSERT INTO outferry_inbox (consumer, id) VALUES ('billing', 'b')")
    assert outbox.sql("SELECT count(*) FROM outferry_events") == [(1,)]


def test_the_switch_to_wal_does_not_shut_the_application_out_while_it_waits(tmp_path):
    outbox = SqliteOutbox(tmp_path / "app.db")
    outbox.sql("CREATE TABLE orders AS SELECT 1 AS id")
    # In a process of its own: SQLite lets the connections of one process share a read lock.
    read = ["sqlite3", "-cmd", ".timeout 2000", outbox.path, "SELECT id FROM orders"]
    with contextlib.closing(sqlite3.connect(outbox.path)) as holder:
        holder.execute("BEGIN").execute("SELECT id FROM orders").fetchall()
        with init_running(outbox.url) as init:
            assert b"waiting for an open transaction" in init.stderr.readline()
            assert subprocess.check_output(read) == b"1\n"
            holder.commit()
            assert init.wait(30) == 0
    assert outbox.sql("PRAGMA journal_mode") == [("wal",)]


def falls_silent_at(outbox, request_number):
    """Writes while `init` hears no answer to that request. False if `init` needs fewer requests."""
    requests = itertools.count(1)

    def count(link, _):
        if next(requests) == request_number:
            link.drops_replies = True

    with Proxy(outbox.server.port) as proxy:
        proxy.on_request = count
        with init_running(outbox.server.url(outbox.database, port=proxy.port)) as init:
            wait_until(lambda: proxy.dropped_replies() or init.poll() is not None, "an answer to be lost")
            if init.poll() is not None:
                assert init.returncode == 0
                return False
            has_emit = engine_of(outbox) == "postgres" and outbox.sql(
                "SELECT 1 FROM pg_proc WHERE proname = 'emit'"
            )
            write(outbox, *([EMIT] if has_emit else []), f"SELECT name FROM {outbox.tables}pipelines")
    return True


@pytest.mark.parametrize("empty", ["postgres", "mysql"], indirect=True)
def test_init_that_is_cut_off_at_any_statement_holds_no_lock_and_can_be_run_again(empty):
    outbox, tables = empty.init(), empty.tables
    for request_number in itertools.count(1):
        # The last migration and the first addition are to be applied again.
        outbox.sql(
            f"DELETE FROM {tables}migrations WHERE version > {3 if engine_of(outbox) == 'postgres' else 2}"
        )
        outbox.sql(f"DELETE FROM {tables}additions")
        outbox.sql(f"ALTER TABLE {tables}pipelines DROP sink, DROP previous_sink, DROP sink_changed_us")
        if not falls_silent_at(outbox, request_number):
            break
        outbox.init()
    assert request_number > 10
