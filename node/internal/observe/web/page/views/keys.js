// Finds keys by pattern.

import { get } from "../parts/api.js";
import { card, el, field, heading, keyLink, link, patch, pill, searchForm, table } from "../parts/dom.js";
import { bytes, clock, ttlSince, typeName } from "../parts/format.js";

/**
 * @typedef {{name: string, full_name?: string, type: string, bytes: number, ttl_ms: number}} Key
 * @typedef {{cursor: string, keys: Key[]}} KeyPage
 */

/** A request looks at only so many keys, so a page of a rare pattern takes several. */
const PAGE_KEYS = 25, MOST_REQUESTS = 100;

/** @type {import("../parts/api.js").Opener} */
export default function open(root, query) {
  const match = query.get("match") ?? "", db = Number(query.get("db")) || 0, first = query.get("cursor") ?? "0", body = el("div", "");
  root.append(heading("Keys"), el("div", "card searches",
    searchForm("keys", field("Pattern", { id: "match", name: "match", value: match, placeholder: "session:*", maxlength: "256" }),
      field("Database", { name: "db", type: "number", min: "0", max: "255", value: String(db) }), el("button", "", "Search")),
    searchForm("key", field("Or one key's name", { name: "name", required: "" }),
      el("input", { type: "hidden", name: "db", value: String(db) }), el("button", "", "Open"))), body);
  let show = () => {};
  return {
    still: true,
    follow: () => show(), // the TTLs run on
    async refresh() {
      /** @type {Key[]} */
      const keys = [];
      let cursor = first, requests = 0;
      do {
        /** @type {KeyPage} */
        const page = await get("keys", { match, db, cursor });
        keys.push(...page.keys);
        cursor = page.cursor;
        requests++;
      } while (cursor !== "0" && keys.length < PAGE_KEYS && requests < MOST_REQUESTS && root.isConnected);
      const readAt = Date.now();
      show = () => patch(body, card("keys", match ? `Keys that match ${match}` : "All keys", `as of ${clock(readAt)}, in no order`, table(keys, {
        "Key": (k) => keyLink(db, k.full_name ?? k.name, k.name),
        "Type": (k) => pill("", typeName(k.type)),
        "#Memory": (k) => bytes(k.bytes),
        "#TTL": (k) => ttlSince(k.ttl_ms, readAt),
      }, cursor === "0" ? "No keys found." : "None in this stretch of the keyspace. Try the next page."),
      el("div", "pager", first !== "0" && link("keys", { match, db }, "First page"), cursor !== "0" && link("keys", { match, db, cursor }, "Next page →"))));
      show();
    },
  };
}
