// The buttons, and the dialog that confirms each.

import { call, Refusal } from "./api.js";
import { $, el, fill } from "./dom.js";

// Longer than the replica takes to give its own verdict.
const timeoutSeconds = 40;

const standbys = (status) => status.members.filter((m) => m.state === "standby" && !m.leader);

const orders = {
  connect: {
    verb: "Connect",
    question: (env) => `Connect ${env}?`,
    effect: "The leader resumes from the stored position. A halt is retried at once.",
    possible: (status) => status.disconnect !== null || status.env_state === "halted",
  },
  disconnect: {
    verb: "Disconnect",
    question: (env) => `Disconnect ${env}?`,
    effect: "The environment stops reading its source, also across restarts and failovers. Nothing is lost as long as the source keeps its binlog.",
    possible: (status) => status.members.length > 0,
  },
  switchover: {
    verb: "Switch over",
    question: (env) => `Give ${env} another leader?`,
    effect: "Publishing pauses briefly while the standby takes over.",
    possible: (status) => status.leader !== "" && standbys(status).length > 0,
  },
};

let latest; // the status on show
let asked; // the dialog's present question, as {name}

export function offerOrders(status) {
  latest = status;
  for (const [name, order] of Object.entries(orders)) $(name).disabled = !order.possible(status);
}

function setBusy(busy) {
  $("proceed").disabled = busy;
  fill("proceed", busy ? "Waiting for the leader…" : orders[asked.name].verb);
  // An order that has been sent cannot be called back.
  fill("cancel", busy ? "Close" : "Cancel");
}

function ask(name) {
  asked = { name };
  $("order").reset();
  fill("question", orders[name].question(latest.env));
  fill("effect", orders[name].effect);
  fill("refusal");
  fill("to", ...standbys(latest).map((m) => el("option", { value: m.node }, m.node)));
  for (const fields of $("order").querySelectorAll("fieldset")) fields.hidden = fields.disabled = fields.id !== `${name}-fields`;
  setBusy(false);
  $("confirm").showModal();
}

async function send() {
  const question = asked;
  const order = { by: "status page", ...Object.fromEntries(new FormData($("order"))) };
  fill("refusal");
  setBusy(true);
  try {
    await call(question.name, timeoutSeconds, order);
    if (asked !== question) return;
    $("confirm").close();
    $("state").focus(); // the button that had it may be about to be disabled
  } catch (error) {
    // A failure is shown even if the dialog was closed meanwhile, or has moved on.
    const doubt = error instanceof Refusal ? "" : " The order may or may not have arrived.";
    fill("refusal", `${orders[question.name].verb}: ${error.message}${doubt}`);
    if (asked === question) setBusy(false);
    if (!$("confirm").open) $("confirm").showModal();
    if (asked === question) $("order").querySelector(":is(input, select, button):enabled").focus();
  }
}

// listenForOrders calls done after each order, whatever came of it.
export function listenForOrders(done) {
  for (const name of Object.keys(orders)) $(name).addEventListener("click", () => ask(name));
  $("cancel").addEventListener("click", () => $("confirm").close());
  $("order").addEventListener("submit", (event) => {
    event.preventDefault();
    send().then(done);
  });
}
