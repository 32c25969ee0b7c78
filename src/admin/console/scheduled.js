// The events that wait for their time, soonest first. The section shows only while there are some.

import { actionButton, unschedule } from "./actions.js";
import { ask } from "./api.js";
import { answer, buttons, byId, element, link, note, patch, setText, table } from "./dom.js";
import { count, duration, time } from "./format.js";
import { Query } from "./query.js";
import { href } from "./route.js";

const PAGE_SIZE = 20;

const page = new Query((request) => ask("scheduled", { ...request, limit: PAGE_SIZE }));

function summarize({ scheduled, scheduled_is_estimate: isEstimate, scheduled_overdue_seconds: overdue }) {
  const waiting = `${isEstimate ? "~" : ""}${count(scheduled)} waiting`;
  return overdue > 0 ? `${waiting} · the oldest is ${duration(overdue)} overdue` : waiting;
}

function showPage({ events, next }, pipeline, view) {
  const row = ({ id, topic, type, key, due_at: due, last_error: error }) => ({
    key: id,
    cells: [
      element("code", {}, id),
      element("span", {}, topic, element("small", {}, type ?? "")),
      key ?? "–",
      time(due),
      error ?? "–",
      buttons(actionButton("Cancel", unschedule({ pipeline, id }), "danger")),
    ],
  });
  const headings = ["Id", "Topic and type", "Key", "Due", "Last error", ""];
  return [
    events.length > 0 ? table(headings, events.map(row)) : note("No scheduled events here."),
    Boolean(view.later || next) &&
      note(view.later ? link(href({ later: "" }), "Soonest") : null, next && link(href({ later: next }), "Later")),
  ];
}

export function showScheduled({ name: pipeline, status }, view) {
  byId("scheduled").hidden = !status?.scheduled;
  if (!status?.scheduled) return page.forget();
  setText(byId("scheduled-summary"), summarize(status));
  const found = page.use(view.later ? { pipeline, after: view.later } : { pipeline }, status.scheduled);
  patch(byId("scheduled-list"), ...answer(found, (data) => showPage(data, pipeline, view)));
}
