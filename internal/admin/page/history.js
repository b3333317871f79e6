// A row's history, as a search has found it.

import { el, quiet, text } from "./dom.js";
import { capital, clock, count } from "./format.js";
import { withCode } from "./remedy.js";

/** @import { Remark, RowChange, RowHistory } from "openapi" */
/** @import { Cell } from "./dom.js" */

/** @typedef {"span" | "del" | "ins"} Mark */

// What needs a person comes first.
const deliveryWords = {
  lost: "Lost in a gap", skipped: "Skipped by an operator", pending: "Pending", delivered: "Delivered, not acknowledged",
  passed: "Passed", began_after: "Began after it", unknown: "Passed it or began after it",
};

/**
 * keepDigits is a reviver for JSON.parse, which would round a BIGINT or drop the zeros of 19.90.
 * @param {string} _
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
export function keepDigits(_, value, context) {
  if (typeof value !== "number") return value;
  if (context?.source) return String(value) === context.source ? value : JSON.rawJSON(context.source);
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? `about ${value}` : value;
}

/**
 * @param {unknown} value
 * @param {Mark} [tag]
 */
const json = (value, tag = "span") => el(tag, {}, text(value === undefined ? "?" : JSON.stringify(value)));

/**
 * @param {string[]} names
 * @param {(name: string) => Cell} show
 */
function columns(names, show) {
  return el("dl", {}, ...names.flatMap((name) => [el("dt", {}, text(name)), el("dd", {}, el("code", {}, ...[show(name)].flat()))]));
}

/**
 * @param {RowChange["after"]} row
 * @param {Mark} [tag]
 */
const whole = (row, tag) => columns(Object.keys(row ?? {}), (name) => json(row?.[name], tag));

/** @param {Record<string, unknown>} notice */
function noticeDetail({ notice, reason, action, snapshot, set, where, for: consumer, complete }) {
  const words = [notice, reason, action, snapshot, set && `set ${JSON.stringify(set)}`, where && `where ${JSON.stringify(where)}`,
    consumer && `for ${consumer}`, complete === false && "incomplete"];
  return el("p", {}, el("code", {}, text(words.filter(Boolean).join(" "))));
}

/** @param {RowChange} c */
function detail(c) {
  if (c.notice) return noticeDetail(c.notice);
  if (c.object) return quiet("Its rows are too large for a message.");
  if (c.sql) return el("p", {}, el("code", {}, text(c.sql)));
  if (c.op === "delete") return whole(c.before, "del");
  if (c.op !== "update") return whole(c.after);
  if (!c.changed?.length) return quiet("No column that is published has changed.");
  return columns(c.changed, (name) => [json(c.before?.[name], "del"), " → ", json(c.after?.[name], "ins")]);
}

/** @param {RowChange} change */
function deliveries({ consumers, notice, op }) {
  if (!consumers) return "";
  if (!consumers.length) return notice || op === "ddl" ? "" : quiet("No durable consumer takes it.");
  return el("p", { className: "deliveries" }, ...Object.entries(deliveryWords).flatMap(([state, words]) => {
    const names = consumers.filter((d) => d.state === state).flatMap((d, i) => [i ? ", " : "", text(d.name)]);
    const label = el("span", { className: "state" }, `${words}:`);
    label.dataset.delivery = state;
    return names.length ? [el("span", {}, label, " ", ...names)] : [];
  }));
}

/**
 * @param {RowChange} c
 * @param {boolean} isOneOfSeveral
 */
function entry(c, isOneOfSeveral) {
  const place = [`message ${count(c.sequence)}`, isOneOfSeveral && c.row && `row ${c.row}`].filter(Boolean).join(" · ");
  const moved = c.old_key && c.op !== "update";
  return el("li", {},
    el("p", { className: "heading" }, el("strong", {}, text(c.op === "ddl" ? "DDL" : capital(c.op))),
      el("time", { dateTime: c.ts, title: c.ts }, clock(c.ts)),
      el("span", { className: "quiet" }, place), c.position ? el("code", { className: "quiet" }, text(c.position)) : ""),
    detail(c),
    c.partial && c.op === "insert" ? quiet("The other columns were not logged.") : "",
    moved ? el("p", {}, "The key changes: ", el("code", {}, json(c.old_key), " → ", json(c.new_key))) : "",
    deliveries(c));
}

/**
 * @param {string} heading
 * @param {Remark[]} list
 * @param {string} [className]
 */
export function remarks(heading, list, className = "") {
  if (!list.length) return "";
  return el("div", { className: `remarks ${className}` }, el("h3", {}, heading), ...list.map((r) => el("p", {}, el("bdi", {}, ...withCode(r.text)))));
}

/**
 * describeHistory puts the latest change first, since that is the one that people look for.
 * @param {RowHistory} history
 */
export function describeHistory({ found, changes, reasons, notes }) {
  const hasSeveralRows = changes.some((c) => (c.row ?? 0) > 1);
  return [
    found ? remarks("A change may be missing", reasons, "caution") : remarks("Why that may be", reasons),
    changes.length ? el("ol", { tabIndex: 0, ariaLabel: "Changes, latest first" }, ...[...changes].reverse().map((c) => entry(c, hasSeveralRows))) : "",
    remarks("Notes", notes),
  ];
}
