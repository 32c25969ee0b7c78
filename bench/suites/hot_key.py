"""One key against 10,000, in strict order, into a Redis that is a round trip of 2 ms away."""

import asyncio
import statistics
import threading
import time

import redis

from bench.backlog import drain, fill
from bench.measure import Bench
from harness.brokers.redis import Redis
from harness.process import free_port

ONE_WAY_SECONDS = 0.001


def start_delaying_proxy(target_port: int) -> int:
    """Delays the bytes in each direction. It serves until the process ends."""

    async def carry(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        while data := await source.read(1 << 20):
            loop.call_later(ONE_WAY_SECONDS, target.write, data)
        loop.call_later(ONE_WAY_SECONDS, target.close)

    async def link(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", target_port)
        await asyncio.gather(
            carry(reader, server_writer), carry(server_reader, writer), return_exceptions=True
        )

    loop, port = asyncio.new_event_loop(), int(free_port())
    loop.run_until_complete(asyncio.start_server(link, "127.0.0.1", port))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return port


def round_trip_seconds(client: redis.Redis) -> float:
    started = time.perf_counter()
    client.ping()
    return time.perf_counter() - started


def run(bench: Bench) -> None:
    server, broker = bench.postgres(), bench.enter_context(Redis("appendonly no"))
    port, count = start_delaying_proxy(broker.port), bench.size(1_000_000)
    with redis.Redis("127.0.0.1", port) as client:
        bench.report(
            "round trip, ms", 1000 * statistics.median(round_trip_seconds(client) for _ in range(200))
        )
    many, one = server.new_outbox().init(), server.new_outbox().init()
    fill(many, "orders", count)
    fill(one, "orders", count, key="'hot'")

    def rate(is_one_key: bool, through: int) -> float:
        broker.client.flushall()
        return count / drain(one if is_one_key else many, f"redis://127.0.0.1:{through}", count).seconds

    contenders = {
        "one key": lambda: rate(True, port),
        "10,000 keys": lambda: rate(False, port),
        "10,000 keys, with no proxy": lambda: rate(False, broker.port),
    }
    rates = bench.medians(contenders, "events/s")
    bench.report("one key / 10,000", rates["one key"] / rates["10,000 keys"], at_least=0.5)
