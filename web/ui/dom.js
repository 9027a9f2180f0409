// Builds elements, and brings them up to date. Text only ever becomes a text node or an attribute's value.

/** @typedef {string | Record<string, string | number | boolean | undefined | ((event: any) => unknown)>}
 *   Attributes A string is the class. */

/** @param {Child} children @returns {(Node | string)[]} */
function flatten(children) {
  if (Array.isArray(children)) return children.flatMap(flatten);
  if (typeof children === "number") return [`${children}`];
  return children ? [children] : [];
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child} children */
function furnish(element, attributes, children) {
  const all = typeof attributes === "string" ? { class: attributes || undefined } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== undefined && value !== false)
      element.setAttribute(name, value === true ? "" : `${value}`);
  }
  for (const child of flatten(children)) element.append(child);
  return element;
}

/** @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children */
export const h = (tag, attributes = {}, ...children) =>
  furnish(document.createElement(tag), attributes, children);

/** @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes = {}, ...children) =>
  furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {Element} parent @param {Child[]} children */
export const fill = (parent, ...children) => parent.replaceChildren(...flatten(children));

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute("data-key") : null);

/** @param {Node} node @param {Node} model */
function morph(node, model) {
  if (!(node instanceof Element && model instanceof Element)) {
    if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
    return;
  }
  if (node instanceof HTMLDetailsElement) model.toggleAttribute("open", node.open);
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  if (node instanceof HTMLElement && model instanceof HTMLElement) node.onclick = model.onclick;
  patch(node, [...model.childNodes]);
}

/** Makes the children like these with few changes, so that focus, scrolling and selected text stay.
 * An element with a `data-key` never turns into one with another. Of handlers, it renews only `onclick`.
 * @param {Element} parent @param {Child[]} children */
export function patch(parent, ...children) {
  const models = flatten(children).map((child) => (typeof child === "string" ? new Text(child) : child));
  const keyed = new Map([...parent.childNodes].map((node) => [keyOf(node), node]));
  models.forEach((model, index) => {
    const here = parent.childNodes[index] ?? null;
    const key = keyOf(model);
    const old = key === null ? here : keyed.get(key);
    keyed.delete(key);
    const fits = old && old.nodeName === model.nodeName && keyOf(old) === key;
    if (fits) morph(old, model);
    if (!fits || old !== here) parent.insertBefore(fits ? old : model, here);
  });
  while (parent.childNodes.length > models.length) parent.lastChild?.remove();
}

/** Runs it once the calls have paused, as they do in typing. @param {() => void} action */
export function debounced(action, milliseconds = 200) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

/** Has the browser save it as a file. @param {string} name @param {Blob} content */
export function download(name, content) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
