// Takes an action: one at a time, on exactly the events that its question counted, and with an honest result.

import { post, Refusal } from "./api.js";
import { button, byId, once, setText } from "./dom.js";
import { plural } from "./format.js";
import { lockState } from "./lock.js";

const TOAST_MS = 6000;
const SLOW_MS = 3000;
const UNKNOWN = "No answer yet; it may still be applied. Look under Recent actions before you try again.";

let toastTimer;
let isActing = false;
let onDone;

export function setUpActions(refresh) {
  onDone = refresh;
  byId("toast").onclick = () => (byId("toast").hidden = true);
}

// Trouble stays on the screen until the next action, or a click on it.
function toast(text, tone = "") {
  Object.assign(byId("toast"), { textContent: text, className: tone, hidden: false });
  clearTimeout(toastTimer);
  if (!tone) toastTimer = setTimeout(() => (byId("toast").hidden = true), TOAST_MS);
}

function confirmed({ verb, text, tone = "", yes = verb }, { events, pipelines, selection }) {
  const dialog = byId("confirm");
  setText(byId("confirm-title"), `${verb} ${plural(events, "event")}?`);
  setText(byId("confirm-selection"), `Pipeline ${Object.keys(pipelines).join(", ")}: ${selection}`);
  setText(byId("confirm-text"), text);
  Object.assign(byId("confirm-yes"), { textContent: yes, className: `primary ${tone}` });
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

async function send(path, parameters, report) {
  const requestId = crypto.getRandomValues(new Uint32Array(3)).join("-");
  const slow = setTimeout(() => toast(UNKNOWN, "warn"), SLOW_MS);
  try {
    const reply = await post(path, { ...parameters, request_id: requestId });
    toast(report(reply) + (reply.warning ? ` Note: ${reply.warning}` : ""));
  } catch (error) {
    if (error instanceof Refusal) throw error;
    toast(`${UNKNOWN} (${error.message})`, "warn");
  } finally {
    clearTimeout(slow);
  }
}

// `report` turns the answer into a sentence. With `question`, a dry run counts the events and the operator is asked.
export async function act({ path, parameters, body, question, report }) {
  if (isActing) return;
  isActing = true;
  try {
    if (!question) return await send(path, parameters, report);
    const preview = await post(path, { ...parameters, dry_run: true }, body);
    if (preview.events === 0) return toast("No event matches, so nothing was done.", "warn");
    if (!(await confirmed(question, preview))) return;
    await send(path, { pipeline: parameters.pipeline, confirm: preview.confirm }, report);
  } catch (error) {
    toast(`Nothing was done: ${error.message}`, "bad");
  } finally {
    isActing = false;
    onDone();
  }
}

export const actionButton = (label, action, className = "") =>
  button(label, () => act(action), { key: label, className, ...lockState() });

const queued = (what) => (reply) => `Queued the ${what} of ${plural(reply.queued, "event")}.`;

export const retry = (parameters) => ({
  path: "retry",
  parameters,
  question: !parameters.ref && { verb: "Retry", text: "Events held behind them follow." },
  report: queued("retry"),
});

export const discard = (parameters) => ({
  path: "discard",
  parameters,
  question: {
    verb: "Discard",
    yes: "Discard for good",
    tone: "bad",
    text: "A discarded event is never delivered, and those held behind it are sent. This cannot be undone.",
  },
  report: queued("discard"),
});

export const repair = (parameters, body) => ({
  path: "repair",
  parameters,
  body,
  question: { verb: "Repair", text: "It is sent with the new payload. Both payloads are kept." },
  report: queued("repair"),
});

export const replay = (parameters) => ({
  path: "replay",
  parameters,
  question: { verb: "Replay", text: "The pipeline sends them again, with their ids." },
  report: queued("replay"),
});

export const cancelReplay = (parameters) => ({
  path: "cancel",
  parameters,
  question: { verb: "Cancel the replay of", yes: "Cancel the replay", tone: "bad", text: "They are not sent again." },
  report: () => "The replay is cancelled.",
});

export const unschedule = (parameters) => ({
  path: "unschedule",
  parameters,
  question: { verb: "Cancel", yes: "Cancel for good", tone: "bad", text: "No pipeline will send it." },
  report: ({ queued: events }) =>
    events > 0 ? `Cancelled ${plural(events, "event")}.` : "Nothing was cancelled: the event no longer waits.",
});

// Opens a dialog with a form, and calls `use` with its fields if it is submitted.
export function fillIn(dialog, use) {
  dialog.returnValue = "no";
  dialog.querySelector("button[type=button]").onclick = once(() => dialog.close());
  dialog.onclose = () => {
    const form = dialog.querySelector("form");
    const fields = Object.fromEntries([...form.elements].filter(({ name }) => name).map((f) => [f.name, f.value]));
    form.reset();
    if (dialog.returnValue === "yes") use(fields);
  };
  dialog.showModal();
}
