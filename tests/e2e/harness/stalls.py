"""Stalls outferry before each of its requests to the database, while the application writes."""

import contextlib
import threading

import psycopg
import pymysql

from harness.mysql import MysqlOutbox
from harness.outbox import Event
from harness.proxy import Proxy


def impatient_connection(outbox):
    """Fails a write that waits for a lock. The limit is generous, since a stalled relay never lets go."""
    connection = outbox.connect()
    if isinstance(outbox, MysqlOutbox):
        connection.cursor().execute("SET innodb_lock_wait_timeout = 3, lock_wait_timeout = 3")
    else:
        connection.execute("SET lock_timeout = '3s'")
    connection.commit()
    return connection


class Stalls(Proxy):
    """Holds back each request until a writer has inserted an event, run `statements` and rolled back.

    Whatever lock outferry keeps between two requests makes that writer fail, and the `with` too.
    """

    def __init__(self, outbox, *statements, port=None):
        super().__init__(port or outbox.server.port)
        self.count = 0
        self._outbox, self._statements = outbox.through(self.port), statements
        self._writer = impatient_connection(outbox)
        self._turn = threading.Lock()
        self._failure = None
        self.on_request = self._write

    def _write(self, _link, request):
        with self._turn:
            if self._failure or not self._writer:
                return
            self.count += 1
            try:
                self._outbox.insert(self._writer, [Event("probe")])
                for statement in self._statements:
                    self._writer.cursor().execute(statement)
            except (psycopg.Error, pymysql.Error) as error:
                self._failure = f"{error}, while outferry was stalled before {request[:300]}"
            self._writer.rollback()

    def __exit__(self, *_):
        super().__exit__()
        with self._turn, contextlib.closing(self._writer):
            self._writer = None
        assert not self._failure, self._failure
