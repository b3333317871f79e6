// The card that finds a row. Without admin.token it sends nothing, and writes out the command instead.

import { asError, call, Refusal } from "./api.js";
import { $, el, fill, quiet } from "./dom.js";
import { clearFieldErrors, showFieldError } from "./field.js";
import { capital, count } from "./format.js";
import { describeHistory, keepDigits, remarks } from "./history.js";
import { commandLine, copyButton, shellWord, withCode } from "./remedy.js";

/** @import { SearchRequest, SearchResult, Status } from "openapi" */
/** @import { Child } from "./dom.js" */

// Longer than the replica searches.
const timeoutSeconds = 40;
// The command's own default.
const commandLimit = 1000;

/** @type {Status} */
let latest; // the status on show
/** @type {AbortController | undefined} */
let searching; // calls off the search that is under way

/** @returns {SearchRequest} */
function query() {
  /** @param {"find-since" | "find-until"} id */
  const time = (id) => $(id).value ? new Date($(id).value).toISOString() : undefined;
  return {
    table: $("find-table").value.trim(),
    key: [...$("find-keys").querySelectorAll("input")].map((field) => field.value).filter((value) => value !== ""),
    since: time("find-since"),
    until: time("find-until"),
  };
}

/**
 * @param {SearchRequest} asked
 * @param {number} [changes]
 */
function command({ table, key, since, until }, changes = 0) {
  const values = [table, ...key];
  const flags = { env: latest.env, since, until, limit: changes > commandLimit && String(changes) };
  const words = Object.entries(flags).flatMap(([name, value]) => value ? [`--${name}`, value] : []);
  const line = ["binlogd", "find", ...words, ...(values.some((v) => v.startsWith("-")) ? ["--"] : []), ...values].map(shellWord).join(" ");
  return el("div", { className: "command" }, commandLine(line), copyButton(line, false),
    quiet("It reads with your own NATS login. Add --nats-url or --config, unless your variables have it."));
}

/**
 * @param {string} verdict
 * @param {...Child} parts
 */
function show(verdict, ...parts) {
  fill("find-verdict", verdict);
  $("find-result").replaceChildren(...parts);
}

/** @param {boolean} busy */
function setBusy(busy) {
  if (!busy && document.activeElement === $("find-stop")) $("find-go").focus();
  $("find-stop").hidden = !busy;
}

/**
 * @param {SearchRequest} asked
 * @param {SearchResult} result
 */
function showResult(asked, { history, cut_short: cutShort }) {
  const total = history ? history.changes.length + history.earlier : 0;
  const verdict = !history ? "The search did not finish."
    : history.found ? `${count(total)} ${total === 1 ? "change" : "changes, latest first"}.`
    : cutShort.length ? "No change of that row was found." : "The stream has no change of that row.";
  const needsCommand = cutShort.length > 0 || history?.reasons.some((r) => r.code === "hashed");
  const [reasons, ...rest] = history ? describeHistory(history) : [""];
  show(verdict, remarks("The answer is cut short", cutShort, "caution"), reasons, needsCommand ? command(asked, total) : "", ...rest);
}

/**
 * @param {SearchRequest} asked
 * @param {Error} error
 */
function showFailure(asked, error) {
  const name = error instanceof Refusal && error.field;
  const field = name && document.getElementById(`find-${name}`);
  if (name && field) {
    show("");
    return showFieldError(field, capital(error.message.replaceAll(`"${name}"`, name)));
  }
  show("The search failed.", el("p", { className: "failure" }, el("bdi", {}, ...withCode(capital(error.message)))), command(asked));
}

async function search() {
  const asked = query();
  clearFieldErrors("find");
  if (!latest.searchable) return show("Run this in a shell:", command(asked));
  searching?.abort();
  searching = new AbortController();
  const { signal } = searching;
  show("Searching…", el("progress", { ariaLabel: "Searching" }));
  setBusy(true);
  try {
    const result = await call("search", timeoutSeconds, { ...asked, by: "status page" }, "POST", { signal, reviver: keepDigits });
    if (!signal.aborted) showResult(asked, result);
  } catch (error) {
    if (!signal.aborted) showFailure(asked, asError(error));
  }
  if (!signal.aborted) setBusy(false);
}

/** @param {string} verdict */
function stop(verdict) {
  searching?.abort();
  setBusy(false);
  show(verdict);
}

function addKeyField() {
  const ariaLabel = `Key, value ${$("find-keys").querySelectorAll("input").length + 1}`;
  const field = el("input", { ariaLabel, autocomplete: "off", autocapitalize: "off", spellcheck: false });
  $("find-keys").append(field);
  field.focus();
}

// forgetSearch takes the row data off the page.
export function forgetSearch() {
  stop("");
  $("find").reset();
}

/** @param {Status} status */
export function offerSearch(status) {
  latest = status;
  $("find-no-token").hidden = Boolean(status.searchable);
  fill("find-go", status.searchable ? "Search" : "Show the command");
}

export function listenForSearches() {
  $("find-more").addEventListener("click", addKeyField);
  $("find-stop").addEventListener("click", () => stop("The search was stopped."));
  $("find").addEventListener("submit", (event) => {
    event.preventDefault();
    search();
  });
}
