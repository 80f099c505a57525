// The feeds of a database, and how far behind their consumers are.

import { lockedOut } from "../parts/actions.js";
import { get, user } from "../parts/api.js";
import { code, el, field, heading, keyLink, notice, patch, quiet, searchForm } from "../parts/dom.js";
import { count, counted } from "../parts/format.js";
import { textTable } from "../parts/pieces.js";

/**
 * @typedef {{
 *   stream: string, command: string, match: string, events: string, maxlen: number, dropped: number, length: number|null,
 *   groups: import("../parts/api.js").Table
 * }} Feed
 */

/** @param {Feed} f @param {number} db */
const describe = (f, db) =>
  el("section", "card feed", el("div", "caption", el("h2", "", keyLink(db, f.stream)), quiet(f.command === "FEED" ? "change feed" : "expiry feed")),
    el("p", "", "Records the events ", code(f.events), " of keys that match ", code(f.match), ". ",
      f.length !== null && `It holds ${count(f.length)} of at most ${count(f.maxlen)}. `,
      f.dropped ? el("b", "failure", `It has dropped ${counted(f.dropped, "record")} that a consumer had not read.`) : "It has dropped none."),
    f.groups.rows.length ? textTable(f.groups) : el("p", "empty", "No consumer group reads it."));

/** @type {import("../parts/api.js").Opener} */
export default function open(root, query) {
  const db = Number(query.get("db")) || 0, body = el("div", { id: "feeds" });
  const chooser = searchForm("feeds", field("Database", { name: "db", type: "number", min: "0", max: "255", value: String(db) }), el("button", "", "Show"));
  chooser.className = "inline";
  root.append(heading("Feeds", chooser), body);

  async function refresh() {
    if (user.current?.locked) return patch(body, notice("", ...lockedOut(user.current.locked)));
    /** @type {Feed[]} */
    const feeds = await get("feeds", { db });
    patch(body, ...feeds.map((f) => describe(f, db)),
      feeds.length === 0 && notice("", `Database ${db} has no feed. `, code("FEED ADD"), " records its changes in a stream."));
  }
  // It runs commands as the user, which should not go on unasked.
  return { still: true, refresh };
}
