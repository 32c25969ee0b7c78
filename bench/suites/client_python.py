"""What the Python client's `publish` costs beside the SQL call that it wraps, with psycopg and SQLAlchemy."""

import importlib
import sys
import time
from collections.abc import Callable

import sqlalchemy
from sqlalchemy.orm import Session

from bench.measure import Bench
from harness.process import ROOT

PAYLOAD = '{"note": "' + "x" * 256 + '"}'
# The contenders take turns this often, so that a slow spell of the machine falls on both.
TURN = 100

Write = Callable[[str], object]


def _compare(bench: Bench, library: str, raw: Write, client: Write) -> int:
    """Returns how many events it wrote. They share a transaction, so that commits do not hide the call."""
    turns = bench.size(30) * bench.repeats
    seconds = {raw: 0.0, client: 0.0}
    for _ in range(turns):
        for write in seconds:
            started = time.perf_counter()
            for number in range(TURN):
                write(f"key-{number}")
            seconds[write] += time.perf_counter() - started
    bench.report(f"raw SQL with {library}, events/s", turns * TURN / seconds[raw])
    bench.report(f"Python client / raw SQL with {library}", seconds[raw] / seconds[client], at_least=0.9)
    return 2 * turns * TURN


def run(bench: Bench) -> None:
    sys.path.insert(0, str(ROOT / "clients/python/src"))
    outferry = importlib.import_module("outferry")
    outbox = bench.postgres().new_outbox().init()

    def through(transaction: object) -> Write:
        return lambda key: outferry.publish(transaction, outferry.Event("orders", key, PAYLOAD, type="made"))

    with outbox.connect() as connection, connection.transaction():

        def with_psycopg(key: str) -> object:
            sql = "SELECT outferry.publish(%s, %s, %s::text, type => %s)"
            return connection.execute(sql, ["orders", key, PAYLOAD, "made"]).fetchone()

        written = _compare(bench, "psycopg", with_psycopg, through(connection))

    engine = sqlalchemy.create_engine(outbox.url.replace("postgres:", "postgresql+psycopg:"))
    call = sqlalchemy.text("SELECT outferry.publish(:topic, :key, CAST(:payload AS text), type => :type)")
    with Session(engine) as session, session.begin():

        def with_session(key: str) -> object:
            return session.scalar(call, {"topic": "orders", "key": key, "payload": PAYLOAD, "type": "made"})

        written += _compare(bench, "SQLAlchemy", with_session, through(session))
    engine.dispose()
    if outbox.sql("SELECT count(DISTINCT id) FROM outferry.events") != [(written,)]:
        raise RuntimeError(f"the outbox does not hold the {written} events that were written")
