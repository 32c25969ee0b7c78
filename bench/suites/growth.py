"""Costs that must grow no faster than the job: retried dead events, open transactions, and ten times as many
topics, headers, shards, pipelines, partitions and archive files."""

import contextlib
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench.backlog import drain, fill, settle
from bench.measure import Bench, TunedKafka, measure
from harness.brokers.redis import Redis
from harness.mysql import Mysql, MysqlOutbox
from harness.outbox import Event
from harness.postgres import Postgres, PostgresOutbox
from harness.process import wait_until
from harness.relay import outferry
from harness.tenants import write_config


def latencies(outbox: PostgresOutbox | MysqlOutbox, redis: Redis) -> list[float]:
    """Milliseconds from each of 40 commits to the time in its entry's id."""
    topic, committed = redis.new_topic(), []
    with contextlib.closing(outbox.connect()) as connection:
        for n in range(40):
            outbox.insert(connection, [Event(topic, f"key-{n}")])
            connection.commit()
            committed.append(1000 * time.time())
            wait_until(lambda: redis.count(topic) == len(committed), "the event", interval=0.1)
    entries = redis.client.xrange(topic)
    return [int(entry.split(b"-")[0]) - at for (entry, _), at in zip(entries, committed, strict=True)]


def report_latency(bench: Bench, name: str, values: list[float]) -> None:
    bench.report(f"{name}: median ms", statistics.median(values), at_most=200)
    bench.report(f"{name}: worst ms", max(values))


def retried_dead_events(bench: Bench, server: Postgres, redis: Redis) -> None:
    count, fresh = bench.size(90_000), server.new_outbox().init()
    fill(fresh, "orders", count, key="n::text")

    def retried() -> float:
        outbox = server.new_outbox().init()
        fill(outbox, "orders", count, key="n::text")
        # The template makes an event with no type dead.
        outbox.sql("UPDATE outferry.events SET type = NULL")
        outbox.run_once(redis.url(), "--topic-template", "{type}", expect=3)
        outbox.command("dead", "retry", "--all")
        return count / measure("outferry", "run", "--once", "--db", outbox.url, "--to", redis.url()).seconds

    contenders = {"fresh": lambda: count / drain(fresh, redis.url(), count).seconds, "retried": retried}
    rates = bench.medians(contenders, "events/s")
    bench.report("retried dead events / fresh", rates["retried"] / rates["fresh"], at_least=0.25)


def open_transactions(bench: Bench, redis: Redis) -> None:
    count = bench.size(4000)
    with Postgres(max_prepared_transactions=count) as server:
        outbox = server.new_outbox().init()
        with outbox.relay(redis.url()) as relay, outbox.connect(autocommit=True) as connection:
            relay.wait_until_leading()
            # A prepared transaction stays open with no connection.
            for n in range(count):
                connection.execute(
                    f"BEGIN; INSERT INTO outferry.events (topic) VALUES ('t'); PREPARE TRANSACTION '{n}'"
                )
            report_latency(bench, f"beside {count:,} open transactions", latencies(outbox, redis))


def open_bulk(bench: Bench, redis: Redis) -> None:
    count = bench.size(500_000)
    with Mysql(innodb_buffer_pool_size="512M") as server:
        outbox = server.new_outbox().init()
        with outbox.relay(redis.url()) as relay, contextlib.closing(outbox.connect()) as bulk:
            relay.wait_until_leading()
            bulk.cursor().execute(
                "INSERT INTO outferry_events (topic, `key`, payload)"
                f" SELECT 't', CONCAT('key-', seq % 1000), REPEAT('x', 268) FROM seq_1_to_{count}"
            )
            report_latency(bench, f"beside {count:,} uncommitted events", latencies(outbox, redis))
            server.kill()


def ten_times(bench: Bench, name: str, usual: int, cost: Callable[[int], float], grows: bool) -> None:
    """`grows`: whether the job itself is ten times as large."""
    costs = bench.medians({f"{n} {name}": lambda n=n: cost(n) for n in (usual, 10 * usual)}, "s")  # type: ignore[misc]
    bench.report(
        f"ten times the {name}",
        costs[f"{10 * usual} {name}"] / costs[f"{usual} {name}"],
        at_most=10 if grows else 2,
    )


def multiples(bench: Bench, server: Postgres, redis: Redis) -> None:
    count, outbox = bench.size(100_000), server.new_outbox().init()
    folder = Path(bench.enter_context(tempfile.TemporaryDirectory()))

    def seconds(to: str, *arguments: object, change: str = "") -> float:
        redis.client.flushall()
        fill(outbox, "orders", count)
        if change:
            outbox.sql(f"UPDATE outferry.events SET {change}")
            settle(outbox)
        return drain(outbox, to, count, *arguments).seconds

    def headers(n: int) -> float:
        return seconds(redis.url(), change=f"headers = '{json.dumps({f'h{i}': 'v' for i in range(n)})}'")

    def pipelines(n: int) -> float:
        own = server.new_outbox().init()
        fill(own, "orders", count // 10)
        blocks = ({"name": f"p{i}", "db": own.url, "to": "file:/dev/null"} for i in range(n))
        return measure("outferry", "run", "--once", "--config", write_config(folder / "c", *blocks)).seconds

    def archive_files(n: int) -> float:
        own, archive = server.new_outbox().init(), Path(tempfile.mkdtemp(dir=folder))
        for _ in range(n):
            own.publish([Event("orders") for _ in range(10)])
            own.run_once("stdout:")
            own.command("prune", "--older-than", "0s", "--archive", archive)
        started = time.perf_counter()
        sent = outferry(
            "replay", "--db", own.url, "--from", archive, "--since", "1d", "--to", "stdout:"
        ).stdout
        assert len(sent.splitlines()) == 10 * n
        return time.perf_counter() - started

    ten_times(bench, "topics", 100, lambda n: seconds(redis.url(), change=f"topic = 't' || seq % {n}"), False)
    ten_times(bench, "headers", 5, headers, True)
    ten_times(bench, "shards", 3, lambda n: seconds(redis.url(), "--shards", n), True)
    ten_times(bench, "pipelines", 5, pipelines, True)
    ten_times(bench, "archive files", 10, archive_files, True)
    with TunedKafka() as kafka:
        ten_times(
            bench,
            "partitions",
            12,
            lambda n: seconds(kafka.url(), "--topic-template", kafka.new_topic(n)),
            False,
        )


def run(bench: Bench) -> None:
    server, redis = bench.postgres(max_connections=300), bench.enter_context(Redis("appendonly no"))
    retried_dead_events(bench, server, redis)
    open_transactions(bench, redis)
    open_bulk(bench, redis)
    multiples(bench, server, redis)
