// The page's line to the server: polls what the chosen person sees, and sends what they do.

import { byId, el } from "./dom.js";

const POLL_MILLISECONDS = 300;
const EXPLANATIONS = {
  operation_timeout: "Headwater did not respond in time (operation_timeout). It may still act on this.",
  connection_failed: "Headwater is not connected, so it did not receive this.",
  http_error: "Headwater answered with an error (http_error).",
  not_supported_in_threads: "Slash commands are not supported in threads. Mention @Headwater instead.",
  no_options_load_url: "The app has no Options Load URL, so it was not asked for matches.",
  unknown_command: "That is not a command you can use here.",
};

export const session = { state: null, online: true };

let user = new URLSearchParams(location.search).get("user") ?? sessionStorage.getItem("user") ?? "";
// The token has become a cookie, and need not stay in the address bar or the history.
if (new URLSearchParams(location.search).has("token")) history.replaceState(null, "", location.pathname);
let onChange = () => {};
let asked = 0;
let shown = 0;

async function refresh() {
  const turn = ++asked;
  const query = new URLSearchParams({ user, version: session.state?.version ?? "" });
  let state = null;
  let online = true;
  try {
    const response = await fetch(`/page/state?${query}`);
    if (response.status !== 204) state = await response.json();
  } catch {
    online = false;
  }
  // Answers can overtake one another; an older one must not undo a newer one.
  if (turn < shown || query.get("user") !== user) return;
  shown = turn;
  if (!state && online === session.online) return;
  Object.assign(session, { state: state ?? session.state, online });
  if (session.state) onChange();
}

export function watch(listener) {
  onChange = listener;
  const poll = () => refresh().finally(() => setTimeout(poll, POLL_MILLISECONDS));
  poll();
}

export function become(id) {
  user = id;
  sessionStorage.setItem("user", id);
  clearAlerts();
  return refresh();
}

function clearAlerts() {
  byId("alerts").replaceChildren();
  byId("modal-alerts").replaceChildren();
}

function warn(error) {
  const dismiss = el("button.icon", { type: "button", "aria-label": "Dismiss", onclick: clearAlerts }, "×");
  const alert = el("div.alert", { role: "alert" }, el("span", {}, EXPLANATIONS[error] ?? error), dismiss);
  byId(byId("modal").open ? "modal-alerts" : "alerts").replaceChildren(alert);
}

export async function act(deed) {
  clearAlerts();
  let result;
  try {
    const response = await fetch("/page/act", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ ...deed, user: user in session.state.users ? user : session.state.me }),
    });
    result = await response.json();
  } catch {
    result = { ok: false, error: "The local Slack cannot be reached." };
  }
  await refresh();
  if (!result.ok && !result.errors) warn(result.error);
  return result;
}
