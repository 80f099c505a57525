// The charts of the cluster's points, which several views share, and the choice of a range of time.

import { Chart } from "./chart.js";
import { address, choices, el, go } from "./dom.js";
import { DAY, HOUR, MINUTE, byteRate, bytes, count, duration, percent, rate } from "./format.js";

/**
 * @typedef {import("./api.js").Overview} Overview
 * @typedef {import("./api.js").Past} Past
 * @typedef {import("./api.js").Point} Point
 * @typedef {import("./chart.js").Plot} Plot
 * @typedef {(point: Point) => number|null} Reader
 * @typedef {Partial<Plot> & {format: Plot["format"], lines: Record<string, Reader>}} Recipe
 */

/** @type {Reader} */
function hitRate(p) {
  const reads = p.hits_per_s + p.misses_per_s;
  return reads ? (100 * p.hits_per_s) / reads : null;
}

/** @param {string} field @returns {Reader} */
const of = (field) => (p) => p[field];
/**
 * For a field whose zero means that nothing was measured.
 * @param {string} field @returns {Reader}
 */
const measured = (field) => (p) => p[field] || null;
/** @param {string} field @param {number} budget @returns {Reader} */
const shareOf = (field, budget) => (p) => (p[field] && budget ? (100 * p[field]) / budget : null);

/** @type {Record<string, (o: Overview) => Recipe>} */
const RECIPES = {
  "Errors": () => ({ format: rate, lines: { "Error replies": of("errors_per_s") }, note: "all nodes" }),
  "Read latency": () => ({ format: duration, lines: { p50: measured("read_p50_ms"), p99: measured("read_p99_ms") }, note: "slowest node", empty: "No reads" }),
  "Write latency": () => ({ format: duration, lines: { p50: measured("write_p50_ms"), p99: measured("write_p99_ms") }, note: "slowest node", empty: "No writes" }),
  "Connections": () => ({ format: count, lines: { Open: of("clients") }, note: "all nodes" }),
  "Memory": (o) => ({
    format: bytes, lines: { Data: of("memory_bytes"), Resident: measured("resident_bytes") }, limit: o.maxmemory_bytes,
    note: o.shards.length ? "all shards; largest node" : "largest node",
  }),
  "Size of the data": (o) => ({
    format: bytes, lines: { Data: of("memory_bytes") }, limit: o.maxmemory_bytes,
    note: o.maxmemory_bytes ? `maxmemory ${bytes(o.maxmemory_bytes)}` : "no maxmemory",
  }),
  "Disk": () => ({ format: bytes, lines: { "Data folder": measured("disk_used_bytes") }, note: "largest node" }),
  "Free disk": () => ({ format: bytes, lines: { Free: measured("disk_free_bytes") }, note: "fullest node" }),
  "Commands": () => ({ format: rate, lines: { Commands: of("ops_per_s") }, note: "all nodes" }),
  "Nodes up": () => ({ format: count, lines: { Reachable: measured("nodes_up") } }),
  "Keys": () => ({ format: count, lines: { Keys: of("keys") } }),
  "Hit rate": () => ({ format: percent, lines: { Hits: hitRate }, top: 100, empty: "No reads" }),
  "Network": () => ({ format: byteRate, lines: { In: of("bytes_in_per_s"), Out: of("bytes_out_per_s") }, note: "clients of all nodes" }),
  "Processor": () => ({ format: percent, lines: { "Of one core": measured("cpu_percent") }, note: "busiest node" }),
  "Expiries and evictions": () => ({ format: rate, lines: { Expired: of("expired_per_s"), Evicted: of("evicted_per_s") } }),
  "Expiry lag": () => ({
    format: duration, lines: { p50: measured("expiry_lag_p50_ms"), p99: measured("expiry_lag_p99_ms") }, note: "deadline to removal", empty: "No key expired",
  }),
  "Overdue keys": () => ({ format: count, lines: { Overdue: of("overdue_keys") }, note: "dead, not yet removed" }),
  "Cycle time": (o) => ({
    format: percent, note: "mean run, share of its budget", empty: "The cycle did not run",
    lines: {
      [`Slow, of ${duration(o.slow_cycle_budget_ms)}`]: shareOf("slow_cycle_ms", o.slow_cycle_budget_ms),
      [`Fast, of ${duration(o.fast_cycle_budget_ms)}`]: shareOf("fast_cycle_ms", o.fast_cycle_budget_ms),
    },
  }),
};

/** @param {Past} past @param {Recipe} recipe @returns {Plot} */
function overTime(past, { lines, ...rest }) {
  const step = past.step_ms, byTime = new Map(past.points.map((p) => [p.at_ms, p]));
  const end = Math.max(past.to_ms, past.points.at(-1)?.at_ms ?? 0), xs = [];
  for (let at = Math.floor(past.from_ms / step) * step + step; at <= end; at += step) xs.push(at);
  const points = xs.map((at) => byTime.get(at));
  const series = Object.entries(lines).map(([name, read]) => ({ name, values: points.map((p) => (p ? read(p) : null)) }));
  return { xs, range: [past.from_ms, end], series, events: past.events, empty: "Nothing was measured", ...rest };
}

/**
 * Adds charts to a grid, and returns what draws them. A drag opens its range in the history.
 * @param {HTMLElement} grid @param {string[]} titles
 */
export function addCharts(grid, titles) {
  /** @param {number} from @param {number} to */
  const zoom = (from, to) => go(address("history", { span: Math.max(Math.round(to - from), MINUTE), to: Math.round(to) }));
  const charts = titles.map((title) => new Chart(grid, title, zoom));
  return (/** @type {Past} */ past, /** @type {Overview} */ o) => charts.forEach((chart, i) => chart.show(overTime(past, RECIPES[titles[i]](o))));
}

/**
 * The overview's own points, over as much of five minutes as they cover.
 * @param {Overview} o @returns {Past}
 */
export function lately(o) {
  const to = o.points.at(-1)?.at_ms ?? o.at_ms;
  return { from_ms: Math.min(o.points[0]?.at_ms ?? to, to - MINUTE), to_ms: to, step_ms: o.step_ms, points: o.points, events: o.events, silent: [] };
}

const SPANS = { "5 min": 5 * MINUTE, "1 hour": HOUR, "6 hours": 6 * HOUR, "24 hours": DAY, "7 days": 7 * DAY };

/** @param {URLSearchParams} query @param {number} fallback */
export const chosenSpan = (query, fallback) => Math.round(Math.min(Math.max(Number(query.get("span")) || fallback, MINUTE), 7 * DAY));

/** @param {string} view @param {number|null} chosen */
export const spanChoices = (view, chosen) =>
  choices("Range of time", Object.entries(SPANS).map(([text, span]) => [text, address(view, { span }), span === chosen]));

/**
 * The query of the history from a little before a moment until well after it.
 * @param {number} at @param {number} now
 */
export function around(at, now) {
  const span = now - at > 20 * MINUTE ? HOUR : Math.max(5 * MINUTE, Math.ceil((2 * (now - at)) / MINUTE) * MINUTE);
  return { span, to: at + span / 2 < now ? at + span / 2 : undefined };
}

export const grid = () => el("div", "grid");
