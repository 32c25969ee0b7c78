// One parked event in full.

import { act, fillIn, repair } from "./actions.js";
import { ask } from "./api.js";
import { answer, button, buttons, byId, element, link, muted, note, patch } from "./dom.js";
import { count, plural, time } from "./format.js";
import { isUnlocked, lockState, whyLocked } from "./lock.js";
import { controlsOf } from "./parked.js";
import { countsOf, Query } from "./query.js";
import { go, href } from "./route.js";

const MAX_HELD_LISTED = 50;

const opened = new Query((request) => ask("parked", request));
const content = new Query(({ pipeline, ref }) => ask("payload", { pipeline, ref }));
const held = new Query((request) => ask("parked", { ...request, limit: MAX_HELD_LISTED }));
let shownRef;
let opener;

const verbatim = (text) => element("pre", { tabIndex: 0 }, text);
const part = (className, title, ...nodes) =>
  element("div", { className }, element("h3", {}, title), ...nodes.filter(Boolean));

function showContent(event) {
  const payload = event.payload ?? event.payload_base64;
  const headers = event.headers ?? event.headers_base64;
  const remarks = [
    plural(event.bytes, "byte"),
    "payload_base64" in event && "shown in base64",
    event.truncated && (payload === undefined ? "too large to load" : "only the start; `outferry dead show` has all"),
    headers && `headers ${headers}`,
  ];
  return [payload !== undefined && verbatim(payload), muted(remarks.filter(Boolean).join(" · "))];
}

function showHeld({ events }, total) {
  const describe = ({ ref, id, type, topic }) =>
    element("li", { key: ref }, link(href({ event: ref }), id), element("small", {}, ` ${type ?? topic}`));
  const more = total - events.length;
  return [element("ol", {}, ...events.map(describe)), more > 0 && muted(`and ${plural(more, "more event")}`)];
}

function facts(event) {
  const fields = {
    Id: event.id,
    State: event.state,
    Topic: event.topic,
    Type: event.type,
    Key: event.key,
    "Content type": event.content_type,
    Attempts: count(event.attempts),
    Created: time(event.created_at),
    Parked: time(event.parked_at),
    "Sent again": event.resent_at && time(event.resent_at),
  };
  const given = Object.entries(fields).filter(([, value]) => value !== null);
  return element("dl", {}, ...given.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}

function repairButton({ pipeline, ref }, loaded) {
  const edit = () => {
    byId("repair-payload").value = loaded && !loaded.truncated ? (loaded.payload ?? "") : "";
    fillIn(byId("repair-dialog"), ({ payload }) => act(repair({ pipeline, ref }, payload)));
  };
  return button("Repair…", edit, { key: "repair", ...lockState() });
}

function showEvent(event, counts) {
  if (!event) return [note("This event is no longer parked. Search for its id to see what became of it.")];
  const { pipeline, ref } = event;
  // A repair changes the payload, and with it the time at which the event was sent again.
  const loaded = isUnlocked() ? content.use({ pipeline, ref, version: event.resent_at }, "") : null;
  const payload = loaded ? answer(loaded, showContent) : [muted(`Hidden. ${whyLocked()}`)];
  const waiting = event.held > 0 && answer(held.use({ pipeline, behind: ref }, counts), (d) => showHeld(d, event.held));
  const canRepair = event.state === "dead" && !event.queued_request;
  return [
    element(
      "div",
      { key: ref, className: "detail" },
      part("facts", "Event", facts(event)),
      part("payload", "Payload", ...payload),
      part("last-error", "Last error", event.last_error ? verbatim(event.last_error) : muted("It has not been tried.")),
      part("held-behind", `Held behind it (${count(event.held)})`, ...(waiting || [muted("None.")])),
      buttons(canRepair && repairButton(event, loaded?.data), ...controlsOf(event)),
    ),
  ];
}

export function showDetail(pipeline, { event: ref }) {
  const section = byId("event");
  if (!isUnlocked()) content.forget();
  if (ref) {
    const counts = countsOf(pipeline);
    const found = opened.use({ pipeline: pipeline.name, ref }, counts);
    patch(byId("event-body"), ...answer(found, ({ events }) => showEvent(events[0], counts)));
  } else {
    patch(byId("event-body"));
  }
  if (ref === shownRef) return;
  if (!shownRef) opener = document.activeElement;
  shownRef = ref;
  section.hidden = !ref;
  (ref ? section : opener?.isConnected ? opener : byId("parked")).focus();
}

byId("event-close").onclick = () => go({ event: "" });
