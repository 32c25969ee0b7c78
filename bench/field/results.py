"""What was measured, as it is saved."""

import dataclasses
import json
import math
import statistics
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

OURS = ("outferry", "outferry-cdc")


@dataclass
class Result:
    """One run of one contender. A run that fails keeps what it had by then."""

    contender: str
    scenario: str
    figures: dict[str, float] = field(default_factory=dict)
    audits: dict[str, dict[str, int]] = field(default_factory=dict)
    # For each live rate that was not held, why.
    not_held: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    is_too_short: bool = False

    def is_ours(self) -> bool:
        return self.contender in OURS

    def total(self, name: str) -> int:
        return sum(counts[name] for counts in self.audits.values())

    def has_faults(self) -> bool:
        """Duplicates are no fault: every contender promises only at least once."""
        return any(map(self.total, ("lost", "reordered", "wrong")))


@dataclass(frozen=True)
class Measure:
    figure: str
    title: str
    unit: str
    higher_is_better: bool = False


@dataclass
class Results:
    setting: str
    network: str
    scale: float
    rates: dict[str, int]
    titles: dict[str, str]
    versions: dict[str, str] = field(default_factory=dict)
    runs: list[Result] = field(default_factory=list)

    @classmethod
    def load(cls, path: Path) -> "Results":
        saved = json.loads(path.read_text())
        return cls(**saved | {"runs": [Result(**run) for run in saved["runs"]]})

    def of_scenario(self, scenario: str) -> "Results":
        return dataclasses.replace(self, runs=[run for run in self.runs if run.scenario == scenario])

    def runs_of(self, contender: str) -> list[Result]:
        return [run for run in self.runs if run.contender == contender]

    def samples(self, contender: str, figure: str) -> list[float]:
        """The latency at a rate that was not held is infinite."""
        part = figure.partition("_")[0]
        runs = [run for run in self.runs_of(contender) if figure in run.figures or part in run.not_held]
        return [run.figures.get(figure, math.inf) for run in runs]

    def median(self, contender: str, figure: str) -> float | None:
        samples = self.samples(contender, figure)
        return statistics.median(samples) if samples else None

    def text(self, contender: str, figure: str) -> str:
        value = self.median(contender, figure)
        if value is None:
            return "failed" if any(run.error for run in self.runs_of(contender)) else "–"
        return number(value)

    def text_with_spread(self, contender: str, figure: str) -> str:
        samples = self.samples(contender, figure)
        least, most = number(min(samples, default=0)), number(max(samples, default=0))
        return self.text(contender, figure) + ("" if least == most else f" ({least} to {most})")

    def measures(self) -> list[Measure]:
        """Those that some run has a figure for."""
        latencies = [
            Measure(f"{part}_{share}_ms", f"{share} latency at {rate:,}/s", "ms")
            for part, rate in self.rates.items()
            for share in ("p50", "p99")
        ]
        every = [
            Measure("drain_rate", "Drain rate", "events/s", higher_is_better=True),
            Measure("drain_seconds", "Length of the drain", "s"),
            Measure("startup_seconds", "Start-up", "s"),
            *latencies,
            Measure("relay_cpu_us", "Relay CPU", "µs/event"),
            Measure("database_cpu_us", "Database CPU", "µs/event"),
            Measure("peak_megabytes", "Peak memory", "MB"),
            Measure("relay_wal_bytes", "WAL from the relay", "B/event"),
            Measure("writer_wal_bytes", "WAL from the writer", "B/event"),
        ]
        return [each for each in every if any(self.samples(name, each.figure) for name in self.titles)]

    def caption(self) -> str:
        counts = Counter((run.contender, run.scenario) for run in self.runs).values()
        fewest, most = min(counts, default=0), max(counts, default=0)
        runs = (
            f"Medians of {most if fewest == most else f'{fewest} to {most}'} runs" if most > 1 else "One run"
        )
        return f"{runs}{'' if self.scale == 1 else f' at scale {self.scale}'}. {self.setting}."


def number(value: float) -> str:
    """Three figures, and never an exponent."""
    if math.isinf(value):
        return "not held"
    rounded = float(f"{round(value, 3):.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"
