// The consumers' card, and the warnings of those that have lost events or soon will.

import { alarm, el, quiet, table, text } from "./dom.js";
import { clock, count, duration, unknown } from "./format.js";

// A row tells of retention from the first share on. The second is that of the alert BinlogdConsumerLosingEvents.
const notableShare = 0.5;
const dangerousShare = 0.75;
const maxWarnings = 5;

const used = (consumer) => consumer.oldest_unread?.retention_used ?? 0;
const percent = (consumer) => `${Math.round(100 * used(consumer))}%`;
const hasOpenLoss = ({ loss }) => Boolean(loss && !loss.accepted);
const isInDanger = (consumer) => used(consumer) > dangerousShare;

// byUrgency puts first what a person must act on, so that it needs no scrolling.
function byUrgency(list) {
  const rank = (c) => hasOpenLoss(c) ? 4 : isInDanger(c) ? 3 : c.loss ? 2 : used(c) >= notableShare ? 1 : 0;
  return [...list].sort((a, b) => rank(b) - rank(a) || b.backlog - a.backlog);
}

function range({ first_sequence: first, last_sequence: last, after, before }) {
  const sequences = !first ? "messages" : !last ? `messages from ${count(first)} on`
    : first === last ? `message ${count(first)}` : `messages ${count(first)} to ${count(last)}`;
  const times = [after && `after ${clock(after)}`, before && `before ${clock(before)}`].filter(Boolean);
  return times.length ? `${sequences}, stored ${times.join(" and ")}` : sequences;
}

function cause(loss) {
  switch (loss.cause) {
    case "stream_recreated": return `The stream was made anew before it had read ${range(loss)}.`;
    case "durable_recreated": return `Its durable was made anew before it had read ${range(loss)}.`;
    default: return `The stream dropped ${range(loss)}.`;
  }
}

const verdict = (loss) => loss.certain ? "has lost events" : "may have lost events";

function lossNote(loss) {
  if (loss.accepted) return el("div", { className: "quiet" }, `Its program accepted a loss, found at ${clock(loss.found)}. ${cause(loss)}`);
  return el("div", {}, alarm(loss.reported ? "Stopped by a gap" : loss.certain ? "Lost events" : "May have lost events"));
}

function row(consumer) {
  const { name, backlog, loss, oldest_unread: oldest } = consumer;
  return [
    [text(name), loss ? lossNote(loss) : "", used(consumer) >= notableShare ? el("div", {}, alarm(`${percent(consumer)} of retention used`)) : ""],
    count(backlog), !oldest ? unknown : oldest.sequence ? duration(oldest.age_seconds) : "none",
  ];
}

export function consumers({ consumers: all, unavailable }) {
  if (!all) return [quiet(unavailable ? "Not known without the leader." : "The leader has no recent measurement.")];
  if (!all.total) return [quiet("The stream has no durable consumers.")];
  const rows = byUrgency(all.list).map(row);
  const rest = all.total - rows.length;
  return [table(["Consumer", "Backlog", "Oldest unread"], rows), rest > 0 ? quiet(`And ${count(rest)} more.`) : ""];
}

function warning(consumer) {
  const { name, loss } = consumer;
  const item = (news, detail) => el("li", {}, alarm("Consumer ", text(name), ` ${news}.`), ` ${detail}`);
  if (!hasOpenLoss(consumer)) {
    return item("will soon lose events", `Its oldest unread event has used ${percent(consumer)} of the stream’s retention.`);
  }
  return item(verdict(loss), cause(loss) + (loss.reported ? " It handles no events until its program accepts the gap." : ""));
}

// consumerWarnings returns items for the list at the top of the page.
export function consumerWarnings({ consumers: all }) {
  const urgent = byUrgency(all?.list ?? []).filter((c) => hasOpenLoss(c) || isInDanger(c));
  const items = urgent.slice(0, maxWarnings).map(warning);
  const rest = urgent.length - items.length;
  return rest ? [...items, el("li", {}, `And ${count(rest)} more under Consumers.`)] : items;
}
