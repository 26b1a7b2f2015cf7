// The chosen table's frames, or every camera's.

import { get, post, reason, request, sleep } from "./api.js";
import { byId, element, shape, short } from "./dom.js";
import { drawLists } from "./overlay.js";
import { showHistogram } from "./panels.js";
import { drawPlaces, placeLayer } from "./places.js";

/** @typedef {import("./api.js").Table} Table @typedef {import("./api.js").Snapshot} Snapshot */

const FRAME_MS = 66;
/** @type {Table[]} */
let tables = [];
/** Null for all cameras. @type {?string} */
let choice = null;
/** @type {Tile[]} */
let tiles = [];
let isPaused = false;
let zoom = 1;

/** @param {string} name */
const find = (name) => tables.find((table) => table.name === name);

/** A list is shown on the picture that it was found in, and a sink as what it takes. @param {Table} table */
function pictureOf(table) {
  const isPicture = (/** @type {Table} */ own) => own.op !== "sink" && own.kind !== "list";
  const above = (/** @type {Table} */ own) => find(own.inputs[0]) ?? find(own.inputs[0]?.replace(/\/[^/]*$/, ""));
  let own = table;
  while (own.op === "sink" && above(own)) own = above(own) ?? own;
  if (isPicture(own)) return { of: own.name, lists: [] };
  // Events are in one frame only, so the objects that are counted are shown.
  const list = own.op === "count" ? (above(own) ?? own) : own;
  while (above(own)) own = above(own) ?? own;
  return { of: own.name, lists: [list.name] };
}

class Tile {
  canvas = element("canvas");
  lists = shape("g");
  svg = shape("svg", { preserveAspectRatio: "none" }, this.lists);
  sheet = element("div", { className: "sheet" }, this.canvas, this.svg);
  window = element("div", { className: "window", tabIndex: 0, role: "img" }, this.sheet);
  caption = element("figcaption", { className: "quiet" });
  figure = element("figure", { className: "tile" }, this.window, this.caption);
  /** @type {?Snapshot} */
  snapshot = null;
  /** @type {?number[]} */
  pointer = null;
  isExact = false;

  /** @param {Table} table @param {boolean} isAlone */
  constructor(table, isAlone) {
    this.table = table;
    this.isAlone = isAlone;
    this.window.ariaLabel = `The frames of ${table.name}`;
    if (isAlone) this.svg.append(placeLayer);
    else this.window.onclick = () => show(table.name);
    this.svg.onpointermove = this.svg.onpointerdown = (event) => {
      const { left, top, width, height } = this.svg.getBoundingClientRect();
      const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
      this.point(shares.map((share, axis) => Math.floor(share * (this.snapshot?.size[axis] ?? 0))));
    };
    this.window.onkeydown = (event) => {
      const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
      if (!step || !this.snapshot || event.target !== this.window) return;
      event.preventDefault();
      const from = this.pointer ?? this.snapshot.size.map((side) => side >> 1);
      this.point(from.map((at, axis) => at + step[axis] * (event.shiftKey ? 10 : 1)));
    };
  }

  /** @param {number[]} place */
  point(place) {
    this.pointer = place.map((at, axis) => Math.max(0, Math.min(at, (this.snapshot?.size[axis] ?? 1) - 1)));
  }

  /** @param {Snapshot} snapshot @param {string} part */
  async paint(snapshot, part) {
    const picture = await createImageBitmap(await (await request("GET", `snapshots/${snapshot.id}/${part}`)).blob());
    if (!this.figure.isConnected) return;
    this.snapshot = snapshot;
    Object.assign(this.canvas, { width: picture.width, height: picture.height });
    this.canvas.getContext("2d")?.drawImage(picture, 0, 0);
    picture.close();
    this.sheet.style.setProperty("--aspect", String(snapshot.size[0] / snapshot.size[1]));
    this.svg.setAttribute("viewBox", `0 0 ${snapshot.size.join(" ")}`);
    drawLists(this.lists, snapshot);
  }

  /** @param {Snapshot} snapshot */
  async describe(snapshot) {
    drawPlaces(snapshot);
    const scale = snapshot.kind === "picture" ? "" : ` · shown from ${snapshot.range.map(short).join(" to ")}`;
    byId("frame").textContent = `Frame ${snapshot.sequence} · ${snapshot.gives}${scale}`;
    byId("gains").textContent = snapshot.gains
      ? `Gains: ${snapshot.gains.map((gain) => gain.toFixed(2)).join(", ")}`
      : "";
    showHistogram((await get(`snapshots/${snapshot.id}/histogram`)).counts, /^(nv|i4|yu|uy)/.test(snapshot.gives));
    if (!this.pointer) return;
    const [x, y] = this.pointer;
    const { values } = await get(`snapshots/${snapshot.id}/pixel?x=${x}&y=${y}`);
    byId("pixel").textContent = `At ${x}, ${y}: ${values.map(short).join(", ")}`;
  }

  async step() {
    if (!isPaused || !this.snapshot) {
      const { of, lists } = pictureOf(this.table);
      const query = new URLSearchParams([["of", of], ...lists.map((list) => ["list", list])]);
      const width = Math.ceil(Math.min(this.sheet.clientWidth * devicePixelRatio, 960 * zoom));
      await this.paint(await post(`snapshots?${query}`), `picture.jpg?width=${width}`);
      this.isExact = false;
    } else if (!this.isExact) {
      await this.paint(this.snapshot, "picture.png");
      this.isExact = true;
    }
    if (this.isAlone && this.snapshot && this.figure.isConnected) await this.describe(this.snapshot);
    this.caption.textContent = this.isAlone ? "" : this.table.name;
  }

  async run() {
    while (this.figure.isConnected) {
      const next = sleep(FRAME_MS);
      if (!document.hidden && document.body.classList.contains("running")) {
        await this.step().catch((error) => {
          this.caption.textContent = `${this.table.name}: ${reason(error)}`;
          return sleep(300);
        });
      }
      await next;
    }
  }
}

export const chosen = () => choice;
export const shownFrame = () => (tiles.length === 1 ? tiles[0].snapshot : null);

/** @param {?string} name */
export function show(name) {
  choice = name;
  const shown = tables.filter((table) => (name === null ? table.op === "source" : table.name === name));
  tiles = shown.map((table) => new Tile(table, name !== null));
  byId("shown").textContent = name ?? "All cameras";
  byId("readout").hidden = name === null;
  byId("keep").disabled = name === null;
  byId("tiles").replaceChildren(...tiles.map((tile) => tile.figure));
  for (const tile of tiles) tile.run();
}

/** @param {Table[]} latest */
export function follow(latest) {
  tables = latest;
  const sources = tables.filter((table) => table.op === "source");
  byId("all").hidden = sources.length < 2;
  if (tiles.length > 0 && tiles.every((tile) => find(tile.table.name))) return;
  const first = tables.find((table) => table.op === "count") ?? tables.findLast((table) => table.op !== "sink");
  show(sources.length > 1 ? null : (first?.name ?? null));
}

/** @param {number} factor */
function magnify(factor) {
  const before = zoom;
  const middles = tiles.map(({ window }) => [
    window.scrollLeft + window.clientWidth / 2,
    window.scrollTop + window.clientHeight / 2,
  ]);
  zoom = Math.max(1, Math.min(zoom * factor, 32));
  byId("tiles").style.setProperty("--zoom", String(zoom));
  byId("tiles").classList.toggle("zoomed", zoom > 1);
  for (const [index, { window }] of tiles.entries()) {
    const [x, y] = middles[index].map((at) => (at * zoom) / before);
    window.scrollTo(x - window.clientWidth / 2, y - window.clientHeight / 2);
  }
}

byId("all").onclick = () => show(null);
byId("zoom-in").onclick = () => magnify(2);
byId("zoom-out").onclick = () => magnify(0.5);
byId("pause").onclick = () => {
  isPaused = !isPaused;
  byId("pause").setAttribute("aria-pressed", String(isPaused));
};
