// The chosen pipeline's parked events in one state: their groups, and a page of those that the filter selects.

import { actionButton, discard, retry } from "./actions.js";
import { ask } from "./api.js";
import { answer, button, buttons, byId, element, link, note, patch, pill, table } from "./dom.js";
import { count, plural, time } from "./format.js";
import { countsOf, Query } from "./query.js";
import { go, href, SELECTORS, selectorsOf } from "./route.js";

const STATES = ["dead", "retrying", "held"];
const PAGE_SIZE = 50;
const MAX_GROUPS = 20;
const NO_SELECTORS = Object.fromEntries([...SELECTORS, "after"].map((name) => [name, ""]));

const groups = new Query((request) => ask("summary", { ...request, limit: MAX_GROUPS }));
const page = new Query((request) => ask("parked", { ...request, limit: PAGE_SIZE }));
let selectorsInForm;

export function controlsOf(event) {
  if (event.queued_request) return [pill(`${event.queued_request} queued`, "calm")];
  const only = { pipeline: event.pipeline, ref: event.ref, state: event.state };
  const canRetry = event.state !== "held";
  return [canRetry && actionButton("Retry", retry(only)), actionButton("Discard", discard(only), "danger")];
}

function groupRow(group, view) {
  const events = link(href({ group: group.group, after: "" }), plural(group.count, "event"));
  const created = `${time(group.first_created_at)} to ${time(group.last_created_at)}`;
  const cells = [events, group.topic, group.type ?? "–", group.error || "–", created];
  return { key: group.group, className: group.group === view.group ? "open" : "", cells };
}

function eventRow(event, view) {
  const resent = event.resent_at && element("small", {}, `Failed after it was sent again at ${time(event.resent_at)}`);
  const cells = [
    button(event.id, () => go({ event: event.ref }), { className: "link" }),
    element("span", {}, event.topic, element("small", {}, event.type ?? "")),
    event.key ?? "–",
    `${count(event.attempts)} / ${count(event.held)}`,
    element("span", {}, event.last_error || "–", event.state === "dead" && (resent ?? null)),
    buttons(...controlsOf(event)),
  ];
  return { key: event.ref, className: event.ref === view.event ? "open" : "", cells };
}

function showGroups({ groups: found, has_more: hasMore, ungrouped }, view) {
  if (found.length === 0) return [];
  return [
    table(["Group", "Topic", "Type", "Error", "Created"], found.map((group) => groupRow(group, view))),
    (hasMore || ungrouped > 0) && note("There are more groups. Narrow them with the filter."),
  ];
}

function showPage({ events, next }, view, state) {
  const isNarrowed = view.after || Object.keys(selectorsOf(view)).length > 0;
  const headings = ["Id", "Topic and type", "Key", "Tries / held", "Last error", ""];
  return [
    events.length === 0 && note(`No ${state} events${isNarrowed ? " here" : ""}.`),
    events.length > 0 && table(headings, events.map((event) => eventRow(event, view))),
    Boolean(view.after || next) &&
      note(
        view.after ? link(href({ after: "" }), "First page") : null,
        next && element("a", { key: "next", href: href({ after: next }) }, "Next page"),
      ),
  ];
}

function bulkActions(request, view) {
  const isNarrowed = Object.keys(selectorsOf(view)).length > 0;
  const [suffix, chosen] = isNarrowed ? ["these", request] : ["all", { ...request, all: true }];
  return [
    request.state !== "held" && actionButton(`Retry ${suffix}`, retry(chosen)),
    actionButton(`Discard ${suffix}`, discard(chosen), "danger"),
  ];
}

// The fields follow the address only when it changes, so that a refresh never takes what is being typed.
function showFilter(view) {
  const selectors = JSON.stringify(selectorsOf(view));
  byId("filter-clear").hidden = selectors === "{}";
  if (selectors === selectorsInForm) return;
  selectorsInForm = selectors;
  for (const field of byId("filter").querySelectorAll("input")) field.value = view[field.name] ?? "";
  byId("filter-box").open ||= SELECTORS.some((name) => name !== "group" && view[name]);
}

export function showParked(pipeline, view) {
  const { status } = pipeline;
  const state = STATES.includes(view.state) ? view.state : status?.retrying && !status.dead ? "retrying" : "dead";
  for (const tab of STATES) byId(`tab-${tab}`).ariaPressed = String(tab === state);
  showFilter(view);
  const request = { pipeline: pipeline.name, state, ...selectorsOf(view) };
  const ofAllGroups = Object.fromEntries(Object.entries(request).filter(([name]) => name !== "group"));
  const listed = page.use(view.after ? { ...request, after: view.after } : request, countsOf(pipeline));
  patch(byId("bulk"), ...(listed.data?.events.length > 0 ? bulkActions(request, view) : []));
  patch(byId("groups"), ...answer(groups.use(ofAllGroups, countsOf(pipeline)), (data) => showGroups(data, view)));
  patch(byId("parked-list"), ...answer(listed, (data) => showPage(data, view, state)));
}

for (const state of STATES) byId(`tab-${state}`).onclick = () => go({ state, group: "", after: "" });
byId("filter-clear").onclick = () => go(NO_SELECTORS);
byId("filter").onsubmit = (submission) => {
  submission.preventDefault();
  go({ ...NO_SELECTORS, ...Object.fromEntries(new FormData(byId("filter"))) });
};
