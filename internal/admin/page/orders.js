// The buttons, and the dialog that confirms each.

import { asError, call, Refusal } from "./api.js";
import { describeDisconnect } from "./disconnect.js";
import { $, el, fill, text } from "./dom.js";
import { clearFieldErrors, showFieldError } from "./field.js";

/** @import { Disconnect, DisconnectOrder, Status, SwitchoverOrder } from "openapi" */

/**
 * @typedef {object} Order
 * @property {"connect" | "disconnect" | "switchover" | `snapshots/${string}`} route
 * @property {"DELETE"} [method]
 * @property {string} verb
 * @property {string} [back] its own word for going back
 * @property {(env: string) => string} question
 * @property {string} effect
 */

// Longer than the replica takes to give its own verdict.
const timeoutSeconds = 50;

/** @param {Status} status */
const standbys = (status) => status.members.filter((m) => m.state === "standby" && !m.leader);

/** @type {(Order & {button: HTMLButtonElement, possible: (status: Status) => boolean})[]} */
const orders = [
  {
    button: $("connect"),
    route: "connect",
    verb: "Connect",
    question: (env) => `Connect ${env}?`,
    effect: "The leader resumes from the stored position.",
    possible: (status) => status.disconnect !== null,
  },
  {
    button: $("retry"),
    route: "connect",
    verb: "Retry",
    question: (env) => `Retry ${env} now?`,
    effect: "This mends nothing: the environment halts again unless the cause is gone. The leader also retries by itself, every few seconds.",
    possible: (status) => status.disconnect === null && status.env_state === "halted",
  },
  {
    button: $("disconnect"),
    route: "disconnect",
    verb: "Disconnect",
    question: (env) => `Disconnect ${env}?`,
    effect: "The environment stops reading its source, also across restarts and failovers. Nothing is lost as long as the source keeps its binlog.",
    possible: (status) => status.members.length > 0,
  },
  {
    button: $("switchover"),
    route: "switchover",
    verb: "Switch over",
    question: (env) => `Give ${env} another leader?`,
    effect: "The standby first checks that it can work. Publishing then pauses briefly while it takes over.",
    possible: (status) => status.leader !== "" && standbys(status).length > 0,
  },
];

/** @type {Status} */
let latest; // the status on show
/** @type {Order} */
let asked; // the dialog's present order
/** @type {string | undefined} */
let inForce; // when the disconnect that the dialog warns of was given

/** @param {Status} status */
export function offerOrders(status) {
  latest = status;
  for (const order of orders) order.button.disabled = !order.possible(status);
  $("retry").hidden = $("retry").disabled;
  $("connect").hidden = !$("retry").hidden;
  $("connect").classList.toggle("primary", status.disconnect !== null);
  warnOfDisconnect(status.disconnect);
}

/** @param {Disconnect | null} disconnect */
function warnOfDisconnect(disconnect) {
  // Consent to replace one order is none to replace another.
  if (disconnect?.since !== inForce) $("replace").checked = false;
  inForce = disconnect?.since;
  $("in-force").hidden = !disconnect;
  fill("in-force-order", ...(disconnect ? describeDisconnect(disconnect) : []));
}

function offerStandbys() {
  const nodes = [...new Set(standbys(latest).map((m) => m.node))];
  const choices = nodes.length > 1 ? ["", ...nodes] : nodes;
  $("to").replaceChildren(...choices.map((node, i) => el("label", { className: "choice" },
    el("input", { type: "radio", name: "to", value: node, defaultChecked: i === 0 }), node ? text(node) : "Any standby that can work")));
}

/** @param {boolean} busy */
function setBusy(busy) {
  $("proceed").disabled = busy;
  fill("proceed", busy ? "Waiting for the leader…" : asked.verb);
  // An order that has been sent cannot be called back.
  fill("cancel", busy ? "Close" : asked.back ?? "Cancel");
}

/**
 * ask opens the dialog for an order.
 * @param {Order} order
 */
export function ask(order) {
  asked = { ...order };
  $("order").reset();
  fill("question", order.question(latest.env));
  fill("effect", order.effect);
  fill("refusal");
  clearFieldErrors("order");
  offerStandbys();
  for (const fields of $("order").querySelectorAll("fieldset")) fields.hidden = fields.disabled = fields.id !== `${order.route}-fields`;
  setBusy(false);
  $("confirm").showModal();
  if (order.route === "disconnect") $("why").focus();
}

/**
 * showFailure does so even if the dialog was closed meanwhile, or has moved on.
 * @param {Order} order
 * @param {Error} error
 */
function showFailure(order, error) {
  if (!$("confirm").open) $("confirm").showModal();
  const isPresent = asked === order;
  if (isPresent) setBusy(false);
  const refusal = error instanceof Refusal ? error : undefined;
  const field = isPresent && refusal?.field && $("order").elements.namedItem(refusal.field);
  if (field instanceof HTMLInputElement && field.labels) {
    return showFieldError(field, error.message.replace(`"${field.name}"`, field.labels[0].textContent.trim()));
  }
  const doubt = refusal ? "" : " The order may or may not have arrived.";
  // The API's words for this refusal are about its own fields.
  const isInForce = order.route === "disconnect" && refusal?.code === 409;
  const why = isInForce ? "Nothing was changed, since another disconnect is in force. Choose to replace it, or give a duration that ends no sooner." : error.message;
  fill("refusal", `${order.verb}: ${why}${doubt}`);
  if (isPresent) $("cancel").focus();
}

async function send() {
  const order = asked;
  /** @type {DisconnectOrder & SwitchoverOrder} */
  const body = Object.fromEntries(new FormData($("order")));
  body.by = body.by?.trim() ? `${body.by.trim()}, on the status page` : "status page";
  if ($("replace").checked) Object.assign(body, { replace: true, seen: inForce });
  fill("refusal");
  clearFieldErrors("order");
  setBusy(true);
  try {
    await call(order.route, timeoutSeconds, body, order.method);
    if (asked !== order) return;
    $("confirm").close();
    $("state").focus(); // the button that had it may be about to be disabled
  } catch (error) {
    showFailure(order, asError(error));
  }
}

/**
 * listenForOrders calls done after each order, whatever came of it.
 * @param {() => void} done
 */
export function listenForOrders(done) {
  for (const order of orders) order.button.addEventListener("click", () => ask(order));
  $("cancel").addEventListener("click", () => $("confirm").close());
  $("order").addEventListener("submit", (event) => {
    event.preventDefault();
    send().then(done);
  });
}
