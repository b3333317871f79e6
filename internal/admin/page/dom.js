// Elements are built only here, and strings only ever become text nodes.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// text isolates a user's words, whose direction marks could otherwise reorder ours.
export const text = (words) => el("bdi", {}, words);

export const quiet = (...children) => el("p", { className: "quiet" }, ...children);

export const alarm = (...children) => el("span", { className: "alarm" }, ...children);

// fill leaves equal content alone, so that focus and selections survive a
// refresh and screen readers do not repeat themselves.
export function fill(id, ...children) {
  const target = $(id);
  const next = target.cloneNode(false);
  next.append(...children);
  if (!next.isEqualNode(target)) target.replaceChildren(...next.childNodes);
}

export function table(headings, rows) {
  return el("table", {},
    el("thead", {}, el("tr", {}, ...headings.map((h) => el("th", { scope: "col" }, h)))),
    el("tbody", {}, ...rows.map((cells) => el("tr", {}, ...cells.map((c) => el("td", {}, ...[c].flat()))))));
}

// memberLink links to a member's own page, if it advertises a web address.
export function memberLink({ node, admin }) {
  return /^https?:\/\//i.test(admin) ? el("a", { href: admin.replace(/\/*$/, "/") }, text(node)) : text(node);
}
