// The slow log and the ACL log of all nodes.

import { explain, get } from "../parts/api.js";
import { card, code, el, heading, patch, pill, quiet, table } from "../parts/dom.js";
import { count, duration, moment } from "../parts/format.js";

/**
 * @typedef {{at_ms: number, node: string, client: string, client_name: string}} Entry
 * @typedef {Entry & {took_ms: number, args: string[]}} SlowCommand
 * @typedef {Entry & {count: number, user: string, reason: string, object: string}} Denial
 */

/** A longer command is folded to this many characters. */
const SHORT = 70;

const when = { "Time": (/** @type {Entry} */ e) => el("time", "", moment(e.at_ms)), "Node": (/** @type {Entry} */ e) => e.node };
const client = (/** @type {Entry} */ e) => el("span", "whole", e.client_name && code(`${e.client_name} `), quiet(e.client));

/** @type {import("../parts/api.js").Opener} */
export default function open(root) {
  const slow = el("div", ""), denied = el("div", "");
  root.append(heading("Logs"), card("slowlog", "Slow commands", "the latest, on all nodes", slow), card("acllog", "Refused by ACL", "the latest, on all nodes", denied));

  /**
   * The commands that have been unfolded.
   * @type {Set<string>}
   */
  const unfolded = new Set();
  let showSlow = () => {};
  slow.addEventListener("click", ({ target }) => {
    const id = target instanceof HTMLElement && target.dataset.entry;
    if (id && !unfolded.delete(id)) unfolded.add(id);
    if (id) showSlow();
  });
  /** @param {SlowCommand} c */
  function command(c) {
    const text = c.args.join(" "), id = `${c.node} ${c.at_ms} ${c.took_ms}`, whole = unfolded.has(id);
    if (text.length <= SHORT) return code(text);
    return el("span", "", code(whole ? text : `${text.slice(0, SHORT)}…`), " ",
      el("button", { class: "slight", "data-entry": id, "aria-expanded": String(whole) }, whole ? "Less" : "More"));
  }

  async function refreshSlow() {
    /** @type {SlowCommand[]} */
    const entries = await get("slowlog");
    showSlow = () => patch(slow, table(entries, { "Command": command, "#Took": (c) => el("b", "", duration(c.took_ms)), "Client": client, ...when }, "No slow commands."));
    showSlow();
  }

  async function refreshDenied() {
    /** @type {Denial[]} */
    const entries = await get("acllog");
    patch(denied, table(entries, {
      "Refused": (d) => el("span", "", pill("", d.reason === "auth" ? "login" : d.reason), d.reason !== "auth" && code(` ${d.object}`)),
      "User": (d) => code(d.user), "#Times": (d) => count(d.count), "Client": client, ...when,
    }, "Nothing has been refused."));
  }

  // A user may be allowed one log and not the other.
  const sayIn = (/** @type {HTMLElement} */ place) => (/** @type {unknown} */ error) => patch(place, el("p", "empty", explain(error)));
  return { refresh: async () => void (await Promise.all([refreshSlow().catch(sayIn(slow)), refreshDenied().catch(sayIn(denied))])) };
}
