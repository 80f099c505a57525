// What happened: every chart over a range of the last week, with the events marked on it.

import { get } from "../parts/api.js";
import { address, card, choices, el, field, go, heading, patch } from "../parts/dom.js";
import { HOUR, moment, span } from "../parts/format.js";
import { silence, timeline } from "../parts/pieces.js";
import { addCharts, chosenSpan, grid, spanChoices } from "../parts/plots.js";

/** Goes to a time that the user types. */
function timeForm() {
  const form = /** @type {HTMLFormElement} */ (el("form", "inline", field("Around", { type: "datetime-local", name: "at", required: "" }), el("button", "", "Go")));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    go(address("history", { span: HOUR, to: new Date(String(new FormData(form).get("at"))).getTime() + HOUR / 2 }));
  });
  return form;
}

/** @type {import("../parts/api.js").Opener} */
export default function open(root, query) {
  const length = chosenSpan(query, HOUR), to = Math.round(Number(query.get("to"))) || undefined, end = to ?? Date.now();
  const upTo = (/** @type {number} */ at, shown = length) => address("history", { span: shown, to: at < Date.now() ? Math.round(at) : undefined });
  const moves = choices("Move", [["← Earlier", upTo(end - length / 2), false], ["Later →", upTo(end + length / 2), false], ["Zoom out", upTo(end + length / 2, 2 * length), false]]);
  const notes = el("div", ""), charts = grid(), more = grid(), events = el("div", "");
  root.append(heading("History", spanChoices("history", to ? null : length), moves, timeForm()), notes, charts, events, more);
  const draws = [
    addCharts(charts, ["Errors", "Read latency", "Write latency", "Commands", "Connections", "Nodes up"]),
    addCharts(more, ["Memory", "Keys", "Expiries and evictions", "Hit rate", "Network", "Processor", "Disk", "Free disk", "Expiry lag"]),
  ];
  return {
    still: Boolean(to) || length > HOUR,
    async refresh(o) {
      /** @type {import("../parts/api.js").Past} */
      const past = await get("history", { span_ms: length, to_ms: to });
      if (!o) return;
      patch(notes, el("p", "quiet", `From ${moment(past.from_ms)} to ${moment(past.to_ms)}, a point for each ${span(past.step_ms)}. ` +
        "The marks are events: point at one to read it, or drag to zoom."), silence(past.silent));
      for (const draw of draws) draw(past, o);
      patch(events, card("events", "Events", "newest first", el("div", { class: "scroll", tabindex: "0" }, timeline(past.events, o.at_ms))));
    },
  };
}
