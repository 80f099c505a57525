// The first page: what is wrong, and the figures that whoever is on call looks at first.

import { get } from "../parts/api.js";
import { address, card, el, link, patch, pill, quiet, table, tiles } from "../parts/dom.js";
import { DAY, bytes, count, duration, moment, rate, share, span } from "../parts/format.js";
import { describeGrowth, hotSpot, timeline } from "../parts/pieces.js";
import { addCharts, around, grid, lately } from "../parts/plots.js";

/**
 * @typedef {import("../parts/api.js").Overview} Overview
 * @typedef {import("../parts/api.js").Member} Member
 */

const EVENTS_SHOWN = 8;

/** @param {import("../parts/api.js").Alert} a @param {number} now */
const alertCard = (a, now) =>
  el("article", `notice alarm ${a.critical ? "offline" : "degraded"}`,
    el("div", "caption", el("h2", "", a.cause), quiet(`${a.name}, for ${span(Math.max(now - a.since_ms, 0))}, since ${moment(a.since_ms)}`)),
    el("p", "", el("b", "", "What to do: "), `${a.step} `,
      a.view === "history" ? link("history", around(a.since_ms, now), "See when it began") : link(a.view, {}, `Open ${a.view}`)));

/**
 * Whether growth is worth a line on the first page: a tenth more in a day, or full within a week.
 * @param {import("../parts/api.js").Growth} g @param {Overview} o
 */
const matters = (g, o) => (g.bytes_per_s * DAY) / 1000 > (o.points.at(-1)?.memory_bytes ?? 0) / 10 || (g.full_in_ms ?? Infinity) < 7 * DAY;

/** @param {Overview} o */
function figures(o) {
  const p = o.points.at(-1);
  const read = (/** @type {string} */ field, /** @type {(n: number) => string} */ format) => (p ? format(p[field]) : "–");
  const timed = (/** @type {number} */ ms) => (ms ? duration(ms) : "–");
  return tiles([
    ["Errors", read("errors_per_s", rate), p?.errors_per_s ? `${share(p.errors_per_s, p.ops_per_s)} of commands` : "error replies", address("hot"), p?.errors_per_s ? "degraded" : ""],
    ["Latency of reads, p99", read("read_p99_ms", timed), `of writes ${read("write_p99_ms", timed)}`, address("logs")],
    ["Connections", read("clients", count), `${read("ops_per_s", count)} commands a second`, address("clients")],
    ["Resident memory", read("resident_bytes", bytes), "on the largest node", address("history")],
    ["Free disk", read("disk_free_bytes", bytes), `data folder ${read("disk_used_bytes", bytes)}`, address("history")],
    ["Data", read("memory_bytes", bytes), `${count(o.keys)} keys${o.maxmemory_bytes && p ? `, ${share(p.memory_bytes, o.maxmemory_bytes)} of limit` : ", no limit"}`, address("memory")],
  ]);
}

/** @param {Overview} o */
function nodes(o) {
  /** @param {(f: import("../parts/api.js").Figures, n: Member) => import("../parts/dom.js").Child} read */
  const figure = (read) => (/** @type {Member} */ n) => (n.figures ? read(n.figures, n) : "–");
  return table(o.nodes, {
    "Node": (n) => el("span", "", el("b", "", n.name), quiet(n.stale && n.figures ? ` stale for ${span(o.at_ms - n.figures.at_ms)}` : ` ${n.client_addr}`)),
    ...(o.shards.length > 0 && { "Shard": (/** @type {Member} */ n) => n.shard }),
    "Role": (n) => pill(n.stale ? "unreachable" : n.role),
    "#Commands": figure((f) => rate(f.ops_per_s)),
    "#Errors": figure((f) => rate(f.errors_per_s)),
    "#Connections": figure((f) => count(f.clients)),
    "#Resident": figure((f) => bytes(f.resident_bytes)),
    "#Free disk": figure((f) => bytes(f.disk_free_bytes)),
    "#Term": figure((f) => String(f.term)),
    "#Entry lag": figure((_, n) => count(n.entries_behind)),
    "#Clock skew": figure((f) => duration(f.clock_skew_ms)),
    "#Digest": figure((f) => (f.digest === "differs" ? pill("differs") : f.digest === "agreed" ? f.digest : "pending")),
    "#Version": (n) => n.version,
  }, "This node is in no cluster yet.", (n) => (n.stale ? "stale" : ""));
}

/** @param {Overview} o */
function shards(o) {
  const limit = o.maxmemory_bytes / Math.max(o.shards.filter((s) => s.slots).length, 1);
  return card("shards", "Shards", o.slots_to_move ? `${count(o.slots_to_move)} slots are still to move` : "no slot is moving",
    table(o.shards.toSorted((a, b) => a.name.localeCompare(b.name)), {
      "Shard": (s) => el("b", "", s.name),
      "State": (s) => pill(s.verdict),
      "Leader": (s) => s.leader || "none",
      "#Slots": (s) => String(s.slots),
      "#Keys": (s) => count(s.keys),
      "#Data": (s) => `${bytes(s.memory_bytes)}${limit ? `, ${share(s.memory_bytes, limit)} of its limit` : ""}`,
    }, ""));
}

/** @type {import("../parts/api.js").Opener} */
export default function open(root) {
  const alerts = el("div", { id: "alerts" }), hot = el("div", ""), top = el("div", ""), charts = grid(), rest = el("div", "");
  root.append(el("h1", "unseen", "Overview"), alerts, hot, top, charts, rest);
  const draw = addCharts(charts, ["Errors", "Read latency", "Write latency", "Commands", "Connections", "Memory"]);
  return {
    async refresh(o) {
      if (!o) return;
      patch(alerts, ...o.alerts.map((a) => alertCard(a, o.at_ms)),
        o.growth && matters(o.growth, o) && el("p", { id: "growing", class: "notice finding" }, el("b", "", "Memory is growing. "), `${describeGrowth(o.growth)} `, link("memory", {}, "See which keys")));
      patch(top, figures(o));
      draw(lately(o), o);
      patch(rest, o.shards.length > 0 && shards(o),
        card("nodes", "Nodes", `${o.nodes.filter((n) => !n.stale).length} of ${o.nodes.length} answering`, nodes(o)),
        card("events", "Latest events", link("history", {}, "All of the history"), timeline(o.events.slice(-EVENTS_SHOWN), o.at_ms)));
      patch(hot, hotSpot(await get("hot")));
    },
  };
}
