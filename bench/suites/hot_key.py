"""One key against 10,000, in strict order, into a Redis and a Kafka that are a round trip of 2 ms away."""

from collections.abc import Callable

from bench.backlog import drain, fill
from bench.measure import Bench
from bench.network import DelayProxy, FarKafka, describe_proxy
from harness.brokers.redis import Redis
from harness.postgres import PostgresOutbox


def run(bench: Bench) -> None:
    print(f"  {describe_proxy()}")
    server, count = bench.postgres(), bench.size(1_000_000)
    many, one = server.new_outbox().init(), server.new_outbox().init()
    fill(many, "orders", count)
    fill(one, "orders", count, key="'hot'")

    def compare(name: str, near: int, far: int, empty: Callable[[], object]) -> None:
        def rate(outbox: PostgresOutbox, port: int) -> float:
            empty()
            return count / drain(outbox, f"{name}://127.0.0.1:{port}", count).seconds

        contenders = {
            "one key": lambda: rate(one, far),
            "10,000 keys": lambda: rate(many, far),
            "10,000 keys, with no proxy": lambda: rate(many, near),
        }
        rates = bench.medians(contenders, "events/s")
        bench.report(f"{name}: one key / 10,000", rates["one key"] / rates["10,000 keys"], at_least=0.5)

    with Redis("appendonly no") as redis, DelayProxy(redis.port) as proxy:
        compare("redis", redis.port, proxy.port, redis.client.flushall)
    with FarKafka() as kafka:
        kafka.new_topic(name="orders")
        compare("kafka", kafka.port, kafka.far_port, lambda: None)
