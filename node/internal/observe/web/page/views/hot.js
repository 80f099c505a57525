// What is hot: keys, prefixes and commands.

import { get } from "../parts/api.js";
import { card, code, el, gauge, heading, keyLink, patch, prefixLink, quiet, table } from "../parts/dom.js";
import { byteRate, count, duration, percent, rate, share } from "../parts/format.js";
import { clientLink, hotSpot, notSampling, silence, withheld } from "../parts/pieces.js";

/**
 * @typedef {import("../parts/api.js").Use} Use
 * @typedef {import("../parts/api.js").HotKey} HotKey
 * @typedef {{name: string, calls_per_s: number, errors_per_s: number, busy_ms_per_s: number, p50_ms: number, p99_ms: number}} Command
 * @typedef {{
 *   samples: number, total: Use, keys: HotKey[], prefixes: (Use & {db: number, prefix: string})[], commands: Command[],
 *   errors_per_s: Record<string, number>, hidden: boolean, silent: string[]
 * }} Hot
 * @typedef {"reads_per_s"|"writes_per_s"} Kind
 */

const ROWS_SHOWN = 10;

/** @template {Use} Row @param {Row[]} rows @param {Kind} kind */
const hottest = (rows, kind) => rows.filter((row) => row[kind] > 0).sort((a, b) => b[kind] - a[kind]).slice(0, ROWS_SHOWN);

/** @param {Use} u */
const hits = (u) => share(u.reads_per_s - u.misses_per_s, u.reads_per_s);

/** @param {HotKey} k */
const sender = (k) => k.clients?.[0] && el("span", "sender", clientLink(k.clients[0]), quiet(` ${share(k.clients[0].calls_per_s, k.calls_per_s)}`));

/** @param {Hot} h */
function estimates(h) {
  const load = (/** @type {Kind} */ kind) => (/** @type {Use} */ u) => gauge(`≈ ${rate(u[kind])}`, u[kind], h.total[kind]);
  const key = (/** @type {HotKey} */ k) => keyLink(k.db, k.name), prefix = (/** @type {Hot["prefixes"][0]} */ p) => prefixLink(p.db, p.prefix);
  return el("div", "grid halves",
    card("read-keys", "Keys by reads", "estimated", table(hottest(h.keys, "reads_per_s"),
      { "Key": key, "#Reads": load("reads_per_s"), "#Hits": hits, "Mostly from": sender }, "No reads lately.")),
    card("written-keys", "Keys by writes", "estimated", table(hottest(h.keys, "writes_per_s"),
      { "Key": key, "#Writes": load("writes_per_s"), "Mostly from": sender }, "No writes lately.")),
    card("read-prefixes", "Prefixes by reads", "estimated", table(hottest(h.prefixes, "reads_per_s"),
      { "Prefix": prefix, "#Reads": load("reads_per_s"), "#Hit rate": hits, "#Sent": (p) => byteRate(p.bytes_out_per_s) }, "No reads lately.")),
    card("written-prefixes", "Prefixes by writes", "estimated", table(hottest(h.prefixes, "writes_per_s"),
      { "Prefix": prefix, "#Writes": load("writes_per_s") }, "No writes lately.")));
}

/** @param {Hot} h */
function commands(h) {
  const busy = h.commands.reduce((sum, c) => sum + c.busy_ms_per_s, 0), timed = (/** @type {number} */ ms) => (ms ? duration(ms) : "–");
  return card("commands", "Commands", "counted exactly; times leave out the wait for a quorum", table(h.commands, {
    "Command": (c) => code(c.name.toUpperCase().replace("|", " ")),
    "#Calls": (c) => rate(c.calls_per_s),
    "#Errors": (c) => (c.errors_per_s ? el("b", "failure", rate(c.errors_per_s)) : "–"),
    "#Mean": (c) => timed(c.busy_ms_per_s / c.calls_per_s),
    "#p50": (c) => timed(c.p50_ms),
    "#p99": (c) => timed(c.p99_ms),
    "#Share of time": (c) => gauge(percent(busy ? (100 * c.busy_ms_per_s) / busy : 0), c.busy_ms_per_s, busy),
  }, "No commands lately."));
}

/** @type {import("../parts/api.js").Opener} */
export default function open(root) {
  const notes = el("div", ""), body = el("div", "");
  root.append(heading("Hot keys and commands"), notes, body);
  return {
    async refresh() {
      /** @type {Hot} */
      const h = await get("hot"), errors = Object.entries(h.errors_per_s).sort((a, b) => b[1] - a[1]);
      patch(notes, el("p", "quiet", `The last 30 seconds, on all nodes. Estimates rest on a sample of ${count(h.samples)} commands.`),
        notSampling(), silence(h.silent), withheld(h.hidden), hotSpot(h),
        errors.length > 0 && el("p", { id: "errors", class: "notice degraded" }, el("b", "", "Error replies: "), errors.map(([name, n]) => `${name} ${rate(n)}`).join(", ")));
      patch(body, estimates(h), commands(h));
    },
  };
}
