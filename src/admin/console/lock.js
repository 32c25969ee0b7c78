// The admin token, without which the console shows no payload and takes no action.

import { get, token } from "./api.js";
import { byId, setText } from "./dom.js";

const OFF = "Payloads and actions are off. Start the relay with OUTFERRY_ADMIN_TOKEN to turn them on.";

let relayHasToken = false;

export const isUnlocked = () => relayHasToken && token.get() !== null;
export const whyLocked = () => (relayHasToken ? "Unlock the console with the admin token first." : OFF);
export const lockState = () => ({ disabled: !isUnlocked(), title: isUnlocked() ? "" : whyLocked() });

export function showLock(hasToken) {
  relayHasToken = hasToken;
  Object.assign(byId("lock"), { disabled: !hasToken, title: hasToken ? "" : OFF });
  setText(byId("lock"), !hasToken ? "Read-only" : isUnlocked() ? "Lock" : "Unlock");
}

// `render` must not need the relay, so that Lock hides a payload while the relay is away too.
export function setUpLock(render) {
  byId("token-form").onsubmit = async (submission) => {
    submission.preventDefault();
    const bearer = byId("token").value.trim();
    try {
      await get("token", {}, { bearer });
      token.set(bearer);
      byId("token-dialog").close();
      render();
    } catch (error) {
      setText(byId("token-error"), `Not unlocked: ${error.message}`);
    }
  };
  byId("token-cancel").onclick = () => byId("token-dialog").close();
  byId("token-dialog").onclose = () => {
    byId("token").value = "";
    setText(byId("token-error"), "");
  };
  byId("lock").onclick = () => {
    if (!isUnlocked()) return byId("token-dialog").showModal();
    token.forget();
    render();
  };
}
