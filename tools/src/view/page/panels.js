// The board's readings, the latest events, and the histogram.

import { byId, element, shape } from "./dom.js";

const MOST_EVENTS = 8;
/** @type {Record<string, string>} */
const UNITS = { power: "W", rail: "W", load: "%", clock: "MHz", temperature: "°C", memory: "MiB" };
/** @type {Map<string, number>} */
const counts = new Map();

/** @param {import("./api.js").Reading[]} readings */
export function showBoard(readings) {
  const rows = readings.flatMap(({ quantity, name, value }) => [
    element("dt", { className: "quiet" }, quantity === "memory" ? name : `${name} ${quantity}`),
    element("dd", {}, `${value.toFixed(UNITS[quantity] === "W" ? 1 : 0)} ${UNITS[quantity] ?? ""}`),
  ]);
  byId("board").replaceChildren(
    ...(rows.length > 0 ? rows : [element("dt", { className: "quiet" }, "This machine has no sensors.")]),
  );
}

/** An event is a rise of a total. @param {import("./api.js").Total[]} totals */
export function showEvents(totals) {
  const list = byId("events");
  for (const { stage, name, direction, count } of totals) {
    const key = JSON.stringify([stage, name, direction]);
    const rise = count - (counts.get(key) ?? count);
    const time = element("span", { className: "quiet" }, new Date().toLocaleTimeString());
    if (rise > 0) list.prepend(element("li", {}, time, ` ${name}: ${rise} ${direction}`));
    counts.set(key, count);
  }
  while (list.children.length > MOST_EVENTS) list.lastChild?.remove();
}

/** @param {number[][]} channels @param {boolean} isYuv */
export function showHistogram(channels, isYuv) {
  const shown = isYuv || channels.length < 3 ? channels.slice(0, 1) : channels;
  const most = Math.sqrt(Math.max(1, ...shown.flat()));
  const area = (/** @type {number[]} */ bins, /** @type {number} */ channel) => {
    const points = bins.map((count, bin) => `${bin},${20 - (19 * Math.sqrt(count)) / most}`).join(" ");
    return shape("polygon", {
      points: `0,20 ${points} 63,20`,
      fill: shown.length > 1 ? ["#f33", "#2b3", "#37f"][channel] : "currentColor",
    });
  };
  byId("histogram").replaceChildren(...shown.map(area));
}
