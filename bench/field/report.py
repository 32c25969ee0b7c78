"""The results as text: Markdown tables, and the ratios against their targets."""

import math
import statistics
from collections.abc import Iterator

from bench.field.results import OURS, Result, Results, number
from bench.field.scenarios import SCENARIOS

COUNTS = ("events", "lost", "duplicated", "reordered", "wrong")


def progress(run: Result) -> str:
    notes = [f"{number(rate)} events/s"] if (rate := run.figures.get("drain_rate")) else []
    notes += [f"for {number(seconds)} s"] if (seconds := run.figures.get("drain_seconds")) else []
    notes += [f"{name} {number(value)}" for name, value in run.figures.items() if name.endswith("p99_ms")]
    notes += [f"{part} rate not held: {why}" for part, why in run.not_held.items()]
    notes += [f"{run.total(name):,} {name}" for name in COUNTS if run.total(name)]
    notes += [f"FAILED: {run.error}"] if run.error else []
    return f"{run.scenario}, {run.contender}: {', '.join(notes)}"


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |")


def _table(results: Results) -> None:
    names = list(results.titles)
    _row("", *(f"{results.titles[name]} {results.versions.get(name, '')}".strip() for name in names))
    _row("---", *["--:"] * len(names))
    for measure in results.measures():
        _row(
            f"{measure.title}, {measure.unit}",
            *(results.text_with_spread(name, measure.figure) for name in names),
        )
    for count in COUNTS:
        totals = (sum(run.total(count) for run in results.runs_of(name)) for name in names)
        _row(f"Audited in all runs: {count}", *(f"{total:,}" for total in totals))
    print()
    for name, title in results.titles.items():
        runs = results.runs_of(name)
        for part, rate in results.rates.items():
            if reasons := [run.not_held[part] for run in runs if part in run.not_held]:
                why = ", or ".join(sorted(set(reasons)))
                print(f"- {title}: {rate:,}/s was not held in {len(reasons)} of {len(runs)} runs ({why}).")
        if failures := sum(run.error is not None for run in runs):
            print(f"- {title}: {failures} of {len(runs)} runs failed.")


def _ratios(ours: list[float], theirs: list[float]) -> list[float]:
    """One for each repeat, and NaN where the peer's figure allows none. A rate not held is a miss."""
    pairs = zip(ours, theirs, strict=False)
    return [own / other if 0 < other < math.inf else math.nan for own, other in pairs]


def _above_direct(results: Results, name: str, part: str) -> list[float]:
    own, direct = (results.samples(each, f"{part}_p99_ms") for each in (name, "direct"))
    return [late - least for late, least in zip(own, direct, strict=False) if math.isfinite(least)]


def _measured_targets(results: Results) -> Iterator[tuple[str, list[float], str, float]]:
    """The measure, its value in each repeat, and its target."""

    def samples(scenario: str, name: str, figure: str = "drain_rate") -> list[float]:
        return results.of_scenario(scenario).samples(name, figure)

    for scenario, ours, target in (
        ("loopback", "outferry", 5),
        ("loopback", "outferry-cdc", 2.5),
        ("zipf", "outferry", 3),
    ):
        ratios = _ratios(samples(scenario, ours), samples(scenario, "debezium"))
        yield f"Drain / Debezium's: {ours}, {scenario}", ratios, "≥", target
    for ours in OURS:
        yield (
            f"One key / 10,000: {ours}",
            _ratios(samples("one-key", ours), samples("network", ours)),
            "≥",
            0.5,
        )
        cpu = (samples("loopback", name, "relay_cpu_us") for name in (ours, "textbook-tuned"))
        yield f"Relay CPU / the tuned textbook relay's: {ours}", _ratios(*cpu), "≤", 1
        yield f"Peak memory in MB: {ours}", results.samples(ours, "peak_megabytes"), "≤", 64
        for scenario in SCENARIOS:
            for part, rate in results.rates.items():
                above = (
                    _above_direct(results.of_scenario(scenario), name, part) for name in (ours, "debezium")
                )
                yield (
                    f"p99 above direct / Debezium's: {ours}, {scenario}, {rate:,}/s",
                    _ratios(*above),
                    "≤",
                    0.5,
                )


def _targets(results: Results) -> None:
    _row("Measure", "Median", "Least", "Most", "Target", "")
    _row("---", "--:", "--:", "--:", "---", "---")
    for title, repeats, sign, target in _measured_targets(results):
        if not (values := [value for value in repeats if not math.isnan(value)]):
            continue
        met = [value >= target if sign == "≥" else value <= target for value in values]
        verdict = "met" if all(met) else "MISSED in some repeats" if any(met) else "MISSED"
        if all(met) and len(values) < len(repeats):
            verdict = "not settled: a repeat has no ratio"
        figures = (statistics.median(values), min(values), max(values))
        _row(title, *map(number, figures), f"{sign} {target}", verdict)


def show(results: Results) -> None:
    for name, scenario in SCENARIOS.items():
        if (own := results.of_scenario(name)).runs:
            print(f"\n## {scenario.title}\n")
            _table(own)
    print(f"{results.caption()}\n{results.network}.\n")
    _targets(results)
