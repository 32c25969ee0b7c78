"""Runs outferry and its peers on one PostgreSQL and one Kafka broker: `make bench-peers`."""

import argparse
import dataclasses
import json
import os
import re
import sys
import time
from pathlib import Path

from bench.field import chart, report
from bench.field.contender import Contender
from bench.field.contenders import RELAYS, Direct
from bench.field.events import new_topic
from bench.field.results import Result, Results
from bench.field.scenarios import SCENARIOS
from bench.field.trial import Servers, trial
from bench.measure import Bench, measure
from bench.network import DelayProxy, FarKafka, describe_proxy
from harness.process import BUILD, ROOT, TOOLS

PARTS = ("drain", "steady", "high")
LIVE_SECONDS = {"steady": 15, "high": 4}
SHORTEST_DRAIN_SECONDS = 10


def positive(text: str) -> float:
    if not 0 < (value := float(text)) < float("inf"):
        raise argparse.ArgumentTypeError("must be above 0")
    return value


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.field", description=__doc__)
    add = parser.add_argument
    add("--contenders", nargs="+", choices=RELAYS, default=list(RELAYS))
    add(
        "--parts", nargs="+", choices=PARTS, default=list(PARTS), help="the backlog, and latency at each rate"
    )
    add("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    add("--repeats", type=int, default=3)
    add("--scale", type=positive, default=1, help="multiplies each backlog, and the time at each rate")
    add("--steady-rate", type=int, default=200, help="events a second")
    add("--high-rate", type=int, default=3000, help="events a second")
    add("--results", type=Path, default=BUILD / "peers.json", help="the JSON file to write")
    add("--chart", type=Path, help="docs/peers.svg after a whole run, and otherwise beside the results")
    add("--report-only", action="store_true", help="run nothing: print and draw the saved results")
    arguments = parser.parse_args()
    if min(arguments.repeats, arguments.steady_rate, arguments.high_rate) < 1:
        parser.error("--repeats and the rates must be at least 1")
    if arguments.report_only and not arguments.results.is_file():
        parser.error(f"there are no results in {arguments.results}; run without --report-only first")
    return arguments


class Contest:
    def __init__(self, arguments: argparse.Namespace, servers: Servers) -> None:
        self.arguments, self.servers = arguments, servers
        rates = {"steady": arguments.steady_rate, "high": arguments.high_rate}
        self.rates = {part: rate for part, rate in rates.items() if part in arguments.parts}
        self.kinds = [kind for name, kind in RELAYS.items() if name in arguments.contenders]
        self.kinds += [Direct] if self.rates else []
        titles = {kind.name: kind.title for kind in self.kinds}
        self.results = Results(self._setting(), describe_proxy(), arguments.scale, self.rates, titles)

    def _setting(self) -> str:
        [processor, *_] = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["CPU"]
        [(postgres,)] = self.servers.postgres.sql("SHOW server_version")
        [kafka] = [jar.stem.rpartition("-")[2] for jar in TOOLS.glob("kafka/kafka_*.jar")]
        cores = len(os.sched_getaffinity(0))
        return (
            f"PostgreSQL {postgres.split()[0]}, Kafka {kafka} and the relay share {cores} cores ({processor})"
        )

    def _rates(self, scenario: str) -> dict[str, int]:
        return self.rates if SCENARIOS[scenario].has_live_load else {}

    def _run(self, kind: type[Contender], scenario: str, likely_rate: float) -> Result:
        result, scale = Result(kind.name, scenario), self.arguments.scale
        try:
            with trial(kind, self.servers, result) as running:
                self.results.versions[kind.name] = running.relay.version()
                if kind is not Direct and ("drain" in self.arguments.parts or kind.needs_warming):
                    running.drain(max(int(likely_rate * kind.drain_seconds * scale), 100))
                else:
                    running.relay.start()
                if self._rates(scenario):
                    running.relay.favour_latency()
                is_too_short = scale >= 1 and running.seconds_of_drain < SHORTEST_DRAIN_SECONDS
                for part, rate in ({} if is_too_short else self._rates(scenario)).items():
                    running.live(part, rate, LIVE_SECONDS[part] * scale)
                result.is_too_short = is_too_short
        except Exception as error:
            result.error = str(error).strip() or repr(error)
        return result

    def _run_long_enough(self, kind: type[Contender], scenario: str) -> Result:
        likely_rate = kind.likely_rates[list(SCENARIOS).index(scenario)]
        # A scaled-down drain is too short to say how fast the relay is.
        if self.arguments.scale >= 1:
            likely_rate = (
                self.results.of_scenario(scenario).median(kind.name, "whole_drain_rate") or likely_rate
            )
        while (result := self._run(kind, scenario, likely_rate)).is_too_short:
            print(f"   too short, so it is run again: {report.progress(result)}", flush=True)
            likely_rate = 1.1 * result.figures["whole_drain_rate"]
        return result

    def _warm_broker(self) -> None:
        """Its JIT compiler needs both large requests and small ones, or the first contender would pay."""
        kafka = self.servers.kafka
        topic = new_topic(kafka)
        measure("bare_kafka", kafka.url(), topic, max(round(2_000_000 * self.arguments.scale), 1))
        kafka.delete_topic(topic)
        with trial(Direct, self.servers, Result(Direct.name, "loopback")) as running:
            running.live("high", self.arguments.high_rate, 10 * self.arguments.scale)

    def _run_scenario(self, scenario: str, repeat: int) -> None:
        if "drain" not in self.arguments.parts and not self._rates(scenario):
            return
        kinds = [kind for kind in self.kinds if kind is not Direct or self._rates(scenario)]
        # Back and forth, so that drift in the machine favours nobody.
        for kind in reversed(kinds) if repeat % 2 else kinds:
            started = time.monotonic()
            self.results.runs.append(result := self._run_long_enough(kind, scenario))
            self.arguments.results.write_text(json.dumps(dataclasses.asdict(self.results), indent=1))
            print(f"{repeat + 1}. {report.progress(result)} ({time.monotonic() - started:.0f} s)", flush=True)

    def run(self) -> Results:
        self._warm_broker()
        for repeat in range(self.arguments.repeats):
            for scenario in self.arguments.scenarios:
                self._run_scenario(scenario, repeat)
        return self.results


def main() -> int:
    arguments = parse()
    if arguments.report_only:
        results = Results.load(arguments.results)
    else:
        arguments.results.parent.mkdir(parents=True, exist_ok=True)
        with Bench(arguments.repeats, arguments.scale) as bench:
            # Dropping each run's database makes a checkpoint, so none is due within a run.
            postgres = bench.postgres(wal_level="logical", checkpoint_timeout="1h")
            far_postgres = bench.enter_context(DelayProxy(postgres.port))
            results = Contest(
                arguments, Servers(postgres, far_postgres, bench.enter_context(FarKafka()))
            ).run()
    report.show(results)
    is_whole = results.scale >= 1 and len(results.rates) == 2
    is_whole = is_whole and all(
        results.of_scenario(scenario).median(name, "drain_rate") for name in RELAYS for scenario in SCENARIOS
    )
    path = arguments.chart or (ROOT / "docs/peers.svg" if is_whole else arguments.results.with_suffix(".svg"))
    path.write_text(chart.draw(results))
    print(f"\nThe results are in {arguments.results}, and the chart is {path}.")
    return 1 if any(run.error or (run.is_ours() and run.has_faults()) for run in results.runs) else 0


sys.exit(main())
