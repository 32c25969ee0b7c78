// The chosen pipeline's replays, and the record of what operators have done to it.

import { act, actionButton, cancelReplay, fillIn, replay } from "./actions.js";
import { ask } from "./api.js";
import { answer, buttons, byId, link, note, once, patch, pill, table } from "./dom.js";
import { count, time } from "./format.js";
import { isUnlocked, lockState, whyLocked } from "./lock.js";
import { countsOf, Query } from "./query.js";
import { href } from "./route.js";

const PAGE_SIZE = 10;

const replays = new Query((request) => ask("replays", request));
const actions = new Query((request) => ask("actions", { ...request, limit: PAGE_SIZE }));

function showReplays(all, pipeline) {
  if (all.length === 0) return [note("No replays.")];
  const row = ({ number, state, done, total, filter, last_error: error }) => {
    const isOver = state === "finished" || state === "cancelled";
    const cancel = !isOver && actionButton("Cancel", cancelReplay({ pipeline, replay: number }));
    const progress = `${state}, ${count(done)} of ${count(total)}`;
    return { key: number, cells: [String(number), progress, filter, error ?? "–", buttons(cancel)] };
  };
  return [table(["Number", "State", "Events", "Last error", ""], [...all].reverse().map(row))];
}

function showActions({ actions: found, next }, view) {
  const row = ({ request_id: key, at, who, action, events, selection, result }) => {
    const outcome = result === "done" ? pill("Done", "calm") : pill("Result unknown", "warn");
    const taken = selection ? `${count(events)}: ${selection}` : "–";
    return { key, cells: [time(at), who, action, taken, outcome] };
  };
  return [
    found.length > 0 ? table(["When", "Who", "Action", "Events", ""], found.map(row)) : note("None is recorded."),
    Boolean(view.before || next) &&
      note(view.before ? link(href({ before: "" }), "Newest") : null, next && link(href({ before: next }), "Older")),
  ];
}

export function showActivity(chosen, view) {
  const pipeline = chosen.name;
  const start = (fields) =>
    act(replay({ pipeline, all: true, ...Object.fromEntries(Object.entries(fields).filter(([, value]) => value)) }));
  Object.assign(byId("replay"), lockState(), { onclick: once(() => fillIn(byId("replay-dialog"), start)) });
  // A replay's progress changes no count, so it is read as often as a query may be.
  const progress = chosen.status?.unfinished_replays ? performance.now() : "";
  patch(byId("replay-list"), ...answer(replays.use({ pipeline }, progress), (d) => showReplays(d.replays, pipeline)));

  if (!isUnlocked()) return patch(byId("action-list"), note(whyLocked()));
  const request = view.before ? { pipeline, after: view.before } : { pipeline };
  const found = actions.use(request, countsOf(chosen) + chosen.status?.paused);
  patch(byId("action-list"), ...answer(found, (data) => showActions(data, view)));
}
