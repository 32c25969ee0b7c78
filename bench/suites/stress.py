"""The conditions that slow other relays down or exhaust their memory, and the time to take over."""

import functools
import signal
import statistics
import time
import uuid

from bench.backlog import drain, settle
from bench.measure import KEY, PAYLOAD, Bench, measure
from harness.brokers.redis import Redis
from harness.postgres import Postgres, PostgresOutbox

# Counts a stream's entries, and fails unless each key's ids rise. It runs in Redis, where it is quick.
AUDIT = """
local latest, count, from = {}, 0, '-'
repeat
  local page = redis.call('XRANGE', KEYS[1], from, '+', 'COUNT', 10000)
  for _, entry in ipairs(page) do
    local fields = {}
    for i = 1, #entry[2], 2 do fields[entry[2][i]] = entry[2][i + 1] end
    if tonumber(fields.id) <= (latest[fields.key] or 0) then error('out of order: ' .. fields.id) end
    latest[fields.key], count, from = tonumber(fields.id), count + 1, '(' .. entry[1]
  end
until #page == 0
return count
"""


def run(bench: Bench) -> None:
    server = bench.postgres(shared_buffers="2GB")
    hot_keys(bench, server)
    conditions(bench, server)
    large_payloads(bench, server.new_outbox().init())
    takeover(bench, server.new_outbox().init())


def append(outbox: PostgresOutbox, count: int, key: str = KEY) -> None:
    """Ids count up, and are as long as a UUID."""
    outbox.sql(
        "INSERT INTO outferry.events (id, topic, key, type, payload)"
        f" SELECT lpad(n::text, 36, '0'), 'orders', {key}, 'order.created', convert_to({PAYLOAD}, 'UTF8')"
        f" FROM generate_series(1, {count}) AS n"
    )


def hot_keys(bench: Bench, server: Postgres) -> None:
    with Redis("appendonly no") as redis:

        def rate(outbox: PostgresOutbox, count: int, ordering: str) -> float:
            seconds = drain(outbox, redis.url(), count, "--ordering", ordering).seconds
            if (arrived := redis.client.eval(AUDIT, 1, "orders")) != count:
                raise RuntimeError(f"Redis has {arrived} of {count} events")
            redis.client.flushall()
            return count / seconds

        def case(keys: int, count: int, ordering: str) -> functools.partial[float]:
            outbox = server.new_outbox().init()
            append(outbox, bench.size(count), f"('key-' || n % {keys})")
            settle(outbox)
            return functools.partial(rate, outbox, bench.size(count), ordering)

        contenders = {
            "10,000 keys, strict": case(10_000, 150_000, "strict"),
            "1 key, pipelined": case(1, 150_000, "pipelined"),
            "100 keys, strict": case(100, 100_000, "strict"),
            "1 key, strict": case(1, 100_000, "strict"),
        }
        many, hot, hundred, one = bench.medians(contenders, "events/s into Redis").values()
    bench.report("1 key, pipelined / 10,000 keys", hot / many, at_least=0.7)
    bench.report("100 keys, strict / 10,000 keys", hundred / many)
    bench.report("1 key, strict / 10,000 keys", one / many)


class Backlog:
    """A pipeline for each repeat. They start now, so each gets only what is written from here on."""

    def __init__(self, outbox: PostgresOutbox, repeats: int) -> None:
        self.outbox = outbox
        self.waiting = [uuid.uuid4().hex for _ in range(repeats)]
        self.count = self.parked = 0
        self.peaks: list[float] = []
        for pipeline in self.waiting:
            outbox.run_once("stdout:", "--pipeline", pipeline, "--start", "now")

    def park(self, count: int) -> "Backlog":
        """Ten events of each key: a dead one, since it has no topic, and nine held behind it."""
        self.outbox.sql(
            "INSERT INTO outferry.events (topic, key, payload)"
            " SELECT CASE n % 10 WHEN 0 THEN '' ELSE 'orders' END, 'stuck-' || n / 10,"
            f" convert_to({PAYLOAD}, 'UTF8') FROM generate_series(0, {count - 1}) AS n"
        )
        self.parked = count
        for pipeline in self.waiting:
            self.outbox.run_once("stdout:", "--pipeline", pipeline, expect=3)
        return self

    def write(self, count: int) -> "Backlog":
        append(self.outbox, count)
        self.count += count
        settle(self.outbox)
        return self

    def rate(self) -> float:
        pipeline = self.waiting.pop()
        command = ("run", "--once", "--db", self.outbox.url, "--to", "stdout:", "--pipeline", pipeline)
        usage, idle = (
            measure("outferry", *command, keep_output=False, status=3 if self.parked else 0) for _ in range(2)
        )
        status = self.outbox.status(pipeline)
        if (status["published"], status["dead"] + status["held"]) != (self.count, self.parked):
            raise RuntimeError(f"expected {self.count} sent and {self.parked} parked, but found {status}")
        self.peaks.append(usage.peak_megabytes)
        # Starting and stopping would flatter the longer backlog. The cap is for runs too small to tell.
        return self.count / (usage.seconds - min(idle.seconds, usage.seconds / 2))


def conditions(bench: Bench, server: Postgres) -> None:
    """Into a discarded stdout, where no broker hides a slower read."""
    count, parked = bench.size(150_000), bench.size(10_000)

    def new(outbox: PostgresOutbox | None = None) -> Backlog:
        return Backlog(outbox or server.new_outbox().init(), bench.repeats)

    long = new().write(9 * count)
    late = new(long.outbox).write(count)
    long.count += count
    cases = {
        "normal": new().write(count),
        "10 times the backlog": long,
        "10 times the table": late,
        "parked events": new().park(parked).write(count),
        "10 times the parked events": new().park(10 * parked).write(count),
    }
    held_back = server.new_outbox().init()
    with held_back.connect() as old:
        # Older than every event and every ledger write, so the server can clean up after none of them.
        old.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        cases["old snapshot open"] = new(held_back).write(count)
        rates = bench.medians({name: case.rate for name, case in cases.items()}, "events/s")
        if old.execute("SELECT count(*) FROM outferry.events").fetchone() != (0,):
            raise RuntimeError("the snapshot was not older than the events")

    bench.report("old snapshot open / normal", rates["old snapshot open"] / rates["normal"], at_least=0.9)
    peaks = {name: statistics.median(case.peaks) for name, case in cases.items()}
    for what, base in {"backlog": "normal", "table": "normal", "parked events": "parked events"}.items():
        name = f"10 times the {what}"
        bench.report(f"{name}: rate ratio", rates[name] / rates[base], at_least=0.8)
        bench.report(f"{name}: memory ratio", peaks[name] / peaks[base], at_most=1.2)
        bench.report(f"{name}: peak MB", peaks[name])


def large_payloads(bench: Bench, outbox: PostgresOutbox) -> None:
    """Every event is parked behind a dead one, and then sent from the parked table after a restart."""
    count = bench.size(1000)
    outbox.sql("INSERT INTO outferry.events (topic, key) SELECT '', n FROM generate_series(0, 9) AS n")
    outbox.sql(
        "INSERT INTO outferry.events (topic, key, payload)"
        f" SELECT 'large', n % 10, repeat('1', 1000000)::bytea FROM generate_series(1, {count}) AS n"
    )
    command = ("run", "--once", "--db", outbox.url, "--to", "stdout:")
    parking = measure("outferry", *command, keep_output=False, status=3)
    outbox.command("dead", "discard", "--all")
    retrying = measure("outferry", *command, keep_output=False)
    direct = drain(outbox, "stdout:", count, "--topics", "large")
    for name, usage in {"parking": parking, "sending parked": retrying, "sending": direct}.items():
        bench.report(f"peak MB, {name} {count} events of 1 MB", usage.peak_megabytes, at_most=128)


def takeover(bench: Bench, outbox: PostgresOutbox) -> None:
    lease = 2

    def seconds_after(fault: str) -> float:
        with outbox.relay("stdout:", "--lease", f"{lease}s") as leader:
            leader.wait_until_leading()
            with outbox.relay("stdout:", "--lease", f"{lease}s") as standby:
                standby.wait_for_log("standing by")
                started = time.perf_counter()
                leader.process.send_signal(signal.Signals[fault])
                standby.wait_until_leading()
                seconds = time.perf_counter() - started
                standby.stop()
        return seconds

    for fault, limit in {"SIGKILL": lease + 1, "SIGSTOP": lease + 1, "SIGTERM": 0.5}.items():
        worst = max(seconds_after(fault) for _ in range(bench.repeats))
        bench.report(f"worst takeover after {fault}, s ({lease} s lease)", worst, at_most=limit)
