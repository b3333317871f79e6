// The words for a disconnect that is in force.

import { el, text } from "./dom.js";
import { clock } from "./format.js";

/** @import { Disconnect } from "openapi" */

/**
 * @param {string} lead
 * @param {Disconnect} order
 */
function sentence(lead, { by, since, until }) {
  return [lead, text(by), ` at ${clock(since)}, until ${until ? clock(until) : "someone connects"}.`];
}

/**
 * describeDisconnect returns a paragraph for the order, and one for each earlier order that it has joined.
 * @param {Disconnect} order
 */
export function describeDisconnect(order) {
  return [order, ...order.earlier ?? []].map((d, i) => el("p", {},
    ...(d.reason ? [el("strong", {}, text(d.reason)), "\n"] : []), ...sentence(i ? "Also ordered by " : "Disconnect ordered by ", d)));
}
