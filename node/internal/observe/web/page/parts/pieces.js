// Pieces that more than one view shows.

import { user } from "./api.js";
import { code, el, keyLink, link, notice, pill, quiet, table } from "./dom.js";
import { bytes, moment, rate, share, span } from "./format.js";
import { around } from "./plots.js";

/**
 * @typedef {import("./api.js").Client} Client
 * @typedef {import("./api.js").Use} Use
 */

/** @param {import("./api.js").Event[]} events Oldest first. @param {number} now */
export function timeline(events, now) {
  if (events.length === 0) return el("p", "empty", "Nothing happened in this time.");
  const witnessed = ["departure", "alert"];
  return el("ol", "log", ...events.slice().reverse().map((e) => el("li", "",
    link("history", around(e.at_ms, now), el("time", "", moment(e.at_ms))), pill(e.kind),
    el("span", "", e.text, e.values && ` ${e.values}`, e.alert && quiet(` ${e.alert}`),
      e.seen_by && witnessed.includes(e.kind) && quiet(` seen by ${e.seen_by.join(", ")}`)))));
}

/** @param {string[]} silent */
export const silence = (silent) =>
  silent.length > 0 && notice("degraded", `No answer from ${silent.join(", ")}, whose clients are missing from these figures.`);

/** @param {boolean} hidden */
export const withheld = (hidden) => hidden && notice("", "Keys that your user may not list are left out.");

export const notSampling = () =>
  user.current?.samples_keys === false && notice("", "This node runs with --no-key-sampling, so it adds nothing to the estimates here.");

/** @param {import("./api.js").Growth} g */
export const describeGrowth = (g) =>
  `The data has grown by ${bytes(g.bytes_per_s * 60)} a minute for the last ${span(g.over_ms)}.` +
  (g.full_in_ms ? ` At that rate it reaches maxmemory in about ${span(g.full_in_ms)}.` : "");

/** @param {Client} c */
export const clientLink = ({ name, user, library, host }) =>
  link("clients", { name, user, library, host }, code(name || `${user}@${host}`));

/**
 * The key that has an outsize part of the load, if one does.
 * @param {{total: Use, keys: import("./api.js").HotKey[]}} hot
 */
export function hotSpot({ total, keys: [key] }) {
  const LEAST_RATE = 10, LEAST_SHARE = 0.3, uses = total.reads_per_s + total.writes_per_s;
  if (!key || key.calls_per_s < Math.max(LEAST_RATE, LEAST_SHARE * uses)) return false;
  const sender = key.clients?.[0];
  return el("p", { id: "hot-spot", class: "notice finding" }, el("b", "", "One key is hot. "), keyLink(key.db, key.name),
    ` takes about ${share(key.calls_per_s, uses)} of all reads and writes, ${rate(key.calls_per_s)}.`,
    sender && el("span", "", ` ${share(sender.calls_per_s, key.calls_per_s)} of that comes from `, clientLink(sender), "."));
}

/**
 * A table of text, as the node has laid it out.
 * @param {import("./api.js").Table} t @param {(text: string, row: number) => Node} [first]
 */
export function textTable(t, first) {
  const columns = t.columns.map((name, i) => [name, (/** @type {number} */ row) => (first && i === 0 ? first(t.rows[row][0], row) : code(t.rows[row][i]))]);
  return table([...t.rows.keys()], Object.fromEntries(columns), "None here.");
}
