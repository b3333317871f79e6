// The consumers' card, and the warnings of those that are stuck, have lost events or soon will.

import { alarm, el, keyed, quiet, table, text } from "./dom.js";
import { clock, count, duration, unknown } from "./format.js";
import { rewindButton, skipButton, tableName } from "./moves.js";

/** @import { Activity, Consumer, Loss, Stuck } from "openapi" */
/** @import { Child } from "./dom.js" */

// A row tells of retention from the first share on. The second is that of the alert BinlogdConsumerLosingEvents.
const notableShare = 0.5;
const dangerousShare = 0.75;
const maxWarnings = 5;

/** @param {Consumer} consumer */
const used = (consumer) => consumer.oldest_unread?.retention_used ?? 0;

/** @param {Consumer} consumer */
const percent = (consumer) => `${Math.round(100 * used(consumer))}%`;

/** @param {Consumer} consumer */
const hasOpenLoss = ({ loss }) => Boolean(loss && !loss.accepted);

/** @param {Consumer} consumer */
const isInDanger = (consumer) => used(consumer) > dangerousShare;

/**
 * byUrgency puts first what a person must act on, so that it needs no scrolling.
 * @param {Consumer[]} list
 */
function byUrgency(list) {
  /** @param {Consumer} c */
  const rank = (c) => hasOpenLoss(c) ? 5 : isInDanger(c) ? 4 : c.stuck ? 3 : c.loss ? 2 : used(c) >= notableShare ? 1 : 0;
  return [...list].sort((a, b) => rank(b) - rank(a) || b.backlog - a.backlog);
}

/** @param {Loss} loss */
function range({ first_sequence: first, last_sequence: last, after, before }) {
  const sequences = !first ? "messages" : !last ? `messages from ${count(first)} on`
    : first === last ? `message ${count(first)}` : `messages ${count(first)} to ${count(last)}`;
  const times = [after && `after ${clock(after)}`, before && `before ${clock(before)}`].filter(Boolean);
  return times.length ? `${sequences}, stored ${times.join(" and ")}` : sequences;
}

/** @param {Loss} loss */
function cause(loss) {
  switch (loss.cause) {
    case "stream_recreated": return `The stream was made anew before it had read ${range(loss)}.`;
    case "durable_recreated": return `Its durable was made anew before it had read ${range(loss)}.`;
    default: return `The stream dropped ${range(loss)}.`;
  }
}

/** @param {Loss} loss */
const verdict = (loss) => loss.certain ? "has lost events" : "may have lost events";

/** @param {Loss} loss */
function lossNote(loss) {
  if (loss.accepted) return el("div", { className: "quiet" }, `Its program accepted a loss, found at ${clock(loss.found)}. ${cause(loss)}`);
  return el("div", { className: "loss" }, alarm(loss.reported ? "Stopped by a gap" : loss.certain ? "Lost events" : "May have lost events"));
}

/** @param {Stuck} stuck */
function obstacle(stuck) {
  const lead = stuck.batch ? `a batch of ${count(stuck.batch)} from ` : stuck.transaction ? "the transaction from " : "";
  return [`${lead}message ${count(stuck.sequence)}`, ...(stuck.op ? [" (", text(stuck.op), " ", tableName(stuck), ")"] : []),
    ` since ${clock(stuck.since)}.`, stuck.skipped ? " It is to be skipped." : ""];
}

/** @param {Consumer} consumer */
function state({ name, running, stuck, backlog }) {
  const instances = el("div", { className: running || !backlog ? "quiet" : "delay" }, running ? "Running" : "No instance is running");
  return [
    el("div", {}, stuck ? el("div", {}, alarm("Stuck"), " on ", ...obstacle(stuck)) : "", instances),
    stuck ? keyed("skip", skipButton(name)) : "", keyed("rewind", rewindButton(name)),
  ];
}

/** @param {Consumer} consumer */
function row(consumer) {
  const { name, backlog, loss, oldest_unread: oldest } = consumer;
  return [
    [text(name), loss ? lossNote(loss) : "", used(consumer) >= notableShare ? el("div", {}, alarm(`${percent(consumer)} of retention used`)) : ""],
    count(backlog), !oldest ? unknown : oldest.sequence ? duration(oldest.age_seconds) : "none",
    state(consumer),
  ];
}

/** @param {Activity} activity */
export function consumers({ consumers: all, unavailable }) {
  if (!all) return [quiet(unavailable ? "Not known without the leader." : "The leader has no recent measurement.")];
  if (!all.total) return [quiet("The stream has no durable consumers.")];
  const rows = byUrgency(all.list).map(row);
  const rest = all.total - rows.length;
  return [table(["Consumer", "Backlog", "Oldest unread", "State"], rows), rest > 0 ? quiet(`And ${count(rest)} more.`) : ""];
}

/** @param {Consumer} consumer */
function warning(consumer) {
  const { name, loss, stuck } = consumer;
  /**
   * @param {string} news
   * @param {Child} detail
   */
  const item = (news, detail) => el("li", {}, alarm("Consumer ", text(name), ` ${news}.`), " ", detail);
  if (loss && hasOpenLoss(consumer)) {
    return item(verdict(loss), cause(loss) + (loss.reported ? " It handles no events until its program accepts the gap." : ""));
  }
  if (stuck && !isInDanger(consumer)) return item("is stuck", el("span", {}, "It has been at ", ...obstacle(stuck)));
  return item("will soon lose events", `Its oldest unread event has used ${percent(consumer)} of the stream’s retention.`);
}

/**
 * consumerWarnings returns items for the list at the top of the page.
 * @param {Activity} activity
 */
export function consumerWarnings({ consumers: all }) {
  const urgent = byUrgency(all?.list ?? []).filter((c) => hasOpenLoss(c) || isInDanger(c) || c.stuck);
  const items = urgent.slice(0, maxWarnings).map(warning);
  const rest = urgent.length - items.length;
  return rest ? [...items, el("li", {}, `And ${count(rest)} more under Consumers.`)] : items;
}
