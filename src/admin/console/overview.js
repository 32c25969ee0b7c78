// The list of pipelines, and the chosen one's state and figures.

import { act, lockState } from "./actions.js";
import { byId, element, setBanner, setText } from "./dom.js";
import { bytes, count, duration, rate, time } from "./format.js";

const STATES = {
  running: ["Running", "good"],
  standby: ["Standby", "calm"],
  paused: ["Paused", "warn"],
  stalled: ["Stalled", "bad"],
  broken: ["Broken", "bad"],
  blocked: ["Blocked", "bad"],
  sink_unavailable: ["Sink down", "bad"],
  database_unavailable: ["Database down", "bad"],
};

const pending = (status) =>
  status.pending === null ? "?" : (status.pending_is_estimate ? "~" : "") + count(status.pending);
const parked = (status, state) => count(status[state]) + (status.parked_is_capped && status[state] >= 1e6 ? "+" : "");

function oldest(status) {
  if (status.pending === null) return "?";
  if (status.pending + status.retrying === 0) return "–";
  return duration(Math.max(status.oldest_pending_seconds, status.oldest_retrying_seconds));
}

function timeToDrain({ drain_seconds: seconds, status }) {
  if (status.pending === null) return "?";
  return seconds === null ? "Not draining" : seconds === 0 ? "Caught up" : duration(Math.ceil(seconds));
}

const figures = [
  ["Pending", (pipeline) => pending(pipeline.status)],
  ["Oldest", (pipeline) => oldest(pipeline.status)],
  ["Rate", (pipeline) => rate(pipeline.rate)],
  ["Time to drain", timeToDrain],
  ["Retrying", (pipeline) => parked(pipeline.status, "retrying"), "warn"],
  ["Held", (pipeline) => parked(pipeline.status, "held"), "warn"],
  ["Dead", (pipeline) => parked(pipeline.status, "dead"), "bad"],
].map(([label, read, toneUnlessZero = ""]) => {
  const value = element("dd", { id: label.toLowerCase().replaceAll(" ", "-") });
  byId("figures").append(element("div", {}, element("dt", {}, label), value));
  return { value, read, toneUnlessZero };
});

function showState(node, pipeline) {
  const [label, tone] = STATES[pipeline.state];
  setText(node, label);
  node.className = `pill ${tone}`;
}

function link({ name }) {
  const title = element("div", {}, element("strong", { title: name }, name), element("span"));
  return element("a", { href: `#${name}` }, title, element("small"));
}

export function showPipelines(pipelines, chosen) {
  const list = byId("pipelines");
  const listed = [...list.children].map((entry) => entry.hash.slice(1));
  if (listed.join() !== pipelines.map(({ name }) => name).join()) list.replaceChildren(...pipelines.map(link));
  pipelines.forEach((pipeline, index) => {
    const { status } = pipeline;
    const entry = list.children[index];
    entry.ariaCurrent = String(pipeline === chosen);
    showState(entry.querySelector("span"), pipeline);
    const summary = status ? `${pending(status)} pending · ${parked(status, "dead")} dead` : "No figures yet";
    setText(entry.querySelector("small"), summary);
  });
}

function describeLeader({ status, leading }) {
  if (!status?.leader) return status ? "No relay leads it, or one of its shards" : "The leader is unknown";
  const isShared = status.leader.includes(", ");
  return `Led by ${status.leader}${leading ? ` (${isShared ? "including " : ""}this relay)` : ""}`;
}

function describeSlot({ status }) {
  const lag = status?.slot_lag_bytes ?? null;
  return lag === null ? "" : ` · slot lag ${bytes(lag)}`;
}

function describeSinkChange({ status }) {
  if (!status?.sink_changed_at) return "";
  return ` · sink changed from ${status.previous_sink} to ${status.sink} at ${time(status.sink_changed_at)}`;
}

function describeProblem({ state, problem, stale, status, sample_age_seconds: age }) {
  if (stale && status && state !== "broken") return `The figures below are ${duration(age)} old: ${problem}`;
  return problem ?? (state === "standby" && status.problem ? `The leader reports: ${status.problem}` : null);
}

function showPauseButton({ name, status }) {
  const path = status?.paused ? "resume" : "pause";
  const report = ({ paused }) => `${paused ? "Paused" : "Resumed"} ${name}.`;
  setText(byId("pause"), status?.paused ? "Resume" : "Pause");
  Object.assign(byId("pause"), lockState(), { onclick: () => act({ path, parameters: { pipeline: name }, report }) });
}

export function showOverview(pipeline) {
  document.title = `${pipeline.name} · outferry`;
  Object.assign(byId("pipeline"), { hidden: false, className: pipeline.stale ? "stale" : "" });
  setText(byId("name"), pipeline.name);
  showState(byId("state"), pipeline);
  setText(byId("leader"), describeLeader(pipeline) + describeSlot(pipeline) + describeSinkChange(pipeline));
  setBanner(byId("problem"), describeProblem(pipeline));
  showPauseButton(pipeline);
  for (const { value, read, toneUnlessZero } of figures) {
    setText(value, pipeline.status ? read(pipeline) : "–");
    value.className = pipeline.status && value.textContent !== "0" ? toneUnlessZero : "";
  }
}
