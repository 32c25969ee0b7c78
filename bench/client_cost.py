"""Compares a client's `publish` with the SQL call that it wraps, for clients that run as programs."""

import statistics

from bench.measure import Bench
from harness.postgres import PostgresOutbox
from harness.snippets import run


def compare(bench: Bench, outbox: PostgresOutbox, name: str, *command: object) -> None:
    """The command takes a count, writes that many events each way in turns, and prints both times."""
    count = bench.size(20_000)

    def rates() -> list[float]:
        outbox.sql("TRUNCATE outferry.events")
        seconds = run(*command, count).split()
        if outbox.sql("SELECT count(DISTINCT id) FROM outferry.events") != [(2 * count,)]:
            raise RuntimeError(f"{name} did not write {count} events each way")
        return [count / float(each) for each in seconds]

    samples = [rates() for _ in range(bench.repeats)]
    bench.report(f"raw SQL, {name}, events/s", statistics.median(raw for raw, _ in samples))
    ratio = statistics.median(client / raw for raw, client in samples)
    bench.report(f"client / raw SQL, {name}", ratio, at_least=0.9)
