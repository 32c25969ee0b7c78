"""A backlog into Redis with one trace in a hundred sampled, against none."""

import os
from unittest import mock

from bench.backlog import drain, fill
from bench.measure import Bench
from harness.brokers.redis import Redis
from harness.collector import Collector


def run(bench: Bench) -> None:
    outbox = bench.postgres().new_outbox().init()
    count = bench.size(1_000_000)
    fill(outbox, "orders", count)
    with Redis("appendonly no") as redis, Collector() as collector:

        def rate(variables: dict[str, str]) -> float:
            redis.client.flushall()
            collector.requests.clear()
            with mock.patch.dict(os.environ, variables):
                return count / drain(outbox, redis.url(), count).seconds

        sampled = collector.variables(TRACES_SAMPLER="parentbased_traceidratio", TRACES_SAMPLER_ARG=0.01)
        rates = bench.medians(
            {"no traces": lambda: rate({}), "1% sampled": lambda: rate(sampled)}, "events/s"
        )
        bench.report("spans in the last run, % of events", 100 * len(collector.spans()) / count)
    bench.report("1% sampled / no traces", rates["1% sampled"] / rates["no traces"], at_least=0.95)
