"""Writers that race, and that record each event in the transaction that writes it."""

import contextlib
import json
import random
import sqlite3
import threading
import uuid

import psycopg
import pymysql

from chaos.audit import Committed, digest
from chaos.timers import Timers
from harness.outbox import Event
from harness.sqlite import SqliteOutbox

WRITERS = 5
TRANSACTIONS_PER_ROUND = 250
AGGREGATES = [f"account-{n}" for n in range(24)]
# Some relays are given a limit below this, so that events are parked and their keys held.
LARGE_EVENT_BYTES = 20_000
OUTAGES = (psycopg.OperationalError, pymysql.OperationalError, sqlite3.OperationalError)


class Application:
    """Writes until its `with` ends. A commit that a crash left in doubt is settled by the record."""

    def __init__(self, outbox, topic, seed, schedules=False, has_hot_key=False):
        self._outbox, self._topic = outbox, topic
        self._has_hot_key = has_hot_key
        self._is_sqlite = isinstance(outbox, SqliteOutbox)
        self._stop = threading.Event()
        self._errors = []
        self._threads = [
            threading.Thread(target=self._write, args=(random.Random(f"{seed}/{n}"),), daemon=True)
            for n in range(WRITERS)
        ]
        self.large_ids = set()
        self.begin_round()
        outbox.sql("CREATE TABLE accounts (name varchar(40) PRIMARY KEY, version integer)")
        outbox.sql("INSERT INTO accounts VALUES " + ", ".join(f"('{name}', 0)" for name in AGGREGATES))
        outbox.sql("CREATE TABLE record (digest char(64), id char(36), name varchar(40), version integer)")
        self.timers = Timers(outbox, topic) if schedules else None

    def begin_round(self, transactions=TRANSACTIONS_PER_ROUND):
        """Writing is rationed, or a slow restart would leave more on one key than a slow broker can take."""
        self._transactions_left = transactions

    def committed(self):
        """The events that must arrive."""
        rows = self._outbox.sql("SELECT digest, id, name, version FROM record")
        cancelled = self.timers.cancelled() if self.timers else set()
        return [event for row in rows if (event := Committed(*row)).id not in cancelled]

    def _write(self, chance):
        while not self._stop.wait(0.1):
            try:
                with contextlib.suppress(*OUTAGES), contextlib.closing(self._outbox.connect()) as connection:
                    while not self._stop.wait(chance.uniform(0, 0.1)):
                        if self._transactions_left > 0:
                            self._transactions_left -= 1
                            self._transact(connection, chance)
            except Exception as error:
                self._errors.append(error)

    def _transact(self, connection, chance):
        cursor = connection.cursor()

        def execute(statement, *parameters):
            cursor.execute(statement.replace("%s", "?") if self._is_sqlite else statement, parameters)

        # An early write takes a transaction id out of the order in which the aggregate is locked.
        if chance.random() < 0.3:
            self._add(connection, execute, chance, None, 0)
            self._linger(chance)
        name = chance.choice(AGGREGATES[: chance.choice([2, len(AGGREGATES)])])
        count = chance.randint(1, 3) if chance.random() < 0.99 else 40
        if self._has_hot_key and chance.random() < 0.05:
            name, count = AGGREGATES[0], chance.randint(20, 100)
        execute("UPDATE accounts SET version = version + %s WHERE name = %s", count, name)
        execute("SELECT version FROM accounts WHERE name = %s", name)
        [(last,)] = cursor.fetchall()
        for version in range(last - count + 1, last + 1):
            self._add(connection, execute, chance, name, version)
        if chance.random() < 0.1:
            execute("SAVEPOINT part")
            self._add(connection, execute, chance, None, 0)
            execute(chance.choice(["ROLLBACK TO SAVEPOINT part", "RELEASE SAVEPOINT part"]))
        if self.timers and chance.random() < 0.4:
            self.timers.act(connection, execute, chance)
        self._linger(chance)
        if chance.random() < 0.1:
            connection.rollback()
        else:
            connection.commit()

    def _add(self, connection, execute, chance, key, version):
        size = LARGE_EVENT_BYTES if chance.random() < 0.004 else chance.randrange(200)
        # In the form that a jsonb column gives back.
        payload = json.dumps({"pad": "x" * size, "token": uuid.uuid4().hex}).encode()
        event = Event(self._topic, key, payload)
        if size == LARGE_EVENT_BYTES:
            self.large_ids.add(event.id)
        self._outbox.insert(connection, [event])
        execute("INSERT INTO record VALUES (%s, %s, %s, %s)", digest(payload), event.id, key, version)

    def _linger(self, chance):
        """Makes transactions commit in another order than they began, where they can overlap."""
        if not self._is_sqlite:
            self._stop.wait(chance.choices([0, 0.02, 1.5], [300, 100, 1])[0])

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join(60)
            assert not thread.is_alive(), "a writer is blocked"
        assert not self._errors, f"a writer failed: {self._errors[0]!r}"
