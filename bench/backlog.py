"""Backlogs in the managed table and in a plain one, and the time to drain them."""

import uuid

from bench.measure import KEY, PAYLOAD, Usage, measure
from harness.postgres import PostgresOutbox

PLAIN_TABLE = """
CREATE TABLE outbox (id bigserial PRIMARY KEY, aggregate_id text NOT NULL, topic text NOT NULL,
  payload jsonb NOT NULL, created_at timestamptz NOT NULL DEFAULT now(), published_at timestamptz);
CREATE INDEX ON outbox (id) WHERE published_at IS NULL
"""


def settle(outbox: PostgresOutbox) -> None:
    """Leaves no hint bits, vacuum or checkpoint for a contender to pay for."""
    outbox.server.sql("VACUUM ANALYZE", outbox.database)
    outbox.server.sql("CHECKPOINT")


def fill(outbox: PostgresOutbox, topic: str, count: int, key: str = KEY) -> None:
    outbox.sql("TRUNCATE outferry.events")
    outbox.sql(
        f"INSERT INTO outferry.events (topic, key, type, payload) SELECT '{topic}', {key}, 'order.created',"
        f" convert_to({PAYLOAD}, 'UTF8') FROM generate_series(1, {count}) AS n"
    )
    settle(outbox)


def fill_plain(outbox: PostgresOutbox, topic: str, count: int) -> None:
    outbox.sql("DROP TABLE IF EXISTS outbox;" + PLAIN_TABLE)
    outbox.sql(
        f"INSERT INTO outbox (aggregate_id, topic, payload) SELECT {KEY}, '{topic}', {PAYLOAD}::jsonb"
        f" FROM generate_series(1, {count}) AS n"
    )
    settle(outbox)


def drain(outbox: PostgresOutbox, to: str, count: int, *arguments: object) -> Usage:
    """Sends the whole managed table through a new pipeline, with default settings."""
    name = uuid.uuid4().hex
    command = ("run", "--once", "--db", outbox.url, "--to", to, "--pipeline", name, *arguments)
    usage = measure("outferry", *command, keep_output=False)
    if outbox.status(name)["published"] != count:
        raise RuntimeError(f"expected {count} events, but the status is {outbox.status(name)}")
    return usage


def wal_position(outbox: PostgresOutbox) -> int:
    return int(outbox.sql("SELECT pg_current_wal_insert_lsn() - '0/0'")[0][0])
