// Builds the page. Nothing on it parses markup, and its content policy forbids that,
// so whatever a key holds stays text.

/**
 * @typedef {Node|string|false|null|undefined} Child Anything but a node or a string is left out.
 * @typedef {Record<string, string|number|undefined>} Query
 */

/** @param {string} selector @returns {HTMLElement} */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {Child[]} children @returns {(Node|string)[]} */
const present = (children) => /** @type {(Node|string)[]} */ (children.filter(Boolean));

/** @param {string} tag @param {string|Record<string, string>} attributes A string is the class. @param {...Child} children */
export function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (value || name !== "class") element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** @param {string} tag @param {Record<string, string|number>} attributes @param {...Node} children */
export function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * Gives an element new children by changing only what differs, so that a refresh takes away neither the focus nor a
 * selection. Listeners are not carried over, so what is patched is served by a listener further up.
 * @param {Element} parent @param {...Child} children
 */
export function patch(parent, ...children) {
  const wanted = present(children).map((child) => (typeof child === "string" ? new Text(child) : child));
  wanted.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) {
      parent.append(node);
    } else if (old.nodeName !== node.nodeName) {
      old.replaceWith(node);
    } else if (old instanceof Element && node instanceof Element) {
      for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
      patch(old, ...node.childNodes);
    } else if (old.nodeValue !== node.nodeValue) {
      old.nodeValue = node.nodeValue;
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** @param {Query} query */
export function encode(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/** @param {string} view @param {Query} [query] */
export const address = (view, query = {}) => `#/${view}${encode(query)}`;

/** @param {string} view @param {Query} query @param {...Child} children */
export const link = (view, query, ...children) => el("a", { href: address(view, query) }, ...children);

/** @param {...Child} children */
export const code = (...children) => el("code", "", ...children);
/** @param {...Child} children */
export const quiet = (...children) => el("small", "", ...children);
/** @param {string} kind @param {string} [text] */
export const pill = (kind, text = kind) => el("span", `pill ${kind}`, text);
/** @param {string} tone @param {...Child} children */
export const notice = (tone, ...children) => el("p", `notice ${tone}`, ...children);

/** @param {number} db */
const inDatabase = (db) => db !== 0 && quiet(` db ${db}`);

/** @param {number} db @param {string} name @param {string} [shown] */
export const keyLink = (db, name, shown = name) =>
  el("span", "name", link("key", { db: db || undefined, name }, code(shown || '""')), inDatabase(db));

/** @param {number} db @param {string} prefix */
export const prefixLink = (db, prefix) =>
  el("span", "name", prefix ? link("keys", { db: db || undefined, match: prefix }, code(prefix)) : el("i", "", "no prefix"), inDatabase(db));

/**
 * A figure, with a bar for its share.
 * @param {string} text @param {number} part @param {number} whole
 */
export const gauge = (text, part, whole) =>
  el("span", "gauge", text, el("progress", { value: String(whole > 0 ? part / whole : 0), "aria-hidden": "true" }));

/** @param {string} id @param {string} title @param {Child} note @param {...Child} children */
export const card = (id, title, note, ...children) =>
  el("section", { id, class: "card" }, el("div", "caption", el("h2", "", title), note && quiet(note)), ...children);

/** @param {string} title @param {...Child} controls */
export const heading = (title, ...controls) => el("div", "heading", el("h1", "", title), ...controls);

/** @param {[name: string, value: string, note: string, href?: string, tone?: string][]} figures */
export const tiles = (figures) =>
  el("div", { id: "tiles" }, ...figures.map(([name, value, note, href, tone]) =>
    el(href ? "a" : "div", { class: `card ${tone ?? ""}`, ...(href && { href }) }, quiet(name), el("b", "", value), quiet(note))));

/**
 * Links of which one is the current choice.
 * @param {string} label @param {[text: string, href: string, chosen: boolean][]} options
 */
export const choices = (label, options) =>
  el("div", { class: "choices", role: "group", "aria-label": label },
    ...options.map(([text, href, chosen]) => el("a", { href, "aria-current": String(chosen) }, text)));

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Record<string, (row: Row) => Child>} columns A name that starts with # is a column of numbers.
 * @param {string} empty Said when there are no rows.
 * @param {(row: Row) => string} [rowClass]
 */
export function table(rows, columns, empty, rowClass = () => "") {
  if (rows.length === 0) return el("p", "empty", empty);
  const all = Object.entries(columns).map(([name, cell]) => ({ label: name.replace(/^#/, ""), kind: name[0] === "#" ? "number" : "", cell }));
  return el("table", "",
    el("thead", "", el("tr", "", ...all.map(({ label, kind }) => el("th", kind, label)))),
    el("tbody", "", ...rows.map((row) => el("tr", rowClass(row),
      ...all.map(({ label, kind, cell }) => el("td", { class: kind, "data-label": label }, cell(row)))))));
}

/** @param {string} label @param {Record<string, string>} attributes */
export const field = (label, attributes) =>
  el("label", "", label, el("input", { autocomplete: "off", spellcheck: "false", ...attributes }));

/**
 * A form that leads to a view, with its fields as the query.
 * @param {string} view @param {...Child} children
 */
export function searchForm(view, ...children) {
  const form = /** @type {HTMLFormElement} */ (el("form", "", ...children));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const query = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value) || undefined]));
    go(address(view, query));
  });
  return form;
}

/**
 * Opens an address, even the one that is open.
 * @param {string} href
 */
export function go(href) {
  if (href === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = href;
}
