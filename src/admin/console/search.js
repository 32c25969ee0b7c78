// "Where is my event?", asked of every pipeline in turn.

import { ask } from "./api.js";
import { answer, byId, element, link, note, patch, pill, setText, table } from "./dom.js";
import { plural, time } from "./format.js";
import { countsOf, invalidateQueries, Query } from "./query.js";
import { go, href } from "./route.js";

const MAX_PAGES = 100;

const failure = (event) => `${plural(event.attempts, "attempt")}: ${event.last_error}`;
const passed = (event) =>
  `Delivered, unless ${event.may_be_discarded ? "it was discarded, or " : ""}it is from before the pipeline's start.`;

const waits = ({ due_at: due, last_error: error }) =>
  `Due at ${time(due)}.${error ? ` It could not enter the outbox: ${error}` : ""}`;

const PLACES = {
  scheduled: ["Scheduled", "calm", waits],
  pending: ["Pending", "accent", () => "Committed, and waiting its turn."],
  retrying: ["Retrying", "warn", (event) => `Will be tried again. ${failure(event)}`],
  held: ["Held", "warn", () => "Waits behind a dead or retrying event of its key."],
  dead: ["Dead", "bad", (event) => `Needs a retry or a discard. ${failure(event)}`],
  passed: ["Done", "good", passed],
  discarded: ["Discarded", "warn", () => "An operator dropped it. Only a replay can have sent it."],
  skipped: ["Skipped", "warn", () => "An operator passed it unsent. Only a replay can have sent it."],
  filtered: ["Filtered out", "calm", () => "This pipeline does not send its topic or type."],
  unknown: ["Unknown", "calm", () => "In the outbox, but the search could not tell how far it has come."],
};

async function searchOne(pipeline, q, pages, result) {
  let [events, next] = [[], {}];
  for (let page = 0; page < pages && next; page++) {
    const found = await ask("search", { pipeline, q, ...next });
    const shown = new Set(events.map(({ id }) => id));
    const older = found.events.filter(({ id }) => !shown.has(id));
    events = [...older.map((event) => ({ pipeline, ...event })), ...events];
    next = found.next_cursor === null ? null : { cursor: found.next_cursor };
    result.isPartial ||= !next && !found.complete;
  }
  result.events.push(...events);
  result.hasOlder ||= Boolean(next);
}

const search = new Query(async ({ names, q, pages }) => {
  const result = { events: [], errors: [], isPartial: false, hasOlder: false };
  for (const pipeline of names) {
    await searchOne(pipeline, q, pages, result).catch((error) =>
      result.errors.push(`${pipeline} could not be searched: ${error.message}`),
    );
  }
  return result;
});
let textInForm;

function row(event) {
  const { pipeline, id, ref } = event;
  const [label, tone, explain] = PLACES[event.place];
  const cells = [
    pipeline,
    element("code", {}, ref ? link(href({ pipeline, event: ref, group: "", after: "" }), id) : id),
    element("span", {}, event.topic, element("small", {}, event.type ?? "")),
    event.key ?? "–",
    time(event.created_at),
    pill(label, tone),
    explain(event),
  ];
  return { key: JSON.stringify([pipeline, id]), cells };
}

function conclusion({ events, errors, isPartial, hasOlder }, pages) {
  if (hasOlder) return note("Older rows have not been searched yet.", link(href({ pages: pages + 1 }), "Search older"));
  if (isPartial) return note("The search could not cover every event, so there may be more.");
  if (events.length > 0 || errors.length > 0) return null;
  return note("No event has that id or key. It was never committed, or it has been cancelled, pruned or erased.");
}

export function showSearch(pipelines, { q, pages: given }) {
  if (q !== textInForm) byId("search-text").value = (textInForm = q) ?? "";
  byId("search").hidden = !q;
  if (!q) return search.forget();
  const pages = Math.min(Number(given) || 1, MAX_PAGES);
  const changesOf = (pipeline) => [countsOf(pipeline), pipeline.status?.pending === 0, pipeline.status?.scheduled];
  const counts = pipelines.map(changesOf).join();
  const found = search.use({ names: pipelines.map(({ name }) => name), q, pages }, counts);
  setText(byId("search-title"), `Where is “${q}”?`);
  setText(byId("search-time"), found.readAt ? `as of ${found.readAt.toLocaleTimeString()}` : "");
  const headings = ["Pipeline", "Id", "Topic and type", "Key", "Created", "Place", ""];
  const show = (result) => [
    result.events.length > 0 && table(headings, result.events.map(row)),
    ...result.errors.map((error) => note(element("span", { className: "error" }, error))),
    conclusion(result, pages),
  ];
  patch(byId("search-results"), ...answer(found, show));
}

byId("search-form").onsubmit = (submission) => {
  submission.preventDefault();
  invalidateQueries();
  go({ q: byId("search-text").value.trim(), pages: "" });
};
byId("search-close").onclick = () => go({ q: "", pages: "" });
