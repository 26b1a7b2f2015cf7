// Lists, drawn on a picture.

import { shape } from "./dom.js";

/** @typedef {import("./api.js").Snapshot} Snapshot */

const MOST_ITEMS = 1000;

/** From the source's coordinates to the picture's. @param {Snapshot} snapshot */
export const fromSource = (snapshot) => (snapshot.to_source ? new DOMMatrix(snapshot.to_source).inverse() : null);

/** How many of the picture's pixels one of the screen's covers. @param {Element} layer @param {Snapshot} snapshot */
export const unitOf = (layer, snapshot) => snapshot.size[0] / (layer.closest("svg")?.clientWidth || snapshot.size[0]);

/** @param {Record<string, any>} item @param {DOMMatrix} matrix @param {number} unit @returns {SVGElement[]} */
function draw(item, matrix, unit) {
  if ("corners" in item && !("x0" in item)) {
    const corners = item.corners.map((/** @type {number[]} */ [x, y]) => matrix.transformPoint({ x, y }));
    const points = corners.map((/** @type {DOMPoint} */ { x, y }) => `${x},${y}`).join(" ");
    const { x, y } = matrix.transformPoint({ x: item.x, y: item.y });
    return [
      shape("polygon", { class: "item", points }),
      shape("text", { x, y, "font-size": 12 * unit }, `#${item.id}`),
    ];
  }
  if (!("x0" in item)) {
    const { x, y } = matrix.transformPoint({ x: item.x, y: item.y });
    return "x" in item ? [shape("circle", { class: "item", cx: x, cy: y, r: 2 * unit })] : [];
  }
  const [a, b] = [matrix.transformPoint({ x: item.x0, y: item.y0 }), matrix.transformPoint({ x: item.x1, y: item.y1 })];
  const [x, y] = [Math.min(a.x, b.x), Math.min(a.y, b.y)];
  const caption = [item.label, item.id !== undefined && `#${item.id}`].filter(Boolean).join(" ");
  return [
    shape("rect", { class: "item", x, y, width: Math.abs(a.x - b.x), height: Math.abs(a.y - b.y) }),
    shape("text", { x, y: Math.max(y - 4 * unit, 12 * unit), "font-size": 12 * unit }, caption),
  ];
}

/** @param {SVGGElement} layer @param {Snapshot} snapshot */
export function drawLists(layer, snapshot) {
  const matrix = fromSource(snapshot);
  const unit = unitOf(layer, snapshot);
  const items = Object.values(snapshot.lists).flat().slice(0, MOST_ITEMS);
  const placed = items.flatMap((item) => (matrix ? draw(item, matrix, unit) : []));
  // Classes have no place, and are listed in the corner.
  const unplaced = items.filter((item) => !("x0" in item || "x" in item) && "score" in item).slice(0, 5);
  const lines = unplaced.map((item, row) => {
    const text = `${item.label ?? item.class} ${Number(item.score).toFixed(2)}`;
    return shape("text", { x: 8 * unit, y: (row + 1) * 18 * unit, "font-size": 14 * unit }, text);
  });
  layer.replaceChildren(...placed, ...lines);
}
