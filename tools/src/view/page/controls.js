// A control for each parameter, made from its schema.

import { post, reason } from "./api.js";
import { byId, element } from "./dom.js";

/** @typedef {import("./api.js").Parameter} Parameter */

/** By name, what shows a value that came from the run. @type {Map<string, (value: any) => void>} */
const updates = new Map();

/** The words that `schema` takes, if it takes nothing else. @param {any} schema @returns {string[]} */
function choices(schema) {
  const parts = (schema.oneOf ?? schema.anyOf ?? []).filter((/** @type {any} */ part) => part.type !== "null");
  if (parts.length > 0)
    return parts.every((/** @type {any} */ part) => choices(part).length > 0) ? parts.flatMap(choices) : [];
  return (schema.enum ?? [schema.const]).filter((/** @type {unknown} */ word) => typeof word === "string");
}

/** Few schemas state their ends, so a slider reaches as far as its summary says, or well past its value. @param {Parameter} parameter */
function slider({ value, schema, summary }) {
  const isWhole = [schema.type].flat().includes("integer");
  const stated = /[Ff]rom (-?[\d.]*\d) to ([\d.]*\d)/.exec(summary);
  const reach = Math.max(4 * Math.abs(value ?? 0), isWhole || Math.abs(value) > 8 ? 255 : 1);
  const isOfItsType = [255, 65535].includes(schema.maximum) && schema.format;
  const min = stated?.[1] ?? schema.minimum ?? (value < 0 ? -reach : 0);
  const max = stated?.[2] ?? (isOfItsType ? Math.min(schema.maximum, reach) : (schema.maximum ?? reach));
  return element("input", {
    type: "range",
    min,
    max,
    step: isWhole ? "1" : String(10 ** Math.floor(Math.log10((max - min) / 100))),
  });
}

/** Sends one value at a time, and always the latest. @param {string} name @param {HTMLElement} error */
function sender(name, error) {
  /** @type {unknown[]} */
  const waiting = [];
  return async (/** @type {unknown} */ value) => {
    if (waiting.push(value) > 1) return;
    while (waiting.length > 0) {
      const count = waiting.length;
      error.textContent = await post("parameters", { [name]: waiting[count - 1] }).then(() => "", reason);
      waiting.splice(0, count);
    }
  };
}

/** @param {string} text */
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** @param {Parameter} parameter */
function control(parameter) {
  const { name, schema, summary } = parameter;
  const error = element("p", { className: "error", role: "alert" });
  const send = sender(name, error);
  const types = [schema.type].flat();
  const words = choices(schema);
  /** @type {(HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement)[]} */
  let inputs = [element("textarea", { placeholder: "default", spellcheck: false })];
  if (words.length > 0) {
    const unset = element("option", { value: "", disabled: true }, "default");
    inputs = [element("select", {}, unset, ...words.map((word) => element("option", {}, word)))];
  }
  if (types.includes("boolean")) inputs = [element("input", { type: "checkbox" })];
  if (types.includes("number") || types.includes("integer"))
    inputs = [element("input", { type: "number", step: "any", placeholder: "default" }), slider(parameter)];
  const [first, range] = inputs;
  const box = first instanceof HTMLInputElement && first.type === "checkbox" ? first : null;
  first.id = `control-${name}`;
  first.ariaLabel = name;
  first.onchange = () => send(box ? box.checked : parsed(first.value));
  if (range) {
    range.ariaLabel = `${name}, by a slider`;
    range.oninput = () => {
      first.value = range.value;
      send(Number(range.value));
    };
  }
  const label = element("label", { htmlFor: first.id }, name.slice(name.lastIndexOf(".") + 1));
  const row = element(
    "div",
    { className: "control" },
    label,
    ...inputs,
    error,
    element("small", {}, summary.replaceAll("`", "")),
  );
  updates.set(name, (value) => {
    if (row.contains(document.activeElement)) return;
    // A default that is stored in 32 bits has digits that nobody wrote.
    const tidy = JSON.stringify(value, (_, part) =>
      typeof part === "number" && part % 1 ? +part.toPrecision(7) : part,
    );
    for (const input of inputs) input.value = typeof value === "string" ? value : value === null ? "" : tidy;
    if (box) box.checked = value;
    if (range) range.hidden = value === null;
  });
  return row;
}

/** @param {Parameter[]} parameters */
export function showControls(parameters) {
  if (
    parameters.length !== updates.size ||
    parameters.some(({ name }) => !updates.has(name)) ||
    !byId("controls").firstChild
  ) {
    updates.clear();
    /** @type {Map<string, HTMLElement>} */
    const groups = new Map();
    for (const parameter of parameters) {
      const owner = parameter.name.slice(0, parameter.name.lastIndexOf("."));
      if (!groups.has(owner))
        groups.set(
          owner,
          element("details", { open: parameters.length <= 12 || groups.size === 0 }, element("summary", {}, owner)),
        );
      groups.get(owner)?.append(control(parameter));
    }
    const none = element("p", { className: "quiet" }, "No stage of this pipeline has a key that can be live.");
    byId("controls").replaceChildren(...(groups.size > 0 ? groups.values() : [none]));
  }
  for (const { name, value } of parameters) updates.get(name)?.(value);
}
