// The card of the columns that are hidden by descent, which is hidden until there is one.

import { $, el, fill, text } from "./dom.js";

/** @import { HiddenColumn } from "openapi" */

const how = { omit: "omitted", mask: "masked", hash: "hashed" };

/** @param {HiddenColumn} hidden */
function entry({ column, from, action }) {
  const why = from ? ["it may hold the values of ", text(from)] : ["a query that the binlog does not show has filled it"];
  return el("p", {}, el("strong", {}, text(column)), ` is ${how[action]}, since `, ...why, ".");
}

/** @param {HiddenColumn[]} columns */
export function showHidden(columns) {
  $("hidden-card").hidden = !columns.length;
  fill("hidden", ...columns.map(entry));
}
