// Asks for the key, then polls the gateway and draws what it says.

import { $, fill, h } from "./dom.js";
import { experimentView } from "./experiment.js";
import { number } from "./format.js";
import { modelsView, plots } from "./plots.js";
import { sessionView } from "./session.js";

const KEY = "firstview:key";
const RECENT_SESSIONS = 8;

let key = new URLSearchParams(location.hash.slice(1)).get("key") ?? sessionStorage.getItem(KEY);
history.replaceState(null, "", location.pathname);

async function get(path) {
  const sent = key;
  const response = await fetch(path, {
    headers: { Authorization: `Bearer ${sent}` },
    signal: AbortSignal.timeout(10_000),
  });
  const body = await response.json();
  if (sent !== key) throw new Error("The console is locked.");
  if ([401, 403].includes(response.status)) lock("That is not this gateway's key.");
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

function lock(why) {
  key = null;
  sessionStorage.removeItem(KEY);
  $("#console").hidden = true;
  $("#gate").hidden = false;
  fill($("#refusal"), why);
}

async function drawStatistics() {
  try {
    const stats = await get("v1/stats");
    sessionStorage.setItem(KEY, key);
    $("#gate").hidden = true;
    $("#console").hidden = false;
    fill($("#facts"), facts(stats));
    fill($("#plots"), plots(stats.history));
    fill($("#models"), modelsView(stats));
    // The buttons would move away under the pointer.
    if (!$("#recent").matches(":hover, :has(:focus-visible)") || !$("#recent button")) {
      fill(
        $("#recent"),
        stats.sessions.slice(0, RECENT_SESSIONS).map((id) => h("button", { onclick: () => explain(id) }, id)),
      );
    }
    await get("readyz");
    fill($("#health"), "Ready").className = "good";
  } catch (error) {
    if (!key) return;
    const problem = error.status ? error.message : "The gateway is not answering.";
    fill($("#health"), problem).className = "bad";
    $("#gate").hidden = !$("#console").hidden;
    fill($("#refusal"), problem);
  }
}

function facts({ totals, products, sockets }) {
  const counts = {
    Events: totals.events,
    Lists: totals.lists,
    Fallbacks: totals.fallbacks,
    Rejected: totals.rejected,
    "Open sockets": sockets,
    Products: products,
  };
  return Object.entries(counts).map(([name, count]) => h("div", h("dt", name), h("dd", number(count))));
}

async function explain(id) {
  $("#session-id").value = id;
  const view = await get(`v1/sessions/${encodeURIComponent(id)}/explanation`).then(sessionView, note);
  if ($("#session-id").value === id) fill($("#session"), view);
}

async function drawExperiment() {
  const none = (error) => [h("h2", "Experiment"), note(error)];
  fill($("#experiment"), await get("v1/experiment").then(experimentView, none));
}

const note = (error) => h("p.muted", error.message);

async function every(ms, draw) {
  if (key && !document.hidden) await draw();
  setTimeout(every, ms, ms, draw);
}

$("#gate").onsubmit = (event) => {
  event.preventDefault();
  key = $("#key").value.trim();
  $("#key").value = "";
  if (/[^ -~]/.test(key)) return lock("That is not this gateway's key.");
  drawStatistics();
  drawExperiment();
};
$("#lookup").onsubmit = (event) => {
  event.preventDefault();
  explain($("#session-id").value);
};
$("#lock").onclick = () => {
  lock();
  location.reload();
};

if (!key) lock();
every(1000, drawStatistics);
every(10_000, drawExperiment);
