"""A backlog into Redis, Kafka and a discarded stdout, against what bounds each."""

from bench.backlog import drain, fill, fill_plain, wal_position
from bench.measure import Bench, TunedKafka, peer_seconds
from harness.brokers.redis import Redis
from harness.postgres import PostgresOutbox


def run(bench: Bench) -> None:
    outbox = bench.postgres().new_outbox().init()
    count = bench.size(1_000_000)
    peaks: list[float] = []
    wal_per_event: list[float] = []

    def relay(to: str, *arguments: str) -> float:
        before = wal_position(outbox)
        usage = drain(outbox, to, count, *arguments)
        wal_per_event.append((wal_position(outbox) - before) / count)
        peaks.append(usage.peak_megabytes)
        return count / usage.seconds

    def copy() -> float:
        return count / peer_seconds("binary_copy", outbox.url)

    fill(outbox, "orders", count)
    rates = bench.medians({"outferry to stdout": lambda: relay("stdout:"), "binary COPY": copy}, "events/s")
    bench.report("stdout / binary COPY", rates["outferry to stdout"] / rates["binary COPY"], at_least=0.5)

    with Redis("appendonly no") as redis:

        def into_redis(rate: float) -> float:
            redis.client.flushall()
            return rate

        contenders = {
            "outferry to Redis": lambda: into_redis(relay(redis.url())),
            "pipelined XADD": lambda: into_redis(
                count / peer_seconds("bare_redis", redis.url(), "orders", count)
            ),
            "textbook relay": lambda: into_redis(textbook_rate(outbox, redis.port, count // 20)),
        }
        rates |= bench.medians(contenders, "events/s")
    bench.report("Redis / pipelined XADD", rates["outferry to Redis"] / rates["pipelined XADD"], at_least=0.8)
    bench.report("Redis / textbook relay", rates["outferry to Redis"] / rates["textbook relay"], at_least=6)

    with TunedKafka() as kafka:
        topic = kafka.new_topic()
        contenders = {
            "bare producer": lambda: count / peer_seconds("bare_kafka", kafka.url(), topic, count),
            "outferry to Kafka": lambda: relay(kafka.url(), "--topic-template", topic),
        }
        # The broker's JIT compiler needs a first run.
        contenders["bare producer"]()
        rates |= bench.medians(contenders, "events/s")
    bound = min(rates["bare producer"], rates["binary COPY"])
    bench.report("Kafka / the slower of producer and COPY", rates["outferry to Kafka"] / bound, at_least=0.9)

    bench.report("WAL, bytes an event, worst run", max(wal_per_event), at_most=1)
    bench.report("peak memory, MB, worst run", max(peaks), at_most=64)


def textbook_rate(outbox: PostgresOutbox, redis_port: int, count: int) -> float:
    # A database of its own, so that loading it touches none of the relay's pages.
    plain = outbox.server.new_outbox()
    fill_plain(plain, "orders", count)
    seconds = peer_seconds("textbook", plain.url, redis_port, 100, "await")
    # Or its vacuum would count as the relay's WAL.
    plain.server.sql(f"DROP DATABASE {plain.database} WITH (FORCE)")
    return count / seconds
