import { Chart } from "./chart.js";
import { bytes, clock, count, duration, find, percent, rate, span } from "./common.js";

/**
 * @typedef {import("./main.js").Overview} Overview
 * @typedef {import("./main.js").Point} Point
 * @typedef {import("./chart.js").Plot} Plot
 * @typedef {(point: Point) => number|null} Reader
 */

const MIN_SLOTS = 16;

/** @type {Reader} */
export function hitRate(p) {
  const reads = p.hits_per_s + p.misses_per_s;
  return reads ? (100 * p.hits_per_s) / reads : null;
}

/** A duration of zero means that nothing was timed. @param {string} field @returns {Reader} */
const timed = (field) => (p) => p[field] || null;

/**
 * @param {Overview} o @param {import("./common.js").Format} format
 * @param {Record<string, Reader>} readers @param {Partial<Plot>} [more] @returns {Plot}
 */
function overTime(o, format, readers, more) {
  const end = o.points.at(-1)?.at_ms ?? o.at_ms, byTime = new Map(o.points.map((p) => [p.at_ms, p]));
  const slots = Math.max((end - (o.points[0]?.at_ms ?? end)) / o.step_ms + 1, MIN_SLOTS);
  const times = Array.from({ length: slots }, (_, i) => end - (slots - 1 - i) * o.step_ms);
  const points = times.map((at) => byTime.get(at));
  const series = Object.entries(readers).map(([name, read]) => ({ name, values: points.map((p) => (p ? read(p) : null)) }));
  return { series, format, label: (slot) => clock(times[slot]), ticks: [times[0], (times[0] + end) / 2, end].map(clock), empty: "Nothing measured yet", ...more };
}

/** @param {import("./main.js").Forecast} f @returns {Plot} */
function forecast(f) {
  const whole = f.width_ms * f.keys.length;
  return {
    bars: true, format: count, note: `per ${span(f.width_ms)}`, empty: "Nothing falls due",
    series: [{ name: "Keys", values: f.keys }, { name: "Size", values: f.bytes, format: bytes, legendOnly: true }],
    label: (slot) => `in ${span(slot * f.width_ms)} to ${span((slot + 1) * f.width_ms)}`,
    ticks: ["now", `+${span(whole / 2)}`, `+${span(whole)}`],
  };
}

/** @param {string} field @param {number} budget @returns {Reader} */
const shareOf = (field, budget) => (p) => (p[field] && budget ? (100 * p[field]) / budget : null);

/** @type {Record<string, Record<string, (o: Overview) => Plot>>} */
const sections = {
  "#expiry-charts": {
    "Expiry lag": (o) => overTime(o, duration, { p50: timed("expiry_lag_p50_ms"), p99: timed("expiry_lag_p99_ms") }, { note: "deadline to removal", empty: "No key has expired lately" }),
    "Overdue keys": (o) => overTime(o, count, { Overdue: (p) => p.overdue_keys }, { note: "dead, not yet removed" }),
    "Cycle time": (o) => overTime(o, percent, {
      [`Slow, of ${duration(o.slow_cycle_budget_ms)}`]: shareOf("slow_cycle_ms", o.slow_cycle_budget_ms),
      [`Fast, of ${duration(o.fast_cycle_budget_ms)}`]: shareOf("fast_cycle_ms", o.fast_cycle_budget_ms),
    }, { note: "mean run, share of its budget", empty: "The cycle has not run lately" }),
    "Due in the next minute": (o) => forecast(o.forecasts[0]),
    "Due in the next hour": (o) => forecast(o.forecasts[1]),
    "Due in the next day": (o) => forecast(o.forecasts[2]),
  },
  "#traffic-charts": {
    "Operations": (o) => overTime(o, rate, { Commands: (p) => p.ops_per_s }, { note: "all nodes" }),
    "Read latency": (o) => overTime(o, duration, { p50: timed("read_p50_ms"), p99: timed("read_p99_ms") }, { note: "slowest node", empty: "No reads lately" }),
    "Write latency": (o) => overTime(o, duration, { p50: timed("write_p50_ms"), p99: timed("write_p99_ms") }, { note: "slowest node", empty: "No writes lately" }),
    "Hit rate": (o) => overTime(o, percent, { Hits: hitRate }, { top: 100, empty: "No reads lately" }),
    "Memory": (o) => overTime(o, bytes, { Used: (p) => p.memory_bytes }, { limit: o.maxmemory_bytes, note: o.maxmemory_bytes ? `maxmemory ${bytes(o.maxmemory_bytes)}` : "no maxmemory" }),
    "Expiries and evictions": (o) => overTime(o, rate, { Expired: (p) => p.expired_per_s, Evicted: (p) => p.evicted_per_s }),
  },
};

const charts = Object.entries(sections).flatMap(([parent, plots]) =>
  Object.entries(plots).map(([title, plot]) => ({ chart: new Chart(find(parent), title), plot })));

/** @param {Overview} o */
export function showCharts(o) {
  for (const { chart, plot } of charts) chart.show(plot(o));
}
