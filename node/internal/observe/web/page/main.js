// Opens the view that the address names, and keeps it and the verdict up to date.

import { listenForActions } from "./parts/actions.js";
import { Refusal, explain, get, user } from "./parts/api.js";
import { closeCharts } from "./parts/chart.js";
import { el, find, link, patch } from "./parts/dom.js";
import { clock, counted, span } from "./parts/format.js";
import clients from "./views/clients.js";
import expiry from "./views/expiry.js";
import feeds from "./views/feeds.js";
import history from "./views/history.js";
import hot from "./views/hot.js";
import key from "./views/key.js";
import keys from "./views/keys.js";
import logs from "./views/logs.js";
import memory from "./views/memory.js";
import operate from "./views/operate.js";
import overview from "./views/overview.js";

/** @typedef {import("./parts/api.js").Overview} Overview */

const POLL_MS = 2000;
const VERDICTS = { "healthy": "Healthy", "degraded": "Degraded", "no-quorum": "No quorum" };

/** @type {Map<string, import("./parts/api.js").Opener>} */
const VIEWS = new Map(Object.entries({ overview, history, memory, hot, clients, logs, keys, key, feeds, expiry, operate }));
/** The sections of the page when it was only one, to which bookmarks may still lead. */
const OLD_NAMES = new Map([["traffic", "history"], ["activity", "logs"], ["browser", "keys"]]);

/** @type {Overview|undefined} */
let latest;
/** @type {import("./parts/api.js").View} */
let view;
let title = "";

/** @param {string} tone @param {string} state @param {string} why @param {number} alerts */
function showVerdict(tone, state, why, alerts) {
  find("#verdict").className = tone;
  patch(find("#state"), state);
  patch(find("#why"), `${why} `, alerts > 0 && link("", {}, `${counted(alerts, "alert")} firing`));
  document.title = `${state} · ${title} · Mayfly`;
}

/** @param {Overview} o */
function showOverview(o) {
  const led = o.shards.length ? `Each of ${o.shards.length} shards has a leader,` : `${o.leader} leads`;
  const why = o.reasons.length ? `${o.reasons.join("; ")}.` : `${led} and every node is in step.${o.keys ? "" : " The cache is empty."}`;
  showVerdict(o.verdict === "healthy" && o.alerts.length ? "degraded" : o.verdict, VERDICTS[o.verdict], why, o.alerts.length);
  patch(find("#source"), `${user.current?.user ?? ""} on ${o.node}, ${clock(o.at_ms)}`);
  const i = o.import;
  find("#import").hidden = !i;
  if (!i) return;
  patch(find("#import"), el("b", "", `Import in progress: ${i.name}. `),
    `It is ${i.phase}, began ${span(i.seconds * 1000)} ago, and was last heard of ${span(i.idle_seconds * 1000)} ago. Other writes and backups are refused until it ends.`);
}

/** Reports whether the node has answered at all. */
async function refreshOverview() {
  try {
    user.current ??= await get("user");
    latest = /** @type {Overview} */ (await get("overview"));
    showOverview(latest);
    return true;
  } catch (error) {
    const status = error instanceof Refusal ? error.status : 0, answered = status === 403;
    const state = status === 503 ? "Not serving" : status ? "Refused" : "No contact";
    showVerdict("offline", state, explain(error) + (latest && !answered ? " The figures below are stale." : ""), 0);
    return answered;
  }
}

async function refreshView() {
  const refreshed = view;
  let failure = "";
  try {
    await refreshed.refresh(latest);
  } catch (error) {
    failure = explain(error);
  }
  if (refreshed !== view) return;
  find("#failure").hidden = !failure;
  patch(find("#failure"), failure);
}

function open() {
  const [, path = "", query = ""] = location.hash.match(/^#\/?([^?]*)\??(.*)$/) ?? [];
  const name = OLD_NAMES.get(path) ?? (VIEWS.has(path) ? path : "overview"), root = el("div", name);
  const capital = (/** @type {string} */ word) => word[0].toUpperCase() + word.slice(1), section = name === "key" ? "keys" : name;
  title = capital(name);
  patch(find("nav"), ...[...VIEWS.keys()].filter((each) => each !== "key").map((each) =>
    el("a", { href: each === "overview" ? "#/" : `#/${each}`, "aria-current": each === section ? "page" : "false" }, capital(each))));
  closeCharts();
  find("#failure").hidden = true;
  find("main").replaceChildren(root);
  view = (VIEWS.get(name) ?? overview)(root, new URLSearchParams(query));
}

let reachable = false;

async function poll() {
  if (!document.hidden) {
    const wasReachable = reachable;
    reachable = await refreshOverview();
    find("main").className = reachable ? "" : "stale";
    view.follow?.(latest);
    if (reachable && !(view.still && wasReachable)) await refreshView();
  }
  setTimeout(poll, POLL_MS);
}

addEventListener("hashchange", () => {
  open();
  scrollTo(0, 0);
  find("main").focus({ preventScroll: true });
  refreshView();
});
listenForActions(refreshView);
open();
poll();
