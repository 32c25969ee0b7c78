"""Runs scenarios until the time is up. Exits with 1 if any broke a guarantee."""

import argparse
import itertools
import logging
import random
import signal
import sys
import time
from collections import Counter

from chaos.rig import OUTBOXES, Servers
from chaos.scenario import Scenario
from harness.brokers import NAMES
from harness.process import BUILD

# A scenario that takes this long for each round, counting its start and end as rounds, has hung.
ROUND_LIMIT_SECONDS = 60


def pairs(outboxes, sinks):
    """Every pair, in an order that reaches each outbox and each sink early."""
    for shift in range(len(sinks)):
        for index, outbox in enumerate(outboxes):
            yield outbox, sinks[(index + shift) % len(sinks)]


def give_up(*_):
    signal.alarm(ROUND_LIMIT_SECONDS)  # for the clean-up
    raise AssertionError("the scenario ran out of time")


def report_failure(seed, outbox, sink, rounds, result):
    path = BUILD / f"chaos-{seed}-{outbox}-{sink}.log"
    path.write_text(result.log)
    for kind, cases in result.violations.items():
        print(f"{kind}: {len(cases)}", *cases[:5], sep="\n  ")
    print(f"The faults and the relays' logs are in {path}. To repeat it:")
    print(f'  make chaos SEED={seed} MINUTES=0 CHAOS="--outboxes {outbox} --sinks {sink} --rounds {rounds}"')


def report_totals(results, minutes):
    faults = sum((result.faults for result in results), Counter())
    events, duplicates = sum(r.events for r in results), sum(r.duplicates for r in results)
    print(f"{len(results)} scenarios in {minutes:.1f} minutes: {events} events, {duplicates} duplicates")
    print(f"{faults.total()} faults:", ", ".join(f"{count} {name}" for name, count in faults.most_common()))


def parse_options():
    parser = argparse.ArgumentParser(prog="chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="of the first scenario; the next ones count up")
    parser.add_argument("--minutes", type=float, default=30, help="no scenario starts after this long")
    parser.add_argument("--rounds", type=int, default=6, help="in a scenario, each of one to three faults")
    parser.add_argument("--outboxes", nargs="+", choices=OUTBOXES, default=OUTBOXES)
    parser.add_argument("--sinks", nargs="+", choices=NAMES, default=NAMES)
    return parser.parse_args()


def main():
    options = parse_options()
    sys.stdout.reconfigure(line_buffering=True)
    # The client libraries would report every fault.
    logging.disable(logging.ERROR)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGALRM, give_up)

    sinks = random.Random(options.seed).sample(options.sinks, len(options.sinks))
    run_started, results = time.monotonic(), []
    with Servers() as servers:
        for seed, (outbox, sink) in enumerate(itertools.cycle(pairs(options.outboxes, sinks)), options.seed):
            started = time.monotonic()
            signal.alarm((options.rounds + 2) * ROUND_LIMIT_SECONDS)
            result = Scenario(servers, outbox, sink, seed, has_hot_key=True).run(options.rounds)
            signal.alarm(0)
            results.append(result)
            print(
                f"seed {seed:<5} {outbox:<23} {sink:<8} {time.monotonic() - started:3.0f} s"
                f" {result.faults.total():3} faults {result.events:5} events {result.duplicates:4} duplicates"
                f" {result.revived:2} revived, slowest recovery {result.slowest_recovery_seconds:.1f} s,"
                f" longest wait {result.longest_wait_seconds:.2f} s"
            )
            if result.violations:
                report_failure(seed, outbox, sink, options.rounds, result)
            if time.monotonic() - run_started > options.minutes * 60:
                break
    report_totals(results, (time.monotonic() - run_started) / 60)
    failures = sum(bool(result.violations) for result in results)
    print(f"{failures} scenarios failed" if failures else "No violation")
    return 1 if failures else 0


sys.exit(main())
