// Whether keys expire on time, and what falls due next.

import { get } from "../parts/api.js";
import { Chart } from "../parts/chart.js";
import { el, heading } from "../parts/dom.js";
import { HOUR, MINUTE, bytes, count, span } from "../parts/format.js";
import { addCharts, chosenSpan, grid, spanChoices } from "../parts/plots.js";

/** @param {import("../parts/api.js").Forecast} f @returns {import("../parts/chart.js").Plot} */
function forecast(f) {
  const width = f.width_ms, within = (/** @type {number} */ x) => `in ${span(x - width / 2)} to ${span(x + width / 2)}`;
  return {
    xs: f.keys.map((_, i) => (i + 0.5) * width), range: [0, width * f.keys.length],
    bars: true, format: count, note: `per ${span(width)}; estimated if many`, empty: "Nothing falls due",
    series: [{ name: "Keys", values: f.keys }, { name: "Size", values: f.bytes, format: bytes, legendOnly: true }],
    // The bars stand in the middles of their intervals, and the axis is marked at their edges.
    label: (x) => (x % width ? within(x) : x ? `+${span(x)}` : "now"),
  };
}

/** @type {import("../parts/api.js").Opener} */
export default function open(root, query) {
  const length = chosenSpan(query, 5 * MINUTE), behind = el("div", "grid halves"), ahead = grid();
  ahead.id = "forecasts";
  root.append(heading("Expiry", spanChoices("expiry", length)), behind, ahead);
  const draw = addCharts(behind, ["Expiry lag", "Expiries and evictions", "Overdue keys", "Cycle time"]);
  const forecasts = ["minute", "hour", "day"].map((unit) => new Chart(ahead, `Due in the next ${unit}`));
  return {
    still: length > HOUR,
    async refresh(o) {
      if (!o) return;
      forecasts.forEach((chart, i) => chart.show(forecast(o.forecasts[i])));
      draw(await get("history", { span_ms: length }), o);
    },
  };
}
