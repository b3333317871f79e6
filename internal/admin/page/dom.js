// Elements are built only here, and strings only ever become text nodes.

import { patchChildren } from "./patch.js";

/** @import { Member } from "openapi" */
/** @import { Elements } from "elements" */

/** @typedef {keyof Elements} Id */
/** @typedef {Node | string} Child */
/** @typedef {Child | Child[]} Cell */

/**
 * @template {Id} I
 * @param {I} id
 */
export const $ = (id) => /** @type {Elements[I]} */ (document.getElementById(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/**
 * text isolates a user's words, whose direction marks could otherwise reorder ours.
 * @param {string} words
 */
export const text = (words) => el("bdi", {}, words);

/** @param {...Child} children */
export const quiet = (...children) => el("p", { className: "quiet" }, ...children);

/** @param {...Child} children */
export const alarm = (...children) => el("span", { className: "alarm" }, ...children);

/**
 * keyed names what a node is about, so that fill never turns it into one about something else.
 * @param {string} key
 * @param {HTMLElement} node
 */
export function keyed(key, node) {
  node.dataset.key = key;
  return node;
}

/**
 * fill changes only what differs, so that focus and selections survive a refresh and screen readers do not repeat themselves.
 * It may keep an old node in place of a new one, and of the new one's handlers it carries over only onclick.
 * @param {Id} id
 * @param {...Child} children
 */
export function fill(id, ...children) {
  patchChildren($(id), [...el("div", {}, ...children).childNodes]);
}

/**
 * row goes by the names or the time in its first cell.
 * @param {Cell[]} cells
 */
function row(cells) {
  const node = el("tr", {}, ...cells.map((c) => el("td", {}, ...[c].flat())));
  const names = [...node.cells[0].querySelectorAll("bdi, time")];
  return keyed(names.map((name) => name instanceof HTMLTimeElement ? name.dateTime : name.textContent).join(" "), node);
}

/**
 * @param {string[]} headings
 * @param {Cell[][]} rows
 */
export function table(headings, rows) {
  return el("table", {},
    el("thead", {}, el("tr", {}, ...headings.map((h) => el("th", { scope: "col" }, h)))),
    el("tbody", {}, ...rows.map(row)));
}

/**
 * memberLink links to a member's own page, if it advertises a web address.
 * @param {Member} member
 */
export function memberLink({ node, admin }) {
  return /^https?:\/\//i.test(admin) ? el("a", { href: admin.replace(/\/*$/, "/") }, text(node)) : text(node);
}
