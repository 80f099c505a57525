import { bytes, el, explain, find, get, span } from "./common.js";

/** @typedef {{cursor: string, keys: {name: string, type: string, bytes: number, ttl_ms: number}[]}} KeyPage */

const next = /** @type {HTMLButtonElement} */ (find("#next"));
const value = (/** @type {string} */ selector) => /** @type {HTMLInputElement} */ (find(selector)).value;

/** @type {{cell: HTMLElement, deadline: number}[]} */
let running = [];
let query = { match: "", db: "0", cursor: "0" };
let latest = 0;

function tick() {
  for (const { cell, deadline } of running) {
    const left = deadline - Date.now();
    cell.textContent = left > 0 ? span(left) : "due";
  }
}

async function load() {
  const request = ++latest;
  /** @type {KeyPage} */
  let page = { cursor: "0", keys: [] };
  let note = "";
  try {
    page = await get(`keys?${new URLSearchParams(query)}`);
    if (page.keys.length === 0) note = page.cursor === "0" ? "No keys found." : "None in this stretch of the keyspace. Try the next page.";
  } catch (error) {
    note = explain(error);
  }
  if (request !== latest) return;
  query.cursor = page.cursor;
  next.disabled = page.cursor === "0";
  running = [];
  find("#keys-note").textContent = note || `As of ${new Date().toLocaleTimeString("en-GB")}, from this node's copy.`;
  find("#keys tbody").replaceChildren(...page.keys.map((key) => {
    const cell = el("td", "", "none");
    if (key.ttl_ms >= 0) running.push({ cell, deadline: Date.now() + key.ttl_ms });
    return el("tr", "", el("td", "", el("code", "", key.name)), el("td", "", el("span", "pill", key.type)), el("td", "", bytes(key.bytes)), cell);
  }));
  tick();
}

/** Shows the first page of keys, and keeps their TTLs running. */
export function startBrowser() {
  find("#search").addEventListener("submit", (event) => {
    event.preventDefault();
    query = { match: value("#match"), db: value("#db"), cursor: "0" };
    load();
  });
  next.addEventListener("click", load);
  setInterval(tick, 500);
  load();
}
