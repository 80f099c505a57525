// Why memory is growing: the keys by prefix, and the largest.

import { get } from "../parts/api.js";
import { Chart } from "../parts/chart.js";
import { card, el, gauge, heading, keyLink, notice, patch, pill, prefixLink, shape, table, tiles } from "../parts/dom.js";
import { HOUR, MINUTE, bytes, count, share, span, ttl, typeName } from "../parts/format.js";
import { describeGrowth, notSampling, withheld } from "../parts/pieces.js";
import { addCharts, chosenSpan, spanChoices } from "../parts/plots.js";

/**
 * @typedef {{keys: number, bytes: number, keys_without_ttl: number, bytes_without_ttl: number}} Usage
 * @typedef {Usage & {db: number, prefix: string, within: string[]|null, growth_bytes: number|null, trend_bytes: (number|null)[]}} Prefix
 * @typedef {{db: number, name: string, type: string, bytes: number, ttl_ms: number}} LargeKey
 * @typedef {{
 *   surveyed: boolean, total: Usage, estimated: boolean, keys_read: number, keys_searched: number, trend_ms: number[],
 *   prefixes: Prefix[], largest: LargeKey[], hidden: boolean
 * }} Memory
 * @typedef {Prefix & {id: string, depth: number, children: Branch[]}} Branch
 */

/** A branch starts open if it has this share of the memory, and the line of a prefix is drawn for the largest few. */
const OPEN_SHARE = 0.1, LINES = 5, KEYS_SHOWN = 20;

/**
 * Hangs each prefix under the narrowest that holds it.
 * @param {Prefix[]} prefixes Largest first.
 */
function grow(prefixes) {
  /** @type {Map<string, Branch>} */
  const all = new Map(prefixes.map((p) => [`${p.db} ${p.prefix}`, { ...p, id: `${p.db} ${p.prefix}`, depth: 0, children: [] }]));
  /** @type {Branch[]} */
  const roots = [];
  for (const branch of all.values()) {
    const above = (branch.within ?? []).flatMap((prefix) => all.get(`${branch.db} ${prefix}`) ?? []);
    branch.depth = above.length;
    (above.at(-1)?.children ?? roots).push(branch);
  }
  return roots;
}

/**
 * The narrowest prefix that has most of the growth.
 * @param {Branch[]} branches @param {number} least @returns {Branch|undefined}
 */
function culprit(branches, least) {
  const fastest = branches.slice().sort((a, b) => (b.growth_bytes ?? 0) - (a.growth_bytes ?? 0))[0], growth = fastest?.growth_bytes ?? 0;
  return growth > least ? (culprit(fastest.children, growth / 2) ?? fastest) : undefined;
}

/**
 * Prefixes that do not overlap: one whose children account for it gives way to them.
 * @param {Branch[]} branches @returns {Branch[]}
 */
const parts = (branches) =>
  branches.flatMap((b) => (b.children.reduce((sum, child) => sum + child.bytes, 0) > b.bytes * 0.8 ? parts(b.children) : [b]));

/** @param {Prefix} p */
function sparkline(p) {
  const values = [...p.trend_bytes, p.bytes], top = Math.max(1, ...values.map((v) => v ?? 0));
  const points = values.flatMap((v, i) => (v === null ? [] : [`${((80 * i) / Math.max(values.length - 1, 1)).toFixed(1)},${(17 - (16 * v) / top).toFixed(1)}`]));
  return shape("svg", { class: "spark", viewBox: "0 0 80 18", "aria-hidden": "true" }, shape("polyline", { points: points.join(" ") }));
}

/** @param {number|null} n */
const change = (n) => (n === null ? "–" : `${n > 0 ? "+" : ""}${bytes(n)}`);

/** @param {Memory} m @param {Branch[]} roots @param {Map<string, boolean>} toggled @param {Branch} [blamed] */
function tree(m, roots, toggled, blamed) {
  const isOpen = (/** @type {Branch} */ b) => toggled.get(b.id) ?? (b.bytes >= OPEN_SHARE * m.total.bytes || Boolean(blamed?.within?.includes(b.prefix)));
  /** @param {Branch[]} branches @returns {Branch[]} */
  const visible = (branches) => branches.flatMap((b) => [b, ...(isOpen(b) ? visible(b.children) : [])]);
  const about = m.estimated ? "≈ " : "";
  return table(visible(roots), {
    "Prefix": (b) => el("span", `branch depth${b.depth}`, b.children.length
      ? el("button", { class: "fold", "data-branch": b.id, "aria-expanded": String(isOpen(b)), "aria-label": `Prefixes within ${b.prefix}` })
      : el("span", "fold"), prefixLink(b.db, b.prefix)),
    "#Memory": (b) => gauge(about + bytes(b.bytes), b.bytes, m.total.bytes),
    "#Keys": (b) => about + count(b.keys),
    "#Keys with no TTL": (b) => share(b.keys_without_ttl, b.keys),
    "#Memory with no TTL": (b) => share(b.bytes_without_ttl, b.bytes),
    "#Growth": (b) => el("span", "gauge", change(b.growth_bytes), sparkline(b)),
  }, m.surveyed ? "There are no keys to show." : "The keys have not been looked at yet.", (b) => (b === blamed ? "blamed" : ""));
}

/** @param {Branch} b @param {number} over */
const blame = (b, over) =>
  el("p", { id: "culprit", class: "notice finding" }, el("b", "", "Growing most: "), prefixLink(b.db, b.prefix),
    ` has gained ${bytes(b.growth_bytes ?? 0)} in ${span(over)}. `,
    b.keys_without_ttl ? `${share(b.keys_without_ttl, b.keys)} of its ${count(b.keys)} keys have no TTL.` : `All of its ${count(b.keys)} keys have a TTL.`);

/** @param {Memory} m @param {import("../parts/api.js").Overview} o */
function figures(m, o) {
  const used = o.points.at(-1)?.memory_bytes ?? m.total.bytes, g = o.growth, limit = o.maxmemory_bytes;
  const forecast = !limit ? ["–", "no maxmemory is set"] : used >= 0.99 * limit ? ["Now", `policy ${o.maxmemory_policy}`]
    : g?.full_in_ms ? [`≈ ${span(g.full_in_ms)}`, `forecast; policy ${o.maxmemory_policy}`] : ["–", "no steady growth"];
  return tiles([
    ["Data", bytes(used), limit ? `${share(used, limit)} of ${bytes(limit)}` : "no limit"],
    ["Keys", count(o.keys), `${share(o.keys - o.volatile_keys, o.keys)} with no TTL`],
    ["Growth", g ? `${change(g.bytes_per_s * 60)}/min` : "–", g ? `over the last ${span(g.over_ms)}` : "none that is steady"],
    ["Full in", forecast[0], forecast[1], undefined, (g?.full_in_ms ?? Infinity) < HOUR && o.maxmemory_policy === "noeviction" ? "degraded" : ""],
  ]);
}

/** @type {import("../parts/api.js").Opener} */
export default function open(root, query) {
  const length = chosenSpan(query, HOUR), top = el("div", ""), charts = el("div", "grid halves"), tables = el("div", "");
  root.append(heading("Memory", spanChoices("memory", length)), top, charts, tables);
  const drawTotal = addCharts(charts, ["Size of the data"]), byPrefix = new Chart(charts, "Largest prefixes");
  /** @type {Map<string, boolean>} */
  const toggled = new Map();
  let showTables = () => {};
  tables.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLElement) || !target.dataset.branch) return;
    toggled.set(target.dataset.branch, target.getAttribute("aria-expanded") !== "true");
    showTables();
  });
  return {
    still: length > HOUR,
    async refresh(o) {
      /** @type {Memory} */
      const m = await get("memory", { span_ms: length });
      if (!o) return;
      // A young cluster's charts start where its history does.
      const over = o.at_ms - (m.trend_ms[0] ?? o.at_ms), shown = Math.min(length, Math.max(over, MINUTE));
      const roots = grow(m.prefixes), blamed = culprit(roots, m.total.bytes / 20);
      patch(top, notSampling(), withheld(m.hidden), blamed ? blame(blamed, over) : o.growth && notice("finding", describeGrowth(o.growth)), figures(m, o));
      showTables = () => patch(tables,
        card("prefixes", "By prefix", m.estimated ? `estimated from a sample of ${count(m.keys_read)} keys` : "counted from all keys", tree(m, roots, toggled, blamed)),
        card("largest", "Largest keys", m.keys_searched < m.total.keys ? `among the ${share(m.keys_searched, m.total.keys)} of keys searched so far` : "",
          table(m.largest.slice(0, KEYS_SHOWN), {
            "Key": (k) => keyLink(k.db, k.name),
            "Type": (k) => pill("", typeName(k.type)),
            "#Memory": (k) => gauge(bytes(k.bytes), k.bytes, m.largest[0].bytes),
            "#TTL": (k) => ttl(k.ttl_ms),
          }, "There are no keys to show.")));
      showTables();
      const lines = parts(roots).sort((a, b) => b.bytes - a.bytes).slice(0, LINES);
      byPrefix.show({
        xs: [...m.trend_ms, o.at_ms], range: [o.at_ms - shown, o.at_ms], format: bytes, empty: "No keys", note: m.estimated ? "estimated" : "",
        series: lines.map((p) => ({ name: p.prefix || "no prefix", values: [...p.trend_bytes, p.bytes] })),
      });
      drawTotal(await get("history", { span_ms: shown }), o);
    },
  };
}
