// A chart in a card, drawn by Chart.js, with its values under the pointer or the arrow keys.

import { el, patch, quiet } from "./dom.js";
import { DAY, HOUR, MINUTE, byteRate, bytes, clock, day, duration, moment } from "./format.js";

/**
 * @typedef {import("./format.js").Format} Format
 * @typedef {import("./api.js").Event} Event
 * @typedef {object} Series
 * @property {string} name
 * @property {(number|null)[]} values One for each of the plot's xs; null where nothing was measured.
 * @property {Format} [format]
 * @property {boolean} [legendOnly]
 * @typedef {object} Plot
 * @property {number[]} xs Times in order, unless it has a label.
 * @property {[number, number]} range
 * @property {Series[]} series
 * @property {Format} format
 * @property {string} empty Said when there is nothing to draw.
 * @property {Format} [label] Names an x that is not a time.
 * @property {Event[]} [events]
 * @property {string} [note]
 * @property {boolean} [bars] Bars are summed in the legend; lines show their latest value.
 * @property {number} [top]
 * @property {number} [limit] Drawn as a dashed line, once the values come near it.
 * @typedef {{getPixelForValue(value: number): number, getValueForPixel(pixel: number): number}} Scale
 * @typedef {{
 *   ctx: CanvasRenderingContext2D, chartArea: {left: number, right: number, top: number, bottom: number},
 *   scales: {x: Scale, y: Scale}, data: object, options: object, update(): void, draw(): void, destroy(): void
 * }} Drawing The part of Chart.js that is used here.
 */

const ChartJS = /** @type {new (canvas: HTMLElement, config: object) => Drawing} */ (Reflect.get(window, "Chart"));

const TICK_STEPS = [5000, 15_000, 30_000, MINUTE, 2 * MINUTE, 5 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY];
/** How many pixels from the cursor an event may be, and how far a drag must go to zoom. */
const NEAR = 6;

/** @type {Record<string, string>} */
const EVENT_COLORS = { alert: "bad", departure: "warn", join: "good", resolved: "good", election: "s1", setting: "s2", action: "s2" };

/** @param {string} name */
const color = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/**
 * Rounds the top of an axis up to a number that halves neatly.
 * @param {number} value @param {boolean} binary
 */
function roundUp(value, binary) {
  if (value <= 0) return 2;
  if (binary) return 2 ** Math.ceil(Math.log2(value));
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((n) => n * unit >= value) ?? 10);
}

/**
 * Round times of the local day.
 * @param {[number, number]} range @returns {{value: number, label: string}[]}
 */
function timeTicks([from, to]) {
  const step = TICK_STEPS.find((s) => (to - from) / s <= (s < MINUTE ? 3 : 5)) ?? 2 * DAY, offset = new Date(to).getTimezoneOffset() * MINUTE;
  const ticks = [];
  for (let at = Math.ceil((from - offset) / step) * step + offset; at <= to; at += step) {
    ticks.push({ value: at, label: (at - offset) % DAY === 0 ? day(at) : clock(at).slice(0, step < MINUTE ? 8 : 5) });
  }
  return ticks;
}

/**
 * The charts on the page.
 * @type {Set<Chart>}
 */
const shown = new Set();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => shown.forEach((chart) => chart.redraw()));

/** Frees the charts of a view that has closed. */
export function closeCharts() {
  shown.forEach((chart) => chart.close());
  shown.clear();
}

export class Chart {
  /** @type {Plot|undefined} */ #plot;
  /** @type {number|null} The index of the x under the cursor. */ #slot = null;
  /** @type {number|null} The pixel at which a drag began. */ #dragFrom = null;
  /** @type {Drawing|undefined} */ #drawing;
  #blank = false;
  #note = quiet();
  #legend = el("div", "legend");
  #marked = el("div", "marked");
  #canvas = el("canvas", { tabindex: "0", role: "img" });

  /** @param {HTMLElement} parent @param {string} title @param {(from: number, to: number) => void} [zoom] */
  constructor(parent, title, zoom) {
    const canvas = this.#canvas;
    parent.append(el("figure", "card", el("figcaption", "caption", el("h2", "", title), this.#note),
      el("div", { class: "reading", "aria-live": "off" }, this.#legend), el("div", "canvas", canvas, this.#marked)));
    canvas.setAttribute("aria-label", `${title}. The arrow keys step through the values.`);
    canvas.addEventListener("pointermove", (event) => this.#point(this.#slotAt(event.offsetX)));
    canvas.addEventListener("pointerdown", (event) => {
      this.#dragFrom = zoom && event.pointerType === "mouse" ? event.offsetX : null;
      this.#point(this.#slotAt(event.offsetX));
    });
    canvas.addEventListener("pointerup", ({ offsetX }) => {
      const from = this.#dragFrom, x = this.#drawing?.scales.x;
      this.#dragFrom = null;
      if (from === null || !x || Math.abs(offsetX - from) < NEAR) return;
      zoom?.(x.getValueForPixel(Math.min(from, offsetX)), x.getValueForPixel(Math.max(from, offsetX)));
    });
    canvas.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key], slots = this.#plot?.xs.length;
      if (!step || !slots) return;
      event.preventDefault();
      this.#point(Math.max(0, Math.min((this.#slot ?? (this.#plot?.bars ? -1 : slots)) + step * (event.shiftKey ? 10 : 1), slots - 1)));
    });
    // A screen reader should follow the arrow keys, and not every refresh.
    canvas.addEventListener("focus", () => this.#legend.parentElement?.setAttribute("aria-live", "polite"));
    canvas.addEventListener("blur", () => this.#legend.parentElement?.setAttribute("aria-live", "off"));
    for (const name of ["pointerleave", "blur"]) {
      canvas.addEventListener(name, () => {
        this.#dragFrom = null;
        this.#point(null);
      });
    }
    shown.add(this);
  }

  close() {
    this.#drawing?.destroy();
  }

  /** @param {Plot} plot */
  show(plot) {
    this.#plot = plot;
    if (shown.has(this)) this.redraw();
  }

  redraw() {
    const plot = this.#plot;
    if (!plot) return;
    const drawn = plot.series.filter((s) => !s.legendOnly), values = drawn.flatMap((s) => s.values.flatMap((v) => v ?? []));
    const highest = Math.max(plot.format === duration ? 0 : 1.5, ...values), limit = plot.limit ?? 0;
    const top = plot.top ?? roundUp(Math.max(highest * 1.02, highest > limit / 4 ? limit : 0), [bytes, byteRate].includes(plot.format));
    this.#blank = plot.bars ? !values.some(Boolean) : values.length === 0;
    const [from, to] = plot.range, label = plot.label;
    const xTicks = label ? [from, (from + to) / 2, to].map((value) => ({ value, label: label(value) })) : timeTicks(plot.range);
    const yTicks = (this.#blank ? [0] : [0, top / 2, top]).map((value) => ({ value, label: plot.format(value) }));
    /** @param {number} min @param {number} max @param {{value: number, label: string}[]} ticks @param {boolean} ruled */
    const axis = (min, max, ticks, ruled) => ({
      type: "linear", min, max, offset: false,
      afterBuildTicks: (/** @type {{ticks: object[]}} */ scale) => (scale.ticks = ticks.map(({ value }) => ({ value }))),
      afterFit: (/** @type {{width: number}} */ scale) => ruled && (scale.width = 62),
      ticks: { color: color("quiet"), font: { size: 11 }, maxRotation: 0, autoSkip: false, padding: 5,
        callback: (/** @type {number} */ value) => ticks.find((tick) => tick.value === value)?.label },
      grid: { display: ruled, color: color("line"), drawBorder: false, drawTicks: false, offset: false },
    });
    const options = {
      animation: false, maintainAspectRatio: false, events: [], layout: { padding: { top: 4, right: 14 } },
      plugins: { legend: { display: false }, tooltip: { enabled: false } },
      scales: { x: axis(from, to, xTicks, false), y: axis(0, top, yTicks, true) },
    };
    const data = { datasets: drawn.map(({ values }, i) => ({
      data: plot.xs.map((x, slot) => ({ x, y: values[slot] })),
      borderColor: color(`s${i}`), backgroundColor: color(`s${i}`), borderWidth: plot.bars ? 0 : 1.75, borderJoinStyle: "round",
      // A value with no neighbour makes no line.
      pointRadius: values.map((_, slot) => (values[slot - 1] == null && values[slot + 1] == null ? 1.5 : 0)),
    })) };
    if (this.#drawing) {
      Object.assign(this.#drawing, { data, options }).update();
    } else {
      const plugins = [{ id: "marks", afterDraw: (/** @type {Drawing} */ drawing) => this.#mark(drawing) }];
      this.#drawing = new ChartJS(this.#canvas, { type: plot.bars ? "bar" : "line", data, options, plugins });
    }
    this.#point(this.#slot === null || plot.xs.length === 0 ? null : Math.min(this.#slot, plot.xs.length - 1));
  }

  /** @param {number} pixel */
  #slotAt(pixel) {
    const xs = this.#plot?.xs ?? [], x = this.#drawing?.scales.x.getValueForPixel(pixel) ?? 0;
    return xs.length ? xs.reduce((best, at, slot) => (Math.abs(at - x) < Math.abs(xs[best] - x) ? slot : best), 0) : null;
  }

  /** @param {number|null} slot */
  #point(slot) {
    const plot = this.#plot, drawing = this.#drawing;
    if (!plot || !drawing || !shown.has(this)) return;
    this.#slot = slot;
    patch(this.#note, slot === null ? plot.note : (plot.label ?? moment)(plot.xs[slot]));
    patch(this.#legend, ...plot.series.map(({ name, values, format = plot.format, legendOnly }, i) => {
      const overall = plot.bars ? values.reduce((a, b) => (a ?? 0) + (b ?? 0), 0) : values.slice(-3).filter((v) => v !== null).at(-1);
      const value = slot === null ? overall : values[slot];
      return el("span", legendOnly ? "" : `s${i}`, `${name} `, el("b", "", value == null ? "–" : format(value)));
    }));
    const pixel = (/** @type {number} */ x) => drawing.scales.x.getPixelForValue(x);
    const near = slot === null ? [] : (plot.events ?? []).filter((e) => Math.abs(pixel(e.at_ms) - pixel(plot.xs[slot])) <= NEAR);
    patch(this.#marked, ...near.slice(-5).map((e) => el("div", "", e.text)));
    drawing.draw();
  }

  /**
   * Draws what Chart.js does not: events, the limit and the cursor.
   * @param {Drawing} drawing
   */
  #mark({ ctx, chartArea: area, scales: { x, y } }) {
    const plot = this.#plot;
    if (!plot) return;
    /** @param {string} tone @param {number} alpha @param {number[]} box */
    const fill = (tone, alpha, ...box) => {
      Object.assign(ctx, { fillStyle: color(tone), globalAlpha: alpha }).fillRect(box[0], box[1], box[2], box[3]);
    };
    const height = area.bottom - area.top;
    ctx.save();
    for (const event of plot.events ?? []) {
      const at = Math.round(x.getPixelForValue(event.at_ms)), tone = EVENT_COLORS[event.kind] ?? "quiet";
      if (at < area.left || at > area.right) continue;
      if (event.kind !== "snapshot") fill(tone, 0.3, at, area.top, 1, height);
      fill(tone, 1, at - 2, event.kind === "snapshot" ? area.bottom - 2 : area.top - 5, 5, 5);
    }
    const level = plot.limit ? y.getPixelForValue(plot.limit) : -1;
    for (let at = area.left; at < area.right && level >= area.top - 1; at += 8) fill("bad", 1, at, level, 4, 1);
    if (this.#slot !== null) {
      const at = x.getPixelForValue(plot.xs[this.#slot]);
      fill("ink", 0.6, at, area.top, 1, height);
      if (this.#dragFrom !== null) fill("s2", 0.2, this.#dragFrom, area.top, at - this.#dragFrom, height);
    }
    if (this.#blank) {
      Object.assign(ctx, { fillStyle: color("quiet"), globalAlpha: 1, textAlign: "center", font: "12px sans-serif" });
      ctx.fillText(plot.empty, (area.left + area.right) / 2, area.top + height / 2);
    }
    ctx.restore();
  }
}
