"""Puts one real cluster through faults. Exits with 1 if a guarantee broke or the relay was slow to follow."""

import argparse
import logging
import os
import random
import signal
import statistics
import sys
import tempfile
from pathlib import Path

from chaos.clusters import kafka, nats, postgres, rabbitmq, redis
from chaos.clusters.network import Network
from chaos.clusters.trial import FAULTS, Trial
from harness.process import BUILD

CLUSTERS = {
    "kafka": kafka.KafkaCluster,
    "nats": nats.NatsCluster,
    "postgres": postgres.PostgresCluster,
    "rabbitmq": rabbitmq.RabbitCluster,
    "redis-cluster": redis.RedisCluster,
    "redis-sentinel": redis.Sentinels,
}


def main():
    parser = argparse.ArgumentParser(prog="chaos.clusters", description=__doc__)
    parser.add_argument("cluster", choices=CLUSTERS)
    parser.add_argument("--faults", type=int, default=100, help="at least this many")
    parser.add_argument("--kinds", nargs="+", help=f"only these of: {', '.join(FAULTS)}")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    # The client libraries would report every fault.
    logging.disable(logging.CRITICAL)

    kind = CLUSTERS[options.cluster]
    network = Network(kind.size)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with kind(network.hosts) as cluster, tempfile.TemporaryDirectory() as folder:
        cluster.build()
        trial = Trial(network, cluster, cluster.open_outbox(Path(folder)), random.Random(options.seed))
        try:
            trial.run(options.faults, options.kinds or [*FAULTS, *kind.own_faults])
        finally:
            # Trials of one cluster on different servers, such as Redis and Valkey, each keep their log.
            log = BUILD / f"chaos-{options.cluster}-{options.seed}-{os.getpid()}.log"
            log.write_text(trial.log)
            print(f"The relay's log is in {log}")

    print(f"{trial.faults.total()} faults, {trial.events} events, {trial.duplicates} duplicates")
    for fault, lags in sorted(trial.lags.items()):
        print(f"  {len(lags):3} {fault:16} median {statistics.median(lags):4.1f} s, worst {max(lags):4.1f} s")
    for name, cases in trial.violations.items():
        print(f"{name}: {len(cases)}", *cases[:5], sep="\n  ")
    print("Failed" if trial.violations else "No violation")
    return 1 if trial.violations else 0


sys.exit(main())
