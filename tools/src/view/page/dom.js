// Making elements. Names and labels only ever become text nodes.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLButtonElement} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Record<string, unknown>} properties @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag @param {Record<string, string | number>} attributes @param {...(Node | string)} children
 */
export function shape(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @param {...(Node | string)} children */
export const notify = (...children) => byId("notice").replaceChildren(...children);

/** Four figures at most. @param {?number} value */
export const short = (value) =>
  value === null ? "NaN" : String(Number.isInteger(value) ? value : +value.toPrecision(4));
