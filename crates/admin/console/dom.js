// Builds and updates the page. Strings only ever become text nodes, never markup.

const SVG_TAGS = new Set(["svg", "path"]);
const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit", "onpointermove", "onpointerleave"];

/**
 * @typedef {(event: Event & { currentTarget: any }) => any} Handler
 * @typedef {Record<string, string | number | boolean | null | undefined | Handler>} Attributes
 */

/**
 * An element. `tag` may be followed by classes, as in `span.badge.warning`.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 * @returns {HTMLElement}
 */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = /** @type {HTMLElement} */ (
    SVG_TAGS.has(name) ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name)
  );
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") Reflect.set(element, key, value);
    else if (value !== false && value != null) setAttribute(element, key, value === true ? "" : String(value));
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...nodes(children));
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Makes `parent` show `content`, changing only what differs, so that focus, selected text and
 * half-typed input outlive a refresh.
 * @param {Element} parent
 * @param {Child} content
 */
export function patch(parent, content) {
  const [present, wanted] = [[...parent.childNodes], nodes(content)];
  wanted.forEach((node, index) => (present[index] ? update(present[index], node) : parent.append(node)));
  present.slice(wanted.length).forEach((node) => node.remove());
}

/** @param {ChildNode} present @param {Node} wanted */
function update(present, wanted) {
  if (present instanceof Text && wanted instanceof Text) {
    if (present.data !== wanted.data) present.data = wanted.data;
  } else if (present instanceof Element && wanted instanceof Element && isSameThing(present, wanted)) {
    for (const name of present.getAttributeNames())
      if (!wanted.hasAttribute(name) && name !== "open") present.removeAttribute(name);
    for (const { name, value } of wanted.attributes) {
      if (present.getAttribute(name) !== value) setAttribute(present, name, value);
    }
    for (const name of HANDLERS) Reflect.set(present, name, Reflect.get(wanted, name));
    if (present instanceof HTMLInputElement) present.checked = wanted.hasAttribute("checked");
    patch(present, [...wanted.childNodes]);
  } else {
    present.replaceWith(wanted);
  }
}

/**
 * A key keeps a focused button from quietly becoming another row's.
 * @param {Element} a
 * @param {Element} b
 */
const isSameThing = (a, b) => a.tagName === b.tagName && a.getAttribute("data-key") === b.getAttribute("data-key");

/** @param {Element} element @param {string} name @param {string} value */
function setAttribute(element, name, value) {
  // The content security policy allows styles only through the object model.
  if (name === "style") /** @type {HTMLElement} */ (element).style.cssText = value;
  else element.setAttribute(name, value);
}

/**
 * What is absent leaves an empty node, so that its siblings keep their places.
 * @param {Child} child
 * @returns {Node[]}
 */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  return [child instanceof Node ? child : new Text(child === false || child == null ? "" : String(child))];
}
