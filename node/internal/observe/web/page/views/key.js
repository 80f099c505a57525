// What is in one key.

import { actionButton, lockedOut } from "../parts/actions.js";
import { Refusal, get, user } from "../parts/api.js";
import { card, code, el, link, notice, patch, tiles } from "../parts/dom.js";
import { bytes, moment, ttlSince, typeName } from "../parts/format.js";
import { textTable } from "../parts/pieces.js";

/**
 * @typedef {{
 *   type: string, ttl_ms: number|null, bytes: number|null, length: number|null, unit: string, text: string|null,
 *   tables: import("../parts/api.js").Table[], next: string
 * }} KeyView
 */

/** @param {KeyView} v @param {number} db @param {string} key */
function actions(v, db, key) {
  const seconds = v.ttl_ms && v.ttl_ms > 0 ? Math.ceil(v.ttl_ms / 1000) : 3600;
  return [
    actionButton({
      label: "Set TTL", question: "Give this key a TTL?", subject: key, order: { action: "set-ttl", db, key },
      input: { label: "Seconds from now", name: "ttl_seconds", type: "number", value: String(seconds) },
    }),
    v.ttl_ms !== -1 && actionButton({
      label: "Remove TTL", question: "Keep this key for good?", subject: key, order: { action: "set-ttl", db, key, ttl_seconds: -1 },
    }),
    actionButton({
      label: "Delete", harmful: true, question: "Delete this key?", subject: key, consequence: "It goes from every node, and this cannot be undone.",
      order: { action: "delete-key", db, key },
    }),
  ];
}

/** @param {KeyView} v @param {number} db @param {number} readAt */
const figures = (v, db, readAt) => tiles([
  ["Type", typeName(v.type), `in database ${db}`],
  ["TTL", v.ttl_ms === null ? "–" : ttlSince(v.ttl_ms, readAt), v.ttl_ms === null ? "not for your user" : v.ttl_ms < 0 ? "it does not expire" : `until ${moment(readAt + v.ttl_ms)}`],
  ["Memory", v.bytes === null ? "–" : bytes(v.bytes), v.bytes === null ? "not for your user" : "with its name"],
  ["Length", v.length?.toLocaleString("en") ?? "–", v.unit || "it is shown whole"],
]);

/** @type {import("../parts/api.js").Opener} */
export default function open(root, query) {
  const name = query.get("name") ?? "", db = Number(query.get("db")) || 0, cursor = query.get("cursor") ?? undefined, path = query.get("path") ?? undefined;
  const buttons = el("div", "buttons"), body = el("div", { id: "value" }), here = { db: db || undefined, name };
  root.append(el("div", "heading", el("h1", "", code(name || '""')), buttons), body);

  let showAgain = () => {};
  /** @param {KeyView} v @param {number} readAt */
  function show(v, readAt) {
    showAgain = () => show(v, readAt);
    const inside = (/** @type {string[]} */ paths) => (/** @type {string} */ text, /** @type {number} */ row) => link("key", { ...here, path: paths[row] }, code(text));
    const stretch = v.type === "string" && (cursor || v.next) && `from byte ${Number(cursor ?? 0).toLocaleString("en")}`;
    patch(buttons, ...actions(v, db, name));
    patch(body, figures(v, db, readAt),
      v.text !== null && card("text", path ? `Value at ${path}` : "Value", stretch, el("pre", { class: "scroll", tabindex: "0" }, v.text)),
      ...v.tables.map((t, i) => card(`table${i}`, t.title, "", textTable(t, t.paths && inside(t.paths)))),
      el("div", "pager", path && link("key", here, "Whole document"), cursor && link("key", { ...here, path }, "First page"),
        v.next && link("key", { ...here, path, cursor: v.next }, "Next page →")));
  }

  return {
    still: true,
    follow: () => showAgain(), // the TTL runs on
    async refresh() {
      if (user.current?.locked) return patch(body, notice("", ...lockedOut(user.current.locked)));
      try {
        show(await get("key", { db, name, cursor, path }), Date.now());
      } catch (error) {
        if (!(error instanceof Refusal && error.status === 404)) throw error;
        showAgain = () => {};
        patch(buttons);
        patch(body, notice("", `There is no such key in database ${db}. It may have expired, or been deleted. `, link("keys", { db }, "Browse the keys")));
      }
    },
  };
}
