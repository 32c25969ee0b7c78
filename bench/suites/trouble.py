"""How fast good keys reach a webhook that refuses, or never answers, a share of the others."""

import time
import uuid
from functools import partial

from bench.backlog import fill
from bench.measure import Bench
from harness.brokers.webhook import CountingEndpoint
from harness.postgres import PostgresOutbox

# The receiver's path, and one key in how many it turns away.
TROUBLES = {
    "5% of keys answered 503": ("refuse", 20),
    "a third of keys answered 503": ("refuse", 3),
    "1% of requests hanging": ("hang", 100),
}


def run(bench: Bench) -> None:
    outbox = bench.postgres().new_outbox().init()
    count = bench.size(50_000)
    # A key for each event, so that every sick event costs a request and a parked lane.
    fill(outbox, "orders", count, key="n::text")
    contenders = {"healthy": partial(seconds_for, outbox, f"refuse/{count + 1}", count)}
    for name, (trouble, odds) in TROUBLES.items():
        contenders[name] = partial(seconds_for, outbox, f"{trouble}/{odds}", count - count // odds)
    healthy, *troubled = bench.medians(contenders, "s for the good keys").values()
    for name, seconds in zip(TROUBLES, troubled, strict=True):
        bench.report(f"{name} / healthy", healthy / seconds, at_least=0.5)


def seconds_for(outbox: PostgresOutbox, path: str, good: int) -> float:
    with CountingEndpoint() as endpoint:
        started = time.perf_counter()
        with outbox.relay(endpoint.url() + path, "--pipeline", uuid.uuid4().hex) as relay:
            relay.wait_for(lambda: endpoint.count("orders") >= good, "the good keys", timeout=120)
            seconds = time.perf_counter() - started
    outbox.sql("TRUNCATE outferry.parked")
    return seconds
