"""A writer that records its longest wait for a lock of outferry's."""

import contextlib
import json
import os
import sqlite3
import threading
from pathlib import Path

import psycopg
import pymysql

from chaos.application import OUTAGES
from harness.outbox import Event
from harness.table import engine_of

LIMIT_SECONDS = 0.5
PAUSE_SECONDS = 0.02
# Lock wait timeout, and NOWAIT.
MYSQL_LOCK_ERRORS = (1205, 3572)


class _PostgresWriter:
    def __init__(self, outbox, table):
        self.connection, self._outbox, self._table = outbox.connect(), outbox, table

    def try_to_write(self):
        try:
            self.connection.execute("SET LOCAL lock_timeout = '1ms'")
            self._outbox.insert(self.connection, [Event("probe")])
            self.connection.execute(f"SELECT count(*) FROM (SELECT FROM {self._table} FOR UPDATE) AS locked")
        except psycopg.errors.LockNotAvailable:
            return False
        return True

    def is_excused(self):
        """By maintenance, or by a commit that waits for a standby, as the application's own would."""
        excuses = "wait_event = 'SyncRep' OR state = 'active' AND starts_with(query, 'VACUUM')"
        return bool(self.connection.execute(f"SELECT FROM pg_stat_activity WHERE {excuses}").rowcount)


class _MysqlWriter:
    def __init__(self, outbox, table):
        self.connection, self._outbox, self._table = outbox.connect(), outbox, table
        self._cursor = self.connection.cursor()
        least = 0 if outbox.server.is_mariadb else 1
        self._cursor.execute(f"SET innodb_lock_wait_timeout = {least}, lock_wait_timeout = {least}")
        self._cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")

    def try_to_write(self):
        try:
            # A join looks up the committed rows one by one. A scan would meet those of the other writers.
            self._cursor.execute(f"SELECT seq FROM {self._table}")
            seqs = json.dumps([seq for (seq,) in self._cursor.fetchall()])
            self._cursor.execute(
                "SELECT max(t.topic) FROM JSON_TABLE(%s, '$[*]' COLUMNS (seq BIGINT PATH '$')) chosen"
                f" STRAIGHT_JOIN {self._table} t FORCE INDEX (PRIMARY) ON t.seq = chosen.seq"
                f" FOR UPDATE {'' if self._outbox.server.is_mariadb else 'OF t'} NOWAIT",
                (seqs,),
            )
            self._outbox.insert(self.connection, [Event("probe")])
        except pymysql.OperationalError as error:
            if error.args[0] not in MYSQL_LOCK_ERRORS:
                raise
            return False
        return True

    def is_excused(self):
        """By maintenance."""
        return (
            self._cursor.execute("SELECT 1 FROM information_schema.processlist WHERE info LIKE 'OPTIMIZE%'")
            > 0
        )


class _SqliteWriter:
    def __init__(self, outbox, _table):
        self.connection, self._path = sqlite3.connect(outbox.path, timeout=0), outbox.path

    def try_to_write(self):
        try:
            self.connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return False
        return True

    def is_excused(self):
        """Unless a running outferry has the write lock, which is byte 120 of this file."""
        inode = os.stat(f"{self._path}-shm").st_ino
        for lock in Path("/proc/locks").read_text().splitlines():
            *_, mode, pid, file, first, _ = lock.split()
            if mode == "WRITE" and file.endswith(f":{inode}") and first == "120":
                with contextlib.suppress(OSError):
                    return int(pid) == os.getpid() or "State:\tT" in Path(f"/proc/{pid}/status").read_text()
        return True


class WaitRecorder:
    """Until its `with` ends, keeps inserting an event, locking the table's rows, and rolling back.

    It tries for its locks without waiting, and counts a pause for each try in a row that fails. So a slow
    machine or a frozen database, which only make the tries fewer, never lengthen a wait.
    """

    def __init__(self, outbox, table):
        writers = {"postgres": _PostgresWriter, "mysql": _MysqlWriter, "sqlite": _SqliteWriter}
        self._connect = lambda: writers[engine_of(outbox)](outbox, table)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._error = None
        self.writes = 0
        self.longest_seconds = 0

    def _run(self):
        try:
            while not self._stop.wait(0.1):
                with contextlib.suppress(*OUTAGES):
                    writer = self._connect()
                    with contextlib.closing(writer.connection):
                        self._keep_writing(writer)
        except Exception as error:
            self._error = error

    def _keep_writing(self, writer):
        failures = 0
        while not self._stop.wait(PAUSE_SECONDS if failures else 5 * PAUSE_SECONDS):
            has_written = writer.try_to_write()
            writer.connection.rollback()
            self.writes += has_written
            failures = 0 if has_written or writer.is_excused() else failures + 1
            writer.connection.rollback()
            self.longest_seconds = max(self.longest_seconds, failures * PAUSE_SECONDS)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join(60)
        assert not self._error, f"the writer that records its waits failed: {self._error!r}"
