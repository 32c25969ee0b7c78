"""Outbox tables that an application made itself, in each database's words."""

import json
import uuid
from datetime import UTC, datetime, timedelta

from harness.mysql import MysqlOutbox
from harness.sqlite import SqliteOutbox

TYPES = {
    "postgres": {
        "serial": "bigserial PRIMARY KEY",
        "uuid": "uuid",
        "json": "jsonb",
        "bytes": "bytea",
        "time": "timestamptz",
        "local_time": "timestamp",
        "now": "now()",
    },
    "mysql": {
        "serial": "bigint AUTO_INCREMENT PRIMARY KEY",
        "uuid": "char(36)",
        "json": "json",
        "bytes": "longblob",
        "time": "timestamp(6)",
        "local_time": "datetime(6)",
        "now": "CURRENT_TIMESTAMP(6)",
    },
    "sqlite": {
        "serial": "integer PRIMARY KEY AUTOINCREMENT",
        "uuid": "text",
        "json": "text",
        "bytes": "blob",
        "time": "text",
        "local_time": "datetime",
        "now": "CURRENT_TIMESTAMP",
    },
}

MINIMAL = (
    "id {serial}, aggregate_id text, topic text, payload {json},"
    " created_at {time} NOT NULL DEFAULT {now}, published_at {time} NULL"
)
TYPED = (
    "id {uuid} PRIMARY KEY, aggregate_type text, aggregate_id text, event_type text, payload {json},"
    " created_at {local_time} NOT NULL DEFAULT {now}, published_at {local_time} NULL"
)
DIAGNOSTICS = TYPED.replace("local_time", "time") + ", attempts integer NOT NULL DEFAULT 0, last_error text"


def engine_of(outbox):
    return {MysqlOutbox: "mysql", SqliteOutbox: "sqlite"}.get(type(outbox), "postgres")


def quote(outbox, identifier):
    mark = "`" if engine_of(outbox) == "mysql" else '"'
    return mark + identifier.replace(mark, mark * 2) + mark


class Table:
    """Creates the table, and makes it the one that the outbox's relays serve."""

    def __init__(self, outbox, columns, *arguments, name="outbox", options=""):
        self.outbox, self.engine = outbox, engine_of(outbox)
        self.name = quote(outbox, name)
        outbox.sql(f"CREATE TABLE {self.name} ({columns.format(**TYPES[self.engine])}) {options}")
        outbox.run_arguments = ("--table", name, *arguments)

    def insert_sql(self, columns):
        mark = "?" if self.engine == "sqlite" else "%s"
        names = ", ".join(quote(self.outbox, column) for column in columns)
        return f"INSERT INTO {self.name} ({names}) VALUES ({', '.join([mark] * len(columns))})"

    def insert(self, connection, *rows):
        """Writes dicts, with a statement each, in the connection's transaction."""
        for row in rows:
            connection.cursor().execute(self.insert_sql(row), list(row.values()))

    def add(self, *rows):
        connection = self.outbox.connect()
        self.insert(connection, *rows)
        connection.commit()
        connection.close()

    def values(self, columns, where="1 = 1"):
        rows = self.outbox.sql(f"SELECT {columns} FROM {self.name} WHERE {where} ORDER BY 1")
        return [row[0] if len(row) == 1 else row for row in rows]

    def unpublished(self):
        return self.values("id", "published_at IS NULL")


def conforming_table(outbox):
    """Gives the outbox a table of its own that can hold every Event."""
    table = Table(
        outbox,
        "seq {serial}, id text, topic text, aggregate_id text, event_type text, payload {bytes},"
        " content_type text, headers text, created_at {time} NOT NULL DEFAULT {now},"
        " published_at {time} NULL, attempts integer, last_error text",
    )
    columns = ("id", "topic", "aggregate_id", "event_type", "payload", "content_type", "headers")
    outbox.insert_sql = table.insert_sql(columns)
    return outbox


def minimal_row(topic="orders", key="a", n=0, **more):
    return {"topic": topic, "aggregate_id": key, "payload": json.dumps({"n": n})} | more


def typed_row(topic="orders", key="a", n=0, **more):
    names = {"aggregate_type": topic, "aggregate_id": key, "event_type": "created"}
    return {"id": str(uuid.uuid4()), **names, "payload": json.dumps({"n": n})} | more


def sent(outbox, *arguments, **options):
    """Runs the relay once, and returns its JSON lines."""
    lines = outbox.run_once("stdout:", *arguments, **options).stdout.splitlines()
    return [json.loads(line) for line in lines]


def refusal(outbox, *arguments):
    """The one line with which the relay refuses to start."""
    done = outbox.run_once("stdout:", *arguments, expect=2)
    [line] = done.stderr.splitlines()
    assert done.stdout == ""
    return line


def report(outbox, *arguments, to="stdout:"):
    """What `check` prints."""
    return outbox.command("check", "--to", to, *outbox.run_arguments, *arguments).stdout


def warnings(outbox, *arguments):
    lines = report(outbox, *arguments).splitlines()
    return [line for line in lines if " warn " in line and "SQLite 3" not in line]


def numbers(lines):
    return [line["payload"]["n"] for line in lines]


def utc(**offset):
    """The time so far from now, as a zoneless text."""
    return f"{datetime.now(UTC) + timedelta(**offset):%Y-%m-%d %H:%M:%S}"
