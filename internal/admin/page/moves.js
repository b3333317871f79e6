// The dialog that skips a consumer's event or rewinds it. It shows the replica's plan, and sends that very plan back.

import { asError, call, Refusal } from "./api.js";
import { $, el, fill, quiet, text } from "./dom.js";
import { clearFieldErrors, showFieldError } from "./field.js";
import { capital, clock, count } from "./format.js";
import { withCode } from "./remedy.js";

/** @import { ConsumerSkipped, RewindOrder, RewindPlan, SkipOrder, SkipPlan, Stuck } from "openapi" */
/** @import { Child } from "./dom.js" */

/** @typedef {SkipPlan | RewindPlan} Plan */
/**
 * A kind of move, with its words for the plan and for the answer to the order.
 * @template [P=Plan]
 * @template [Done=ConsumerSkipped | RewindPlan]
 * @typedef {{
 *   route: "skip" | "rewind", verb: string, effect: string,
 *   question(name: string): Child[], facts(plan: P): Record<string, Child>, outcome(done: Done): Child[],
 * }} Kind
 */
/** @typedef {{kind: Kind, name: string, plan?: Plan, isSent?: boolean}} Move */

// Longer than the replica takes to give its own verdict.
const timeoutSeconds = 50;

/** @param {number} n */
const events = (n) => `${count(n)} ${n === 1 ? "event" : "events"}`;

/** @param {Pick<Plan, "running">} plan */
const instances = (plan) => plan.running ? "Running" : "None is running";

/** @param {Stuck} stuck */
export const tableName = ({ db, table }) => text(table ? `${db}.${table}` : db);

/** @type {Kind<SkipPlan, ConsumerSkipped>} */
const skip = {
  route: "skip",
  verb: "Skip",
  question: (name) => ["Skip the event that ", text(name), " is stuck on?"],
  effect: "This consumer passes over it. It stays in the stream, and other consumers still get it.",
  facts: ({ stuck, ...plan }) => ({
    "Message": count(stuck.sequence),
    "Event": stuck.op ? el("span", {}, text(stuck.op), " ", tableName(stuck)) : "Not known",
    "Stuck since": clock(stuck.since),
    "Instances": instances(plan),
  }),
  outcome: ({ consumer, stuck, passed }) => {
    const what = `${stuck.transaction ? "the transaction from " : ""}message ${count(stuck.sequence)}`;
    return passed ? [text(consumer), ` has passed over ${what}.`] : ["The skip is stored. The next instance of ", text(consumer), ` passes over ${what}.`];
  },
};

/**
 * A skip turns into this if its plan is for a batch.
 * @type {Kind<SkipPlan, ConsumerSkipped>}
 */
const takeApart = {
  route: "skip",
  verb: "Take it apart",
  question: (name) => ["Take apart the batch that ", text(name), " is stuck in?"],
  effect: "That shows which event is the cause.",
  facts: ({ stuck, ...plan }) => ({
    "Batch": `${events(stuck.batch ?? 0)} from message ${count(stuck.sequence)}`,
    "Stuck since": clock(stuck.since),
    "Instances": instances(plan),
  }),
  outcome: ({ consumer }) => [text(consumer), " is told to try the batch’s events one at a time. If one holds it up, skip that one."],
};

/** @type {Kind<RewindPlan, RewindPlan>} */
const rewind = {
  route: "rewind",
  verb: "Rewind",
  question: (name) => ["Send ", text(name), " back?"],
  effect: "Its events come again from there on. Instances can keep running.",
  facts: (plan) => ({
    "Now at": `message ${count(plan.from)}`,
    "Back to": `message ${count(plan.to)}, stored at ${clock(plan.stored)}`,
    "Repeats": events(plan.events),
    "Instances": instances(plan),
  }),
  outcome: (done) => [text(done.consumer), ` is back at message ${count(done.to)}, and gets ${events(done.events)} again.`],
};

/** @type {Move} */
let move; // what the dialog is about: its kind, the consumer's name, and the plan on show
/** @type {AbortController | undefined} */
let planning; // calls off the request for a plan

/** @param {Move} move */
const route = ({ kind, name }) => /** @type {const} */ (`consumers/${encodeURIComponent(name)}/${kind.route}`);

/**
 * @param {string} proceed
 * @param {{busy?: boolean, back?: string}} [options]
 */
function setButtons(proceed, { busy = false, back = "Cancel" } = {}) {
  $("move-proceed").hidden = !proceed;
  $("move-proceed").disabled = busy;
  fill("move-proceed", proceed);
  fill("move-cancel", back);
}

// dropPlan makes sure that no plan is on show, or on its way, for another target than that in the fields.
function dropPlan() {
  planning?.abort();
  move.plan = undefined;
  fill("move-plan");
  fill("move-refusal");
  clearFieldErrors("move-form");
  $("move-signature").hidden = true;
  setButtons("Show the plan");
}

/** @param {Kind} kind */
function setKind(kind) {
  move.kind = kind;
  fill("move-question", ...kind.question(move.name));
  fill("move-effect", kind.effect);
}

/** @param {Plan} plan */
function showPlan(plan) {
  move.plan = plan;
  if ("stuck" in plan) setKind(plan.stuck.batch ? takeApart : skip);
  const facts = Object.entries(move.kind.facts(plan)).flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]);
  const notes = plan.notes.map((note) => el("p", {}, text(note)));
  fill("move-plan", el("dl", {}, ...facts), notes.length ? el("div", { className: "caution" }, el("h3", {}, "Before you do"), ...notes) : "");
  $("move-signature").hidden = false;
  setButtons(move.kind.verb);
  $("move-cancel").focus(); // so that a second Enter does not agree to what has not been read
}

/** @param {...Child} words */
function showRefusal(...words) {
  fill("move-refusal", ...words);
  $("move-cancel").focus();
}

// target returns where a rewind is to go, or else shows what is wrong.
function target() {
  const time = $("move-time").value;
  const sequence = $("move-sequence").value.replace(/[\s,#]/g, "");
  if (!time === !sequence) return showFieldError($("move-time"), "Give either a time or a sequence.");
  if (time) return { time: new Date(time).toISOString() };
  if (!/^[1-9]\d{0,14}$/.test(sequence)) return showFieldError($("move-sequence"), "A sequence is a whole number from 1 on.");
  return { sequence: Number(sequence) };
}

async function askForPlan() {
  dropPlan();
  const request = move.kind === rewind ? target() : {};
  if (!request) return;
  planning = new AbortController();
  const { signal } = planning;
  fill("move-plan", quiet("Looking at the consumer…"));
  setButtons("Show the plan", { busy: true });
  try {
    const plan = await call(`${route(move)}/plan`, timeoutSeconds, request, "POST", { signal });
    if (!signal.aborted) showPlan(plan);
  } catch (error) {
    if (signal.aborted) return;
    dropPlan();
    showRefusal(el("bdi", {}, ...withCode(capital(asError(error).message))));
  }
}

// apply tells what came of it even if the dialog was closed meanwhile. No other move can begin until then.
async function apply() {
  const name = $("move-who").value.trim();
  const order = /** @type {SkipOrder | RewindOrder} */ ({ plan: move.plan, by: name ? `${name}, on the status page` : "status page" });
  move.isSent = $("move-target").disabled = true;
  setButtons("Waiting for the consumer…", { busy: true, back: "Close" });
  const result = await call(route(move), timeoutSeconds, order).catch(asError);
  move.isSent = false;
  if (!$("move").open) $("move").showModal();
  dropPlan();
  if (result instanceof Error) {
    $("move-target").disabled = move.kind !== rewind;
    const doubt = result instanceof Refusal ? "" : " The order may or may not have arrived.";
    return showRefusal(el("bdi", {}, ...withCode(capital(result.message))), doubt);
  }
  $("move-target").hidden = true;
  fill("move-question", "Done");
  fill("move-effect");
  fill("move-plan", el("p", {}, ...move.kind.outcome(result)));
  setButtons("", { back: "Close" });
  $("move-cancel").focus();
}

/**
 * @param {Kind} kind
 * @param {string} name
 */
function open(kind, name) {
  if (move?.isSent) return $("move").showModal();
  move = { kind, name };
  $("move-time").value = $("move-sequence").value = "";
  $("move-target").hidden = $("move-target").disabled = kind !== rewind;
  setKind(kind);
  dropPlan();
  $("move").showModal();
  if (kind === skip) askForPlan();
}

/**
 * @param {Kind} kind
 * @param {string} name
 */
const button = (kind, name) => el("button", { onclick: () => open(kind, name), ariaLabel: `${kind.verb} ${name}` }, kind.verb);

/** @param {string} name */
export const skipButton = (name) => button(skip, name);

/** @param {string} name */
export const rewindButton = (name) => button(rewind, name);

export function listenForMoves() {
  $("move-cancel").addEventListener("click", () => $("move").close());
  $("move").addEventListener("close", () => {
    if (!$("move").open) planning?.abort();
  });
  // The second half of a double click must not agree to the plan that the first asked for.
  $("move-proceed").addEventListener("click", (event) => {
    if (event.detail > 1) event.preventDefault();
  });
  $("move-target").addEventListener("input", dropPlan);
  $("move-form").addEventListener("submit", (event) => {
    event.preventDefault();
    if (move.plan) apply();
    else askForPlan();
  });
}
