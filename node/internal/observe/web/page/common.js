// Helpers for text, elements and requests. Nothing on the page parses markup,
// and its content policy forbids it, so whatever a key holds stays text.

/** @typedef {(value: number) => string} Format */

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {Format} */
export const count = (n) => short.format(n);
/** @type {Format} */
export const rate = (n) => `${count(n)}/s`;
/** @type {Format} */
export const percent = (n) => `${Number(n.toFixed(n < 1 ? 2 : 1))}%`;
/** @type {Format} */
export const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");

/** @type {Format} */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${Number((n / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @type {Format} */
export function duration(ms) {
  if (Math.abs(ms) >= 1000) return `${count(ms / 1000)} s`;
  return ms > 0 && ms < 1 ? `${count(ms * 1000)} µs` : `${count(ms)} ms`;
}

/** Spells a long time in its two largest units. @type {Format} */
export function span(ms) {
  const s = Math.ceil(ms / 1000);
  const parts = [[Math.floor(s / 86400), "d"], [Math.floor(s / 3600) % 24, "h"], [Math.floor(s / 60) % 60, "m"], [s % 60, "s"]];
  const first = parts.findIndex(([n]) => n !== 0);
  return first < 0 ? "0s" : parts.slice(first, first + 2).filter(([n]) => n !== 0).map((part) => part.join("")).join(" ");
}

/** @param {string} selector @returns {HTMLElement} */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {string} tag @param {string} className @param {...(Node|string)} children */
export function el(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** Refusal is an answer other than 200, with the node's reason. */
export class Refusal extends Error {
  /** @param {number} status @param {string} reason */
  constructor(status, reason) {
    super(reason.trim());
    this.status = status;
  }
}

/** @template T @param {string} path @returns {Promise<T>} */
export async function get(path) {
  // The page's own address may hold credentials, which fetch refuses.
  const url = new URL(`api/v1/${path}`, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response.json();
}

/** @param {unknown} error */
export const explain = (error) => (error instanceof Refusal ? error.message : "This node does not answer.");
