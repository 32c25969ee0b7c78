"""A backlog in a user's own table into Redis, against the textbook relay tuned by hand."""

import contextlib
from collections.abc import Callable, Iterator

from bench.backlog import PLAIN_TABLE, fill_plain, settle
from bench.measure import KEY, PAYLOAD, Bench, measure, peer_seconds
from harness.brokers.redis import Redis
from harness.mysql import Mysql, MysqlOutbox
from harness.postgres import PostgresOutbox

TUNED_BATCH = 2000

MYSQL_TABLE = """
CREATE TABLE outbox (id bigint AUTO_INCREMENT PRIMARY KEY, aggregate_id varchar(255) NOT NULL,
  topic varchar(255) NOT NULL, payload json NOT NULL, created_at timestamp(6) NOT NULL DEFAULT NOW(6),
  published_at timestamp(6) NULL, INDEX (published_at, id))
"""


def run(bench: Bench) -> None:
    count = bench.size(300_000)
    redis = bench.enter_context(Redis("appendonly no"))

    def rate(outbox: PostgresOutbox | MysqlOutbox, drain: Callable[[], float], not_due: int = 0) -> float:
        seconds = drain()
        [(left,)] = outbox.sql("SELECT count(*) FROM outbox WHERE published_at IS NULL")
        if (left, redis.count("orders")) != (not_due, count):
            raise RuntimeError(f"{left} rows are left, and {redis.count('orders')} of {count} arrived")
        redis.client.flushall()
        return count / seconds

    def relay(url: str, *arguments: str) -> float:
        return measure(
            "outferry", "run", "--once", "--db", url, "--table", "outbox", "--to", redis.url(), *arguments
        ).seconds

    postgres = bench.postgres().new_outbox().init()

    def on_postgres(drain: Callable[[], float], holds_snapshot: bool = False) -> float:
        fill_plain(postgres, "orders", count)
        with old_snapshot(postgres) if holds_snapshot else contextlib.nullcontext():
            return rate(postgres, drain)

    def textbook() -> float:
        return peer_seconds("textbook", postgres.url, redis.port, TUNED_BATCH, "pipeline")

    rates = bench.medians(
        {
            "outferry": lambda: on_postgres(lambda: relay(postgres.url)),
            "tuned textbook": lambda: on_postgres(textbook),
            "outferry, old snapshot": lambda: on_postgres(lambda: relay(postgres.url), holds_snapshot=True),
            "tuned textbook, old snapshot": lambda: on_postgres(textbook, holds_snapshot=True),
        },
        "events/s",
    )
    bench.report("--table / tuned textbook", rates["outferry"] / rates["tuned textbook"], at_least=1)
    bench.report("old snapshot / none", rates["outferry, old snapshot"] / rates["outferry"], at_least=0.5)

    not_due = bench.size(1_000_000)

    def behind_later_rows(drain: Callable[[], float], *indexes: str) -> float:
        fill_with_due_times(postgres, not_due, count, indexes)
        return rate(postgres, drain, not_due)

    rates = bench.medians(
        {
            "outferry, rows not due": lambda: behind_later_rows(
                lambda: relay(postgres.url, "--column", "due_at=due_at"), "id", "due_at"
            ),
            "tuned textbook, rows not due": lambda: behind_later_rows(
                lambda: peer_seconds("textbook", postgres.url, redis.port, TUNED_BATCH, "pipeline", "due"),
                "due_at, id",
            ),
        },
        "events/s",
    )
    ratio = rates["outferry, rows not due"] / rates["tuned textbook, rows not due"]
    bench.report("--table / tuned textbook, a million rows not due", ratio, at_least=1)

    durable = {
        "innodb_flush_log_at_trx_commit": 1,
        "innodb_buffer_pool_size": "1G",
        "innodb_log_file_size": "1G",
    }
    mysql = bench.enter_context(Mysql(**durable)).new_outbox().init()

    def on_mysql(drain: Callable[[], float]) -> float:
        fill_mysql(mysql, count)
        return rate(mysql, drain)

    def mysql_textbook() -> float:
        return peer_seconds("textbook_mysql", mysql.server.port, mysql.database, redis.port, TUNED_BATCH)

    rates = bench.medians(
        {
            "outferry on MariaDB": lambda: on_mysql(lambda: relay(mysql.url)),
            "tuned textbook on MariaDB": lambda: on_mysql(mysql_textbook),
        },
        "events/s",
    )
    ratio = rates["outferry on MariaDB"] / rates["tuned textbook on MariaDB"]
    bench.report("--table / tuned textbook, MariaDB", ratio, at_least=1)


@contextlib.contextmanager
def old_snapshot(outbox: PostgresOutbox) -> Iterator[None]:
    with outbox.connect() as connection:
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        yield


def fill_with_due_times(outbox: PostgresOutbox, not_due: int, due: int, indexes: tuple[str, ...]) -> None:
    """The rows that are not due come first, where they are most in the way."""
    outbox.sql("DROP TABLE IF EXISTS outbox;" + PLAIN_TABLE.split(";")[0])
    outbox.sql("ALTER TABLE outbox ADD due_at timestamptz NOT NULL")
    outbox.sql(
        f"INSERT INTO outbox (aggregate_id, topic, payload, due_at) SELECT {KEY}, 'orders', {PAYLOAD}::jsonb,"
        f" now() + CASE WHEN n <= {not_due} THEN 1 ELSE -1 END * interval '1 day' + n * interval '1 ms'"
        f" FROM generate_series(1, {not_due + due}) AS n"
    )
    for columns in indexes:
        outbox.sql(f"CREATE INDEX ON outbox ({columns}) WHERE published_at IS NULL")
    settle(outbox)


def fill_mysql(outbox: MysqlOutbox, count: int) -> None:
    outbox.sql("DROP TABLE IF EXISTS outbox")
    outbox.sql(MYSQL_TABLE)
    outbox.sql(
        "INSERT INTO outbox (aggregate_id, topic, payload) SELECT CONCAT('key-', seq % 10000), 'orders',"
        """ CONCAT(RPAD(CONCAT('{"n": ', seq % 10000, ', "note": "'), 266, 'x'), '"}')"""
        f" FROM seq_1_to_{count}"
    )
    outbox.sql("ANALYZE TABLE outbox")
