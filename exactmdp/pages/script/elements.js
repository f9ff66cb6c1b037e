/** Making elements. A string among the children is always text; only `typeset` takes markup, which Python escaped. */

/** @typedef {Record<string, string | number>} Attributes */

/** @type {<E extends Element>(made: E, attributes: Attributes, children: (Node | string)[]) => E} */
function filled(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} name
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
export function tag(name, attributes = {}, ...children) {
  return filled(document.createElement(name), attributes, children);
}

/** @type {(name: string, attributes?: Attributes, ...children: (Node | string)[]) => SVGElement} */
export function shape(name, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
}

/** @param {string} markup */
export function typeset(markup, kind = "formula") {
  const made = tag("span", { class: kind });
  made.innerHTML = markup;
  return made;
}

/** @type {(text: string, label: string, act: () => void) => HTMLButtonElement} */
export function button(text, label, act) {
  const made = tag("button", { type: "button", "aria-label": label, title: label }, text);
  made.addEventListener("click", act);
  return made;
}

/** @type {(label: string, names: string[], choose: (index: number) => void) => HTMLSelectElement} */
export function menu(label, names, choose) {
  const made = tag("select", { "aria-label": label }, ...names.map((name) => tag("option", {}, name)));
  made.addEventListener("change", () => choose(made.selectedIndex));
  return made;
}

/**
 * A row of buttons, one of which is pressed.
 * @param {string} label
 * @param {string[]} names
 * @param {(index: number) => void} choose
 */
export function switcher(label, names, choose) {
  const buttons = names.map((name, i) => button(name, name, () => choose(i)));
  return {
    element: tag("div", { class: "switcher", role: "group", "aria-label": label }, ...buttons),
    press(/** @type {number} */ index) {
      for (const [i, each] of buttons.entries()) each.setAttribute("aria-pressed", String(i === index));
    },
  };
}

/**
 * A function that redraws only when its key has changed.
 * @returns {(key: unknown[], draw: () => void) => void}
 */
export function onChange() {
  let last = "";
  return (key, draw) => {
    if (last !== JSON.stringify(key)) draw();
    last = JSON.stringify(key);
  };
}
