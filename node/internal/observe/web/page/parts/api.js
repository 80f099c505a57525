// The node's JSON routes, and the shapes of the answers that several views share.

import { encode } from "./dom.js";

/**
 * @typedef {Record<string, number>} Point
 * @typedef {{at_ms: number, kind: string, text: string, values?: string, alert?: string, seen_by?: string[]}} Event
 * @typedef {{from_ms: number, to_ms: number, step_ms: number, points: Point[], events: Event[], silent: string[]}} Past
 * @typedef {{width_ms: number, keys: number[], bytes: number[]}} Forecast
 * @typedef {{
 *   at_ms: number, term: number, clock_skew_ms: number, digest: string, clients: number, ops_per_s: number,
 *   errors_per_s: number, resident_bytes: number, disk_used_bytes: number, disk_free_bytes: number
 * }} Figures
 * @typedef {{name: string, shard: string, role: string, client_addr: string, version: string, stale: boolean, entries_behind: number, figures: Figures|null}} Member
 * @typedef {{name: string, verdict: string, leader: string, slots: number, keys: number, memory_bytes: number}} Shard
 * @typedef {{name: string, subject: string, critical: boolean, since_ms: number, cause: string, step: string, view: string}} Alert
 * @typedef {{bytes_per_s: number, over_ms: number, full_in_ms: number|null}} Growth
 * @typedef {{
 *   at_ms: number, node: string, leader: string, verdict: "healthy"|"degraded"|"no-quorum", reasons: string[], nodes: Member[],
 *   shards: Shard[], slots_to_move: number,
 *   keys: number, volatile_keys: number, maxmemory_bytes: number, maxmemory_policy: string,
 *   slow_cycle_budget_ms: number, fast_cycle_budget_ms: number,
 *   import: {name: string, phase: string, seconds: number, idle_seconds: number}|null,
 *   step_ms: number, points: Point[], forecasts: Forecast[], events: Event[], alerts: Alert[], growth: Growth|null
 * }} Overview
 * @typedef {{calls_per_s: number, reads_per_s: number, writes_per_s: number, misses_per_s: number, bytes_in_per_s: number, bytes_out_per_s: number}} Use
 * @typedef {{name: string, user: string, library: string, host: string}} Client
 * @typedef {Use & {db: number, name: string, clients?: (Client & {calls_per_s: number})[]}} HotKey
 * @typedef {{title: string, columns: string[], rows: string[][], paths?: string[]}} Table
 * @typedef {{user: string, locked: string, samples_keys: boolean}} User
 */

/**
 * A view fills its element, and returns what brings it up to date. That is called at once, and then every few seconds
 * unless the view is `still`. The overview is undefined for a user who may not read it.
 * @typedef {object} View
 * @property {(overview: Overview|undefined) => Promise<void>|void} refresh
 * @property {boolean} [still]
 * @property {(overview: Overview|undefined) => void} [follow] Shows each new overview, even in a view that is still.
 * @typedef {(root: HTMLElement, query: URLSearchParams) => View} Opener
 */

/** Refusal is an answer other than 200, with the node's reason. */
export class Refusal extends Error {
  /** @param {number} status @param {string} reason */
  constructor(status, reason) {
    super(reason.trim());
    this.status = status;
  }
}

/**
 * The page's own address may hold credentials, which fetch refuses.
 * @param {string} path
 */
export const locate = (path) => new URL(path, location.origin + location.pathname);

/** @template T @param {string} path @param {RequestInit} options @returns {Promise<T>} */
async function request(path, options) {
  const response = await fetch(locate(`api/v1/${path}`), options);
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response.json();
}

/** @template T @param {string} path @param {import("./dom.js").Query} [query] @returns {Promise<T>} */
export const get = (path, query = {}) => request(path + encode(query), { signal: AbortSignal.timeout(8000) });

/** @param {Record<string, string|number|boolean>} order @returns {Promise<{message: string, download?: string}>} */
export const act = (order) =>
  request("actions", { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(order) });

/** @param {unknown} error */
export function explain(error) {
  if (error instanceof Refusal) return error.message[0].toUpperCase() + error.message.slice(1).replace(/[^.]$/, "$&.");
  console.error(error);
  return "This node does not answer.";
}

/**
 * Who is logged in. It is null until the node has said.
 * @type {{current: User|null}}
 */
export const user = { current: null };
