// Who is doing it: the clients of all nodes.

import { actionButton } from "../parts/actions.js";
import { get } from "../parts/api.js";
import { address, card, choices, code, el, gauge, heading, keyLink, link, patch, pill, quiet, table } from "../parts/dom.js";
import { byteRate, bytes, count, counted, rate, span } from "../parts/format.js";
import { notSampling, silence } from "../parts/pieces.js";

/**
 * @typedef {import("../parts/api.js").Client} Identity
 * @typedef {Identity & import("../parts/api.js").Use & {input_bytes: number, output_bytes: number, memory_bytes: number}} Load
 * @typedef {Load & {connections: number, keys?: import("../parts/api.js").HotKey[]}} Client
 * @typedef {Load & {node: string, id: number, addr: string, age_ms: number, idle_ms: number, last_command: string, blocked: boolean, subscribed: boolean}} Connection
 * @typedef {{connected: number, clients: Client[], connections: Connection[], silent: string[]}} Clients
 * @typedef {keyof Identity} Trait
 */

/** @type {Record<Trait, string>} */
const TRAITS = { name: "Name", user: "User", library: "Library", host: "Address" };
const ALL_TRAITS = /** @type {Trait[]} */ (Object.keys(TRAITS));
const SUMMED = /** @type {const} */ (["connections", "calls_per_s", "reads_per_s", "writes_per_s", "bytes_in_per_s", "bytes_out_per_s", "output_bytes", "memory_bytes"]);
const ROWS_SHOWN = 50;

/**
 * Adds up the clients that agree in the traits.
 * @param {Client[]} clients @param {Trait[]} traits
 */
function group(clients, traits) {
  /** @type {Map<string, Client>} */
  const groups = new Map();
  for (const c of clients) {
    const id = traits.map((trait) => c[trait]).join("\n"), sum = groups.get(id);
    if (sum) for (const field of SUMMED) sum[field] += c[field];
    else groups.set(id, { ...c });
  }
  return [...groups.values()].sort((a, b) => b.calls_per_s - a.calls_per_s);
}

/** @param {Client[]} groups @param {Trait[]} traits */
function clientTable(groups, traits) {
  const calls = groups.reduce((sum, c) => sum + c.calls_per_s, 0);
  const only = (/** @type {Client} */ c) => Object.fromEntries(traits.map((trait) => [trait, c[trait]]));
  const text = (/** @type {string} */ value) => (value ? code(value) : el("i", "", "none"));
  const [first, ...others] = traits.length > 1 ? traits.filter((trait) => trait !== "library") : traits;
  return table(groups.slice(0, ROWS_SHOWN), {
    [TRAITS[first]]: (c) => el("span", "", link("clients", only(c), text(c[first])), others.length > 0 && el("small", "help", c.library)),
    ...Object.fromEntries(others.map((trait) => [TRAITS[trait], (/** @type {Client} */ c) => text(c[trait])])),
    "#Connections": (c) => count(c.connections),
    "#Commands": (c) => gauge(`≈ ${rate(c.calls_per_s)}`, c.calls_per_s, calls),
    "#Reads": (c) => rate(c.reads_per_s),
    "#Writes": (c) => rate(c.writes_per_s),
    "#In": (c) => byteRate(c.bytes_in_per_s),
    "#Out": (c) => byteRate(c.bytes_out_per_s),
    "#Output buffer": (c) => bytes(c.output_bytes),
    "#Memory": (c) => bytes(c.memory_bytes),
  }, "No client is connected.");
}

/** @param {Connection[]} connections */
const connectionTable = (connections) => table(connections.slice(0, ROWS_SHOWN), {
  "Connection": (c) => el("span", "", code(c.addr), c.name && quiet(` ${c.name}`)),
  "Node": (c) => c.node,
  "Last command": (c) => el("span", "", code(c.last_command.toUpperCase().replace("|", " ")), " ", c.blocked && pill("blocked"), c.subscribed && pill("subscribed")),
  "#Commands": (c) => `≈ ${rate(c.calls_per_s)}`,
  "#Input buffer": (c) => bytes(c.input_bytes),
  "#Output buffer": (c) => bytes(c.output_bytes),
  "#Age": (c) => span(c.age_ms),
  "#Idle": (c) => span(Math.floor(c.idle_ms / 1000) * 1000),
  "#": (c) => actionButton({
    label: "Kill", harmful: true, question: `Close this connection to ${c.node}?`, subject: `${c.addr} ${c.name}`,
    consequence: "Commands that have begun are answered first. Most clients connect again at once.",
    order: { action: "kill-client", node: c.node, client_id: c.id },
  }),
}, "None is open now.");

/** @type {import("../parts/api.js").Opener} */
export default function open(root, query) {
  const by = ALL_TRAITS.find((trait) => trait === query.get("by")), traits = by ? [by] : ALL_TRAITS, filters = ALL_TRAITS.filter((trait) => query.has(trait));
  const wanted = (/** @type {Identity} */ c) => filters.every((trait) => c[trait] === query.get(trait));
  const notes = el("div", ""), body = el("div", "");
  root.append(heading("Clients", quiet("Group by"), choices("Group by", [undefined, ...ALL_TRAITS].map((trait) =>
    [trait ? TRAITS[trait] : "All four", address("clients", { by: trait }), trait === by && !filters.length]))), notes, body);
  return {
    async refresh() {
      /** @type {Clients} */
      const all = await get("clients"), clients = all.clients.filter(wanted), connections = all.connections.filter(wanted);
      const keys = clients.flatMap((c) => c.keys ?? []).sort((a, b) => b.calls_per_s - a.calls_per_s).slice(0, 10);
      const open = filters.length ? clients.reduce((sum, c) => sum + c.connections, 0) : all.connected;
      patch(notes, notSampling(), silence(all.silent), filters.length > 0 && el("p", "quiet",
        `Only ${filters.map((trait) => `${TRAITS[trait].toLowerCase()} ${query.get(trait) || "none"}`).join(", ")}. `, link("clients", {}, "Show all")));
      patch(body,
        card("clients", "Clients", "rates are estimated over 30 seconds, closed connections included", clientTable(group(clients, traits), traits)),
        filters.length > 0 && card("client-keys", "The keys that it uses most", "estimated", table(keys,
          { "Key": (k) => keyLink(k.db, k.name), "#Reads": (k) => `≈ ${rate(k.reads_per_s)}`, "#Writes": (k) => `≈ ${rate(k.writes_per_s)}` }, "None stands out.")),
        card("connections", "Connections", open > Math.min(connections.length, ROWS_SHOWN) ? `the busiest of ${count(open)}` : counted(open, "connection"), connectionTable(connections)));
    },
  };
}
