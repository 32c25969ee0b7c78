import { setUpActions } from "./actions.js";
import { showActivity } from "./activity.js";
import { get } from "./api.js";
import { showDetail } from "./detail.js";
import { byId, setBanner, setText } from "./dom.js";
import { showHistory } from "./history.js";
import { setUpLock, showLock } from "./lock.js";
import { showOverview, showPipelines, worstOf } from "./overview.js";
import { showParked } from "./parked.js";
import { invalidateQueries, setUpQueries } from "./query.js";
import { href, route } from "./route.js";
import { showScheduled } from "./scheduled.js";
import { showSearch } from "./search.js";

const REFRESH_MS = 1000;
const PATIENCE_MS = 5000;

let relay;
let answeredAt;

// Draws the view that the address names from the relay's last answer. Returns the chosen pipeline.
function render() {
  if (!relay) return undefined;
  if (!route().pipeline) history.replaceState(null, "", href({ pipeline: worstOf(relay.pipelines).name }));
  const view = route();
  const chosen = relay.pipelines.find(({ name }) => name === view.pipeline);
  setText(byId("version"), relay.version);
  showLock(relay.has_token);
  showPipelines(relay.pipelines, chosen);
  showSearch(relay.pipelines, view);
  setBanner(byId("missing"), chosen ? null : `There is no such pipeline on this relay: ${view.pipeline}`);
  byId("pipeline").hidden = !chosen;
  if (!chosen) return undefined;
  showOverview(chosen);
  showParked(chosen, view);
  showDetail(chosen, view);
  showScheduled(chosen, view);
  showActivity(chosen, view);
  return chosen;
}

async function refresh() {
  relay = await get("pipelines", {}, { timeoutMs: PATIENCE_MS });
  answeredAt = new Date();
  const chosen = render();
  if (chosen) await showHistory(chosen.name, relay.time_ms, { timeoutMs: PATIENCE_MS });
}

function showContact(error) {
  document.body.classList.toggle("offline", Boolean(error));
  const age = answeredAt ? `, so this page is from ${answeredAt.toLocaleTimeString()}` : "";
  setBanner(byId("offline"), error && `The relay does not answer${age}: ${error.message}`);
}

// One refresh at a time, so that an older answer never replaces a newer one.
let lastRefresh = Promise.resolve();
function enqueueRefresh() {
  lastRefresh = lastRefresh.then(refresh).then(() => showContact(null), showContact);
  return lastRefresh;
}

async function keepRefreshing() {
  await enqueueRefresh();
  setTimeout(keepRefreshing, REFRESH_MS);
}

setUpLock(render);
setUpQueries(render);
setUpActions(() => {
  invalidateQueries();
  enqueueRefresh();
});
addEventListener("hashchange", () => {
  render();
  enqueueRefresh();
});
keepRefreshing();
