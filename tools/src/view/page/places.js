// A `count` stage's lines and zones: drawn, dragged and listed with their totals.

import { post, reason } from "./api.js";
import { byId, element, notify, shape } from "./dom.js";
import { fromSource, unitOf } from "./overlay.js";

/** @typedef {"lines" | "zones"} Key @typedef {(number | string)[][]} Points */

export const placeLayer = shape("g");
let stage = "";
/** @type {Record<Key, Record<string, Points>>} */
const places = { lines: {}, zones: {} };
/** @type {?import("./api.js").Snapshot} */
let picture = null;
/** The place that is being drawn. @type {?{key: Key, points: number[][]}} */
let draft = null;
/** While a hand is on them, or has just been, the server's values are older than ours. */
let busyUntil = 0;
let drawn = "";
let listed = "";

const KEYS = /** @type {Key[]} */ (["lines", "zones"]);

/** @param {(number | string)[]} point */
const inPixels = (point) =>
  point.map((at, axis) =>
    typeof at === "string" ? (Number.parseFloat(at) / 100) * (picture?.source_size[axis] ?? 0) : at,
  );

/** @param {PointerEvent} event */
function pointed(event) {
  const { left, top, width, height } = /** @type {SVGSVGElement} */ (
    placeLayer.ownerSVGElement
  ).getBoundingClientRect();
  const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
  const [x, y] = shares.map((share, axis) => Math.max(0, Math.min(share, 1)) * (picture?.size[axis] ?? 0));
  const point = new DOMMatrix(picture?.to_source ?? undefined).transformPoint({ x, y });
  return [Math.round(point.x), Math.round(point.y)];
}

/** @param {Key} key */
async function send(key) {
  busyUntil = Date.now() + 1000;
  await post("parameters", { [`${stage}.${key}`]: places[key] }).catch((error) => notify(reason(error)));
}

/** @param {Key} key @param {string} name @param {number} index @param {() => void} redraw */
function handle(key, name, index, redraw) {
  const circle = shape("circle", {
    class: "handle",
    tabindex: 0,
    role: "button",
    "aria-label": `${name}, point ${index + 1}`,
  });
  const move = (/** @type {number[]} */ point) => {
    busyUntil = Date.now() + 5000;
    places[key][name][index] = point;
    redraw();
  };
  circle.onpointerdown = (event) => circle.setPointerCapture(event.pointerId);
  circle.onpointermove = (event) => circle.hasPointerCapture(event.pointerId) && move(pointed(event));
  circle.onlostpointercapture = () => send(key);
  circle.onkeydown = (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!step) return;
    event.preventDefault();
    move(inPixels(places[key][name][index]).map((at, axis) => Math.round(at + step[axis] * (event.shiftKey ? 20 : 2))));
    send(key);
  };
  return circle;
}

/** @type {(() => void)[]} */
let redraws = [];

/** @param {Key} key @param {string} name */
function figure(key, name) {
  const outline = shape("polygon", { class: "place" });
  const label = shape("text", {}, name);
  const redraw = () => {
    const matrix = picture && fromSource(picture);
    if (!picture || !matrix || !places[key][name]) return;
    const unit = unitOf(placeLayer, picture);
    const points = places[key][name].map(inPixels).map(([x, y]) => matrix.transformPoint({ x, y }));
    outline.setAttribute("points", points.map(({ x, y }) => `${x},${y}`).join(" "));
    for (const [index, { x, y }] of points.entries()) {
      for (const [attribute, value] of Object.entries({ cx: x, cy: y, r: 8 * unit }))
        handles[index]?.setAttribute(attribute, String(value));
    }
    const place = { x: points[0].x + 12 * unit, y: points[0].y + 20 * unit, "font-size": 13 * unit };
    for (const [attribute, value] of Object.entries(place)) label.setAttribute(attribute, String(value));
  };
  const handles = places[key][name].map((_, index) => handle(key, name, index, redraw));
  redraws.push(redraw);
  return shape("g", {}, outline, label, ...handles);
}

/** @param {?import("./api.js").Snapshot} snapshot */
export function drawPlaces(snapshot) {
  picture = snapshot;
  const matrix = picture && fromSource(picture);
  placeLayer.style.display = matrix && stage ? "" : "none";
  // The elements stay while they can, so that focus and a drag do.
  const layout = JSON.stringify([
    draft,
    KEYS.map((key) => Object.entries(places[key]).map(([name, points]) => [name, points.length])),
  ]);
  if (layout !== drawn && matrix) {
    drawn = layout;
    redraws = [];
    const points = (draft?.points ?? []).map(([x, y]) => matrix.transformPoint({ x, y }));
    const dots = points.map(({ x, y }) =>
      shape("circle", { class: "place", cx: x, cy: y, r: (picture?.size[0] ?? 0) / 150 }),
    );
    placeLayer.replaceChildren(
      ...KEYS.flatMap((key) => Object.keys(places[key]).map((name) => figure(key, name))),
      ...dots,
    );
  }
  for (const redraw of redraws) redraw();
}

/** Ends the draft. With too few points it is put in the middle, where the keyboard can move it. */
function finish() {
  if (!draft) return;
  const { key, points } = draft;
  const middle =
    key === "lines"
      ? [
          ["50%", "20%"],
          ["50%", "80%"],
        ]
      : [
          ["35%", "35%"],
          ["65%", "35%"],
          ["65%", "65%"],
          ["35%", "65%"],
        ];
  let number = 1;
  while (`${key.slice(0, -1)} ${number}` in places[key]) number += 1;
  places[key][`${key.slice(0, -1)} ${number}`] = points.length >= (key === "lines" ? 2 : 3) ? points : middle;
  setDraft(null);
  send(key);
}

/** @param {?Key} key */
function setDraft(key) {
  draft = key && { key, points: [] };
  byId("tiles").classList.toggle("drawing", key !== null);
  byId("add-line").textContent = key === "lines" ? "Done" : "Draw a line";
  byId("add-zone").textContent = key === "zones" ? "Done" : "Draw a zone";
  const hint = key === "lines" ? "Click the line's two ends." : "Click the zone's corners, then Done.";
  notify(...(key ? [`${hint} Done with no points puts one in the middle. Escape cancels.`] : []));
}

/** @param {import("./api.js").Parameter[]} parameters @param {import("./api.js").Total[]} totals @param {?string} chosen */
export function showPlaces(parameters, totals, chosen) {
  const stages = parameters
    .filter(({ name }) => name.endsWith(".lines"))
    .map(({ name }) => name.slice(0, -".lines".length));
  stage = stages.find((name) => name === chosen) ?? stages.find((name) => name === stage) ?? stages[0] ?? "";
  byId("counting").hidden = !stage;
  if (Date.now() > busyUntil) {
    for (const key of KEYS) places[key] = parameters.find(({ name }) => name === `${stage}.${key}`)?.value ?? {};
  }
  const rows = KEYS.flatMap((key) => Object.keys(places[key]).map((name) => ({ key, name })));
  if (JSON.stringify(rows) !== listed) {
    listed = JSON.stringify(rows);
    const row = (/** @type {{key: Key, name: string}} */ { key, name }) => {
      const onclick = () => delete places[key][name] && send(key);
      return element(
        "li",
        {},
        element("span"),
        element("button", { type: "button", ariaLabel: `Remove ${name}`, onclick }, "Remove"),
      );
    };
    byId("places").replaceChildren(...rows.map(row));
  }
  for (const [index, { name }] of rows.entries()) {
    const counts = totals.filter((total) => total.stage === stage && total.name === name);
    const text = counts.map(({ count, direction }) => `${count} ${direction}`).join(", ");
    byId("places").children[index].children[0].replaceChildren(element("b", {}, name), ` ${text}`);
  }
}

byId("add-line").onclick = () => (draft?.key === "lines" ? finish() : setDraft("lines"));
byId("add-zone").onclick = () => (draft?.key === "zones" ? finish() : setDraft("zones"));
byId("tiles").addEventListener("pointerdown", (event) => {
  if (!draft || !placeLayer.isConnected || !picture?.to_source) return;
  draft.points.push(pointed(event));
  if (draft.key === "lines" && draft.points.length === 2) finish();
});
document.addEventListener("keydown", (event) => event.key === "Escape" && draft && setDraft(null));
