// The pipeline's tables in rows, each below those that it reads.

import { byId, element, shape } from "./dom.js";

/** @typedef {import("./api.js").Table} Table @typedef {import("./api.js").Status} Status */

/** @type {Map<string, HTMLButtonElement>} */
const cards = new Map();
const edges = shape("svg", { class: "edges", "aria-hidden": "true" });
/** Rates are taken over the last few. @type {Status[]} */
const history = [];

/** The table that gives `input`, which may be its further output. @param {string} input */
const giver = (input) => (cards.has(input) ? input : input.slice(0, input.lastIndexOf("/")));

/** @param {Table[]} tables @param {(name: string) => void} choose */
function build(tables, choose) {
  cards.clear();
  const depths = new Map();
  /** @type {HTMLElement[]} */
  const rows = [];
  for (const { name, inputs } of tables) {
    const depth = Math.max(-1, ...inputs.map((input) => depths.get(giver(input)) ?? 0)) + 1;
    const card = element("button", { type: "button", className: "table", onclick: () => choose(name) });
    card.dataset.name = name;
    depths.set(name, depth);
    cards.set(name, card);
    rows[depth] ??= element("div", { className: "row" });
    rows[depth].append(card);
  }
  byId("graph").replaceChildren(edges, ...rows.filter(Boolean));
}

/** @param {string} from @param {string} to */
function edge(from, to) {
  const [upper, lower] = [cards.get(giver(from)), cards.get(to)];
  if (!upper || !lower) return [];
  const [x0, x1] = [upper, lower].map((card) => card.offsetLeft + card.offsetWidth / 2);
  const [y0, y1] = [upper.offsetTop + upper.offsetHeight, lower.offsetTop];
  // One that skips rows goes round them, or it would seem to join those.
  const round = `M${upper.offsetLeft} ${y0 - 12}H-7V${y1 + 12}H${lower.offsetLeft}`;
  return [shape("path", { d: y1 - y0 > 30 ? round : `M${x0} ${y0}C${x0} ${y1} ${x1} ${y0} ${x1} ${y1}` })];
}

/** @param {Table} table @param {Table | undefined} before @param {number} seconds */
function figures(table, before, seconds) {
  const frames = table.frames - (before?.frames ?? table.frames);
  const milliseconds = (table.busy_ns - (before?.busy_ns ?? 0)) / frames / 1e6;
  const rounded = milliseconds < 0.01 ? "<0.01" : +milliseconds.toPrecision(2);
  const time = frames > 0 && milliseconds > 0 && `${rounded}\u00a0ms`;
  const rate = seconds > 0 && `${(frames / seconds).toFixed(0)}\u00a0fps`;
  return [table.engine, rate, time, table.fused_with.length > 0 && "fused"].filter(Boolean).join(" · ");
}

/** @param {Status} status @param {?string} chosen @param {(name: string) => void} choose */
export function showGraph(status, chosen, choose) {
  const tables = status.tables ?? [];
  if (tables.length !== cards.size || tables.some(({ name }) => !cards.has(name))) build(tables, choose);
  history.push(status);
  history.splice(0, history.length - 5);
  const earlier = history.find(({ elapsed_s }) => elapsed_s <= status.elapsed_s) ?? status;
  for (const table of tables) {
    const before = earlier.tables?.find(({ name }) => name === table.name);
    const flags = [
      !table.is_up && "no camera",
      // A stage's time is that of all its steps, so another stage may show more.
      table.is_bottleneck && (table.engine ? "has the busiest step" : "busiest"),
      table.dropped > 0 && `${table.dropped} dropped`,
    ];
    const card = /** @type {HTMLButtonElement} */ (cards.get(table.name));
    card.title = [table.op, table.gives, table.fused_with.length > 0 && `fused with ${table.fused_with.join(", ")}`]
      .filter(Boolean)
      .join("\n");
    card.setAttribute("aria-pressed", String(table.name === chosen));
    card.classList.toggle("slowest", table.is_bottleneck);
    // A click is lost if what it began on is replaced, so the parts stay.
    if (!card.firstChild)
      card.append(element("b", {}, table.name), element("small"), element("span", { className: "flag" }));
    card.children[1].textContent = figures(table, before, status.elapsed_s - earlier.elapsed_s);
    card.children[2].textContent = flags.filter(Boolean).join(" · ");
  }
  edges.replaceChildren(...tables.flatMap(({ name, inputs }) => inputs.flatMap((input) => edge(input, name))));
  byId("bottleneck").textContent = status.bottleneck ?? "";
}
