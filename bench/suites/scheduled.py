"""Live traffic beside ten million scheduled events, and a million that fall due at once, into Redis."""

import statistics
import time
from collections.abc import Callable

from bench.backlog import fill, settle
from bench.measure import KEY, PAYLOAD, Bench, measure
from harness.admin import ListeningRelay
from harness.brokers.redis import Redis
from harness.postgres import PostgresOutbox

LIVE_BATCH = 500
PROBE_PAUSE_SECONDS = 0.02
# Each contender ends long before this, unless the relay is stuck.
PATIENCE_SECONDS = 600


def run(bench: Bench) -> None:
    server = bench.postgres()
    redis = bench.enter_context(Redis("appendonly no"))
    plain, loaded = server.new_outbox().init(), server.new_outbox().init()
    fill_schedule(loaded, bench.size(10_000_000), "now() + interval '1 day' + n * interval '1 s'")

    beside_waiting(bench, plain, loaded, redis)
    server.drop(loaded)
    due_at_once(bench, plain, redis)


def beside_waiting(bench: Bench, plain: PostgresOutbox, loaded: PostgresOutbox, redis: Redis) -> None:
    live = bench.size(300_000)
    contenders: dict[str, Callable[[], float]] = {
        "live, with none scheduled": lambda: live_rate(plain, redis, live),
        "live, beside those waiting": lambda: live_rate(loaded, redis, live),
    }
    without, beside = bench.medians(contenders, "events/s").values()
    bench.report("live beside those waiting / with none", beside / without, at_least=0.95)

    lateness = lateness_seconds(loaded, redis, bench.size(20))
    bench.report("from due time to Redis, median, ms", 1000 * statistics.median(lateness))
    bench.report("from due time to Redis, worst, ms", 1000 * max(lateness), at_most=1000)

    commands = {
        "status": ("status",),
        "scheduled list": ("scheduled", "list"),
        "scheduled list --key": ("scheduled", "list", "--key", "key-7"),
    }
    for name, command in commands.items():
        bench.report(f"{name}, s", measure("outferry", *command, "--db", loaded.url).seconds)


def due_at_once(bench: Bench, plain: PostgresOutbox, redis: Redis) -> None:
    count = bench.size(1_000_000)
    waits: list[float] = []

    def backlog() -> float:
        fill(plain, "orders", count)
        return rate_with_probes(plain, redis, count, [])

    def flood() -> float:
        plain.sql("TRUNCATE outferry.events, outferry.scheduled")
        fill_schedule(plain, count, "now()")
        return rate_with_probes(plain, redis, count, waits)

    def flood_under_snapshot() -> float:
        """Nothing that is moved can be vacuumed, so each move passes over all that went before it."""
        with plain.connect() as report:
            report.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            plain.sql("TRUNCATE outferry.events, outferry.scheduled")
            fill_schedule(plain, count, "now()")
            return rate_with_probes(plain, redis, count, [])

    contenders = {
        "a backlog": backlog,
        "due at once": flood,
        "due at once, old snapshot": flood_under_snapshot,
    }
    drained, moved, hindered = bench.medians(contenders, "events/s").values()
    bench.report("due at once / a backlog", moved / drained, at_least=0.5)
    bench.report("the same under an old snapshot", hindered / drained)
    bench.report("a live event meanwhile, median, ms", 1000 * statistics.median(waits))
    bench.report("a live event meanwhile, worst, ms", 1000 * max(waits))


def fill_schedule(outbox: PostgresOutbox, count: int, due_at: str) -> None:
    # The ids rise, which spares the loading a random walk through their index.
    outbox.sql(
        "INSERT INTO outferry.scheduled (due_at, id, topic, key, type, payload)"
        f" SELECT {due_at}, lpad(n::text, 36, '0'), 'orders', {KEY}, 'order.expired',"
        f" convert_to({PAYLOAD}, 'UTF8') FROM generate_series(1, {count}) AS n"
    )
    settle(outbox)


def monitored_relay(outbox: PostgresOutbox, redis: Redis) -> ListeningRelay:
    """Samples its status as in production, which counts the scheduled events."""
    redis.client.flushall()
    return ListeningRelay("--db", outbox.url, "--to", redis.url())


def wait_for_length(redis: Redis, stream: str, length: int) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while redis.client.xlen(stream) < length:
        if time.monotonic() > deadline:
            raise RuntimeError(f"{stream} has {redis.client.xlen(stream)} of {length} events")
        time.sleep(0.002)


def live_rate(outbox: PostgresOutbox, redis: Redis, count: int) -> float:
    """One writer commits as fast as it can, and the time ends with the last delivery."""
    write = (
        f"INSERT INTO outferry.events (topic, key, payload) SELECT 'orders', {KEY},"
        f" convert_to({PAYLOAD}, 'UTF8') FROM generate_series(1, {LIVE_BATCH}) AS n"
    )
    batches = max(count // LIVE_BATCH, 1)
    outbox.sql("TRUNCATE outferry.events")
    outbox.server.sql("CHECKPOINT")
    with monitored_relay(outbox, redis) as relay, outbox.connect(autocommit=True) as writer:
        relay.wait_until_leading()
        started = time.perf_counter()
        for _ in range(batches):
            writer.execute(write)
        wait_for_length(redis, "orders", batches * LIVE_BATCH)
        seconds = time.perf_counter() - started
        relay.stop()
    return batches * LIVE_BATCH / seconds


def lateness_seconds(outbox: PostgresOutbox, redis: Redis, count: int) -> list[float]:
    """The events are far enough apart for each to find the relay idle. All clocks are this machine's."""
    with monitored_relay(outbox, redis) as relay:
        relay.wait_until_leading()
        due = outbox.sql(
            "INSERT INTO outferry.scheduled (due_at, topic) SELECT now() + n * interval '1.63 s', 'timers'"
            f" FROM generate_series(1, {count}) AS n RETURNING due_at"
        )
        wait_for_length(redis, "timers", count)
    arrivals = [int(entry.split(b"-")[0]) / 1000 for entry, _ in redis.client.xrange("timers")]
    return [arrived - due_at.timestamp() for arrived, (due_at,) in zip(arrivals, due, strict=True)]


def rate_with_probes(outbox: PostgresOutbox, redis: Redis, count: int, waits: list[float]) -> float:
    """From a relay's start to its last delivery. Adds to `waits` how long each live event took meanwhile."""
    started, probes = time.perf_counter(), 0
    with monitored_relay(outbox, redis) as relay, outbox.connect(autocommit=True) as writer:
        while redis.client.xlen("orders") < count:
            if time.perf_counter() - started > PATIENCE_SECONDS:
                raise RuntimeError(f"the relay is stuck:\n{relay.log()}")
            writer.execute("SELECT outferry.publish('live', 'k', '{}')")
            committed, probes = time.perf_counter(), probes + 1
            wait_for_length(redis, "live", probes)
            waits.append(time.perf_counter() - committed)
            time.sleep(PROBE_PAUSE_SECONDS)
        seconds = time.perf_counter() - started
        relay.stop()
    return count / seconds
