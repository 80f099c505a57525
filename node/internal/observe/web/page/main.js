import { Refusal, bytes, clock, count, duration, el, explain, find, get, percent, rate, span } from "./common.js";
import { startBrowser } from "./keys.js";
import { hitRate, showCharts } from "./plots.js";

/**
 * @typedef {Record<string, number>} Point
 * @typedef {{width_ms: number, keys: number[], bytes: number[]}} Forecast
 * @typedef {{at_ms: number, term: number, clock_skew_ms: number, digest: string, memory_bytes: number, clients: number}} Figures
 * @typedef {{name: string, role: string, client_addr: string, version: string, stale: boolean, entries_behind: number, figures: Figures|null}} Member
 * @typedef {{at_ms: number, node: string, took_ms: number, args: string[]}} SlowCommand
 * @typedef {{
 *   at_ms: number, node: string, leader: string, verdict: "healthy"|"degraded"|"no-quorum", reasons: string[], nodes: Member[],
 *   keys: number, volatile_keys: number, maxmemory_bytes: number, slow_cycle_budget_ms: number, fast_cycle_budget_ms: number,
 *   import: {name: string, phase: string, seconds: number, idle_seconds: number}|null,
 *   step_ms: number, points: Point[], forecasts: Forecast[], events: {at_ms: number, kind: string, text: string}[]
 * }} Overview
 */

const POLL_MS = 2000;
const VERDICTS = { "healthy": "Healthy", "degraded": "Degraded", "no-quorum": "No quorum" };
const COLUMNS = [...document.querySelectorAll("#nodes th")].map((th) => th.textContent?.trim());

/** @param {string} tone @param {string} state @param {string} why */
function showVerdict(tone, state, why) {
  // A screen reader repeats whatever is written here.
  if (find("#state").textContent === state && find("#why").textContent === why) return;
  find("#verdict").className = tone;
  find("#state").textContent = state;
  find("#why").textContent = why;
  document.title = `${state} · Mayfly`;
}

/** @param {Overview} o */
function showTiles(o) {
  const p = o.points.at(-1), hits = p ? hitRate(p) : null;
  const tiles = [
    ["Leader", o.leader || "none", `${o.nodes.filter((n) => !n.stale).length} of ${o.nodes.length} nodes answering`],
    ["Expiry lag, p99", p?.expiry_lag_p99_ms ? duration(p.expiry_lag_p99_ms) : "–", `${count(p?.overdue_keys ?? 0)} overdue`],
    ["Keys", count(o.keys), `${count(o.volatile_keys)} with a deadline`],
    ["Operations", p ? rate(p.ops_per_s) : "–", `${rate(p?.expired_per_s ?? 0)} expiring`],
    ["Hit rate", hits === null ? "–" : percent(hits), `${rate(p?.misses_per_s ?? 0)} missing`],
    ["Memory", p ? bytes(p.memory_bytes) : "–", o.maxmemory_bytes ? `of ${bytes(o.maxmemory_bytes)}` : "no limit"],
  ];
  find("#tiles").replaceChildren(...tiles.map(([name, value, note]) => el("div", "", el("dt", "", name), el("dd", "", value, el("small", "", note)))));
}

/** @param {Overview["import"]} i */
function showImport(i) {
  find("#import").hidden = !i;
  if (i) find("#import").replaceChildren(el("b", "", `Import in progress: ${i.name}. `), `It is ${i.phase}, began ${span(i.seconds * 1000)} ago, and was last heard of ${span(i.idle_seconds * 1000)} ago. Other writes and backups are refused until it ends.`);
}

/** @param {Member} n @param {number} now */
function nodeRow(n, now) {
  const f = n.figures, role = n.stale ? "unreachable" : n.role;
  const note = n.stale && f ? `stale for ${span(now - f.at_ms)}` : n.client_addr;
  const figures = f
    ? [String(f.term), count(n.entries_behind), duration(f.clock_skew_ms), f.digest === "differs" ? el("span", "pill differs", f.digest) : f.digest === "agreed" ? f.digest : "pending", bytes(f.memory_bytes), count(f.clients)]
    : Array(6).fill("–");
  const cells = [el("span", "", el("b", "", n.name), el("small", "", note)), el("span", `pill ${role}`, role), ...figures, n.version];
  return el("tr", n.stale ? "stale" : "", ...cells.map((content, i) => {
    const cell = el("td", "", content);
    cell.dataset.label = COLUMNS[i];
    return cell;
  }));
}

/** Leaves an unchanged list alone, so that its text can be selected. @param {string} selector @param {HTMLElement[]} items @param {string} empty */
function showLog(selector, items, empty) {
  const list = find(selector), shown = items.length ? items : [el("li", "quiet", empty)];
  if (list.textContent !== shown.map((item) => item.textContent).join("")) list.replaceChildren(...shown);
}

/** @param {Overview} o */
function show(o) {
  const expiring = o.points.at(-1)?.expired_per_s ? " Keys are expiring on time." : "";
  const idle = o.keys === 0 ? " The cache is empty." : expiring;
  showVerdict(o.verdict, VERDICTS[o.verdict], o.reasons.length ? `${o.reasons.join("; ")}.` : `${o.leader} leads and every node is in step.${idle}`);
  find("#source").textContent = `Seen from ${o.node} at ${clock(o.at_ms)}`;
  find("#figures").hidden = false;
  find("#figures").className = "";
  showImport(o.import);
  showTiles(o);
  find("#nodes tbody").replaceChildren(...o.nodes.map((n) => nodeRow(n, o.at_ms)));
  showCharts(o);
  showLog("#events", o.events.toReversed().map((e) => el("li", "", el("time", "", clock(e.at_ms)), el("span", `pill ${e.kind}`, e.kind), e.text)), "Nothing has happened yet.");
}

async function refreshOverview() {
  try {
    show(await get("overview"));
  } catch (error) {
    const figures = find("#figures"), status = error instanceof Refusal ? error.status : 0;
    figures.className = "stale";
    const state = status === 503 ? "Not serving" : status ? "Refused" : "No contact";
    showVerdict("offline", state, explain(error) + (figures.hidden ? "" : " The figures below are stale."));
  }
}

async function refreshSlowlog() {
  try {
    /** @type {SlowCommand[]} */
    const entries = await get("slowlog");
    showLog("#slowlog", entries.map((c) =>
      el("li", "", el("time", "", clock(c.at_ms)), el("span", "pill", c.node), el("b", "", duration(c.took_ms)), el("code", "", c.args.join(" ")))), "No slow commands.");
  } catch (error) {
    showLog("#slowlog", [], explain(error));
  }
}

async function poll() {
  if (!document.hidden) await Promise.all([refreshOverview(), refreshSlowlog()]);
  setTimeout(poll, POLL_MS);
}

poll();
startBrowser();
