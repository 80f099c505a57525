// Numbers and times as people read them.

/** @typedef {(value: number) => string} Format */

export const MINUTE = 60_000, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @type {Format} */
export const count = (n) => short.format(n);
/** @type {Format} */
export const rate = (n) => `${count(n < 1 ? Number(n.toPrecision(1)) : n)}/s`;
/** @type {Format} */
export const percent = (n) => `${Number(n.toFixed(n < 10 ? 1 : 0))}%`;
/** @param {number} part @param {number} whole */
export const share = (part, whole) => (whole > 0 ? percent(Math.min((100 * part) / whole, 100)) : "–");
/** @param {number} n @param {string} thing */
export const counted = (n, thing) => `${count(n)} ${thing}${n === 1 ? "" : "s"}`;

/** @type {Format} */
export const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");
/** @type {Format} */
export const day = (ms) => new Date(ms).toLocaleDateString("en-GB", { day: "numeric", month: "short" });
/**
 * A time, with its day unless that is today.
 * @type {Format}
 */
export const moment = (ms) => (day(ms) === day(Date.now()) ? clock(ms) : `${day(ms)} ${clock(ms)}`);

/** @type {Format} */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(n), 1)) / 10), 4), scaled = n / 1024 ** power;
  return `${Number(scaled.toFixed(power > 0 && Math.abs(scaled) < 100 ? 1 : 0))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @type {Format} */
export const byteRate = (n) => `${bytes(n)}/s`;

/** @type {Format} */
export function duration(ms) {
  if (Math.abs(ms) >= 1000) return `${count(ms / 1000)} s`;
  return ms > 0 && ms < 1 ? `${count(ms * 1000)} µs` : `${count(ms)} ms`;
}

/**
 * Spells a long time in its two largest units.
 * @type {Format}
 */
export function span(ms) {
  const s = Math.ceil(ms / 1000);
  const parts = [[Math.floor(s / 86400), "d"], [Math.floor(s / 3600) % 24, "h"], [Math.floor(s / 60) % 60, "m"], [s % 60, "s"]];
  const first = parts.findIndex(([n]) => n !== 0);
  return first < 0 ? "0s" : parts.slice(first, first + 2).filter(([n]) => n !== 0).map((part) => part.join("")).join(" ");
}

/** @type {Format} */
export const ttl = (ms) => (ms < 0 ? "none" : span(ms));

/**
 * What is left now of a TTL that was read earlier.
 * @param {number} ms @param {number} readAt
 */
export const ttlSince = (ms, readAt) => (ms >= 0 && readAt + ms <= Date.now() ? "due" : ttl(ms < 0 ? ms : readAt + ms - Date.now()));

/** @type {Record<string, string>} */
const TYPES = { "ReJSON-RL": "JSON", "MBbloom--": "Bloom filter", "zset": "sorted set" };

/** @param {string} type */
export const typeName = (type) => TYPES[type] ?? type;
