"""The results as an SVG chart: one panel of bars for each measure, whoever wins it."""

import math
from collections.abc import Iterator
from html import escape

from bench.field.results import OURS, Measure, Results
from bench.field.scenarios import SCENARIOS

COLUMNS = 4
MARGIN, NAMES_WIDTH, PANEL_WIDTH, BAR_WIDTH = 16, 148, 182, 112
HEADER_HEIGHT, TITLE_HEIGHT, ROW_HEIGHT, BAND_GAP = 34, 52, 18, 14
LATENCIES = ("steady_p50_ms", "steady_p99_ms", "high_p50_ms", "high_p99_ms")
# Each band is a row of panels, and each panel has a scenario and a figure.
BANDS = (
    [("loopback", figure) for figure in ("drain_rate", "relay_cpu_us", "database_cpu_us", "peak_megabytes")],
    [(scenario, "drain_rate") for scenario in ("network", "zipf", "one-key", "large")],
    [("loopback", figure) for figure in LATENCIES],
    [("network", figure) for figure in LATENCIES],
    [("loopback", figure) for figure in ("startup_seconds", "relay_wal_bytes", "writer_wal_bytes")],
)

# It paints its own background, so it reads on any page, whichever scheme the browser picks.
STYLE = """
text { font: 12px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.card { fill: #fff; stroke: #d0d7de } .axis { stroke: #afb8c1 } .note { fill: #59636e; font-size: 11px }
.strong { font-weight: 700 } .ours { fill: #0969da } .peer { fill: #9aa4af }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .card { fill: #0d1117; stroke: #3d444d } .axis { stroke: #59636e }
  .note { fill: #9198a1 } .ours { fill: #4493f8 } .peer { fill: #6e7681 }
}
"""


def _text(x: float, y: float, content: str, style: str = "", anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}" text-anchor="{anchor}">{escape(content)}</text>'


def _panel(
    results: Results, scenario: str, measure: Measure, names: list[str], x: int, y: int
) -> Iterator[str]:
    better = "higher" if measure.higher_is_better else "lower"
    yield _text(x, y + 12, measure.title, "strong")
    yield _text(x, y + 27, SCENARIOS[scenario].title)
    yield _text(x, y + 41, f"{measure.unit}, {better} is better", "note")
    medians = {name: results.median(name, measure.figure) for name in names}
    values = {name: value for name, value in medians.items() if value is not None and math.isfinite(value)}
    longest = max(values.values(), default=0)
    relays = [value for name, value in values.items() if name != "direct"]
    best = (max if measure.higher_is_better else min)(relays, default=None)
    top = y + TITLE_HEIGHT
    yield f'<path class="axis" d="M{x} {top - 2}v{len(names) * ROW_HEIGHT}"/>'
    for row, name in enumerate(names):
        y = top + row * ROW_HEIGHT
        width, style = 0.0, "note"
        if name in values:
            width = max(BAR_WIDTH * values[name] / longest if longest > 0 else 0, 1)
            style = "strong" if values[name] == best else ""
            colour = "ours" if name in OURS else "peer"
            yield f'<rect class="{colour}" x="{x}" y="{y}" width="{width:.1f}" height="13"/>'
        yield _text(x + width + 5, y + 11, results.text(name, measure.figure), style)


def draw(results: Results) -> str:
    def has_figures(scenario: str, figure: str) -> bool:
        return any(results.of_scenario(scenario).samples(name, figure) for name in results.titles)

    measures = {measure.figure: measure for measure in results.measures()}
    parts = [_text(MARGIN, 24, "From a PostgreSQL outbox to Kafka. The best relay in each panel is in bold.")]
    y = HEADER_HEIGHT + 6
    for band in BANDS:
        panels = [(scenario, figure) for scenario, figure in band if has_figures(scenario, figure)]
        if not panels:
            continue
        names = [name for name in results.titles if name != "direct" or panels[0][1].endswith("_ms")]
        for row, name in enumerate(names):
            baseline = y + TITLE_HEIGHT + row * ROW_HEIGHT + 11
            style = "ours" if name in OURS else ""
            parts.append(_text(MARGIN + NAMES_WIDTH - 8, baseline, results.titles[name], style, "end"))
        for column, (scenario, figure) in enumerate(panels):
            x = MARGIN + NAMES_WIDTH + column * PANEL_WIDTH
            parts += _panel(results.of_scenario(scenario), scenario, measures[figure], names, x, y)
        y += TITLE_HEIGHT + len(names) * ROW_HEIGHT + BAND_GAP
    parts.append(_text(MARGIN, y + 6, results.caption(), "note"))
    parts.append(_text(MARGIN, y + 21, f"{results.network}.", "note"))
    width, height = 2 * MARGIN + NAMES_WIDTH + COLUMNS * PANEL_WIDTH, y + 35
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="0 0 {width} {height}" role="img">',
            "<title>outferry and other outbox relays: speed, latency and cost</title>",
            f"<style>{STYLE}</style>",
            f'<rect class="card" x="0.5" y="0.5" width="{width - 1}" height="{height - 1}" rx="6"/>',
            *parts,
            "</svg>\n",
        ]
    )
