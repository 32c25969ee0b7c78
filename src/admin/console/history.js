// The charts of the chosen pipeline.

import { get } from "./api.js";
import { Chart, LONGEST_SPAN_MS, roundCount, roundSeconds } from "./chart.js";
import { byId } from "./dom.js";
import { compact, count, duration, rate } from "./format.js";

const counted = { formatAxis: compact, round: roundCount };
const timed = { formatAxis: duration, round: roundSeconds };
const charts = [
  { title: "Delivery rate", field: "rate", tone: "accent", format: rate, ...counted },
  { title: "Backlog", field: "backlog", tone: "violet", format: count, ...counted },
  { title: "Oldest waiting event", field: "oldest_seconds", tone: "warn", format: duration, ...timed },
].map((series) => new Chart(byId("charts"), series));

const histories = new Map();

export async function showHistory(pipeline, now, options) {
  const known = histories.get(pipeline) ?? [];
  const { points } = await get("history", { pipeline, after: known.at(-1)?.time_ms ?? 0 }, options);
  const recent = [...known, ...points].filter((point) => now - point.time_ms <= LONGEST_SPAN_MS);
  histories.set(pipeline, recent);
  for (const chart of charts) chart.show(recent, now);
}
