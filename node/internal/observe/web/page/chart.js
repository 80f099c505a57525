import { bytes, duration, el } from "./common.js";

/**
 * @typedef {import("./common.js").Format} Format
 * @typedef {object} Series
 * @property {string} name
 * @property {(number|null)[]} values One for each slot; null where nothing was measured.
 * @property {Format} [format]
 * @property {boolean} [legendOnly]
 * @typedef {object} Plot
 * @property {Series[]} series
 * @property {Format} format
 * @property {(slot: number) => string} label Names a slot.
 * @property {string[]} ticks Labels spread evenly along the bottom.
 * @property {string} [note]
 * @property {boolean} [bars] Bars are summed in the legend; lines show their latest value.
 * @property {number} [top]
 * @property {number} [limit] Drawn as a dashed line.
 * @property {string} empty Said when there is nothing to draw.
 */

const HEIGHT = 132, LEFT = 54, TOP = 8, BOTTOM = HEIGHT - 20;

/** @param {string} tag @param {Record<string, string|number>} attributes */
function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}

/** Rounds the top of an axis up to a number that halves neatly. @param {number} value @param {boolean} binary */
function roundUp(value, binary) {
  if (value <= 0) return 2;
  if (binary) return 2 ** Math.ceil(Math.log2(value));
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((n) => n * unit >= value) ?? 10);
}

/** Chart draws a Plot, and shows the values under the pointer or the arrow keys. */
export class Chart {
  /** @type {Plot|undefined} */ #plot;
  /** @type {number|null} */ #slot = null;
  #note = el("small", "");
  #legend = el("div", "legend");
  #svg = shape("svg", { tabindex: 0, role: "img" });

  /** @param {HTMLElement} parent @param {string} title */
  constructor(parent, title) {
    parent.append(el("figure", "card", el("figcaption", "", el("h3", "", title), this.#note), this.#legend, this.#svg));
    const svg = this.#svg;
    svg.setAttribute("aria-label", `${title}. The arrow keys step through the values.`);
    svg.addEventListener("pointermove", (event) => {
      const box = svg.getBoundingClientRect();
      this.#point(Math.floor(((event.clientX - box.left - LEFT) / (box.width - LEFT)) * this.#slots));
    });
    svg.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!step) return;
      event.preventDefault();
      this.#point((this.#slot ?? (this.#plot?.bars ? -1 : this.#slots)) + step);
    });
    for (const name of ["pointerleave", "blur"]) svg.addEventListener(name, () => this.#point(null));
    new ResizeObserver(() => this.#draw()).observe(svg);
  }

  /** @param {Plot} plot */
  show(plot) {
    this.#plot = plot;
    this.#draw();
  }

  get #slots() {
    return this.#plot?.series[0].values.length ?? 0;
  }

  /** @param {number|null} slot */
  #point(slot) {
    this.#slot = slot === null ? null : Math.max(0, Math.min(slot, this.#slots - 1));
    this.#draw();
  }

  /** @param {Plot} plot */
  #describe(plot) {
    const slot = this.#slot;
    this.#note.textContent = slot === null ? (plot.note ?? "") : plot.label(slot);
    this.#legend.replaceChildren(...plot.series.map(({ name, values, format = plot.format, legendOnly }, i) => {
      const overall = plot.bars ? values.reduce((a, b) => (a ?? 0) + (b ?? 0), 0) : values.at(-1);
      const value = slot === null ? overall : values[slot];
      return el("span", legendOnly ? "" : `s${i}`, `${name} `, el("b", "", value == null ? "–" : format(value)));
    }));
  }

  #draw() {
    const plot = this.#plot, width = this.#svg.clientWidth;
    if (!plot || width <= LEFT) return;
    this.#describe(plot);
    const drawn = plot.series.filter((s) => !s.legendOnly), values = drawn.flatMap((s) => s.values).filter((v) => v !== null);
    const top = plot.top ?? roundUp(Math.max(plot.limit ?? 0, plot.format === duration ? 0 : 2, ...values), plot.format === bytes);
    const pitch = (width - LEFT) / this.#slots;
    const x = (/** @type {number} */ slot) => LEFT + (slot + 0.5) * pitch;
    const y = (/** @type {number} */ value) => BOTTOM - (value / top) * (BOTTOM - TOP);
    const level = (/** @type {number} */ value, /** @type {string} */ kind) => shape("line", { class: kind, x1: LEFT, x2: width, y1: y(value), y2: y(value) });
    const blank = plot.bars ? !values.some(Boolean) : values.length === 0;

    const parts = (blank ? [0] : [0, top / 2, top]).flatMap((value) =>
      [level(value, "rule"), shape("text", { x: LEFT - 7, y: y(value) + 3.5, "text-anchor": "end" }, plot.format(value))]);
    plot.ticks.forEach((text, i) => {
      const share = i / (plot.ticks.length - 1), anchor = share === 0 ? "start" : share === 1 ? "end" : "middle";
      parts.push(shape("text", { x: LEFT + share * (width - LEFT), y: HEIGHT - 4, "text-anchor": anchor }, text));
    });
    if (blank) parts.push(shape("text", { x: (LEFT + width) / 2, y: BOTTOM / 2 + 6, "text-anchor": "middle" }, plot.empty));
    if (plot.limit) parts.push(level(plot.limit, "limit"));
    drawn.forEach((series, i) => {
      const path = series.values.map((value, slot) => {
        if (value === null) return "";
        if (plot.bars) return value ? `M${x(slot) - pitch * 0.4},${BOTTOM}V${Math.min(y(value), BOTTOM - 1)}h${pitch * 0.8}V${BOTTOM}z` : "";
        return `${series.values[slot - 1] == null ? "M" : "L"}${x(slot)},${y(value)}h0`;
      });
      parts.push(shape("path", { class: `${plot.bars ? "bar" : "trace"} s${i}`, d: path.join("") }));
    });
    if (this.#slot !== null) parts.push(shape("line", { class: "cursor", x1: x(this.#slot), x2: x(this.#slot), y1: TOP, y2: BOTTOM }));
    this.#svg.replaceChildren(...parts);
  }
}
