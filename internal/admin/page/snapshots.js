// The card of snapshots, which is hidden until there is one.

import { $, el, fill, keyed, quiet, text } from "./dom.js";
import { capital, clock, count, duration } from "./format.js";
import { ask } from "./orders.js";

/** @import { Snapshot, State, Status } from "openapi" */
/** @import { Child } from "./dom.js" */

/** @param {Snapshot} s */
const isOver = ({ state }) => state !== "queued" && state !== "running";

/**
 * An estimate that is missing, or that the rows have passed, says nothing of the end.
 * @param {Snapshot} s
 */
const hasEstimate = (s) => s.rows_estimate > 0 && s.rows_estimate >= s.rows;

/** @param {Snapshot} s */
function figures(s) {
  if (!s.started) return `Asked for at ${clock(s.asked)}`;
  const tables = `${count(s.tables_done + (isOver(s) ? 0 : s.tables_failed))} of ${count(s.tables_total)} tables`;
  if (isOver(s)) return `${count(s.rows)} rows · ${tables} · ${duration((Date.parse(s.ended ?? s.started) - Date.parse(s.started)) / 1000)}`;
  return `${count(s.rows)}${hasEstimate(s) ? ` of about ${count(s.rows_estimate)} rows` : " rows so far"} · ${tables}`;
}

/**
 * The estimate is rough, so only the end counts as all.
 * @param {Snapshot} s
 */
const progress = (s) => el("progress", { ariaLabel: "Rows read", ...(hasEstimate(s) && { value: Math.min(s.rows / s.rows_estimate, 0.99) }) });

/** @param {Snapshot} s */
function range({ from, to, range_withheld }) {
  if (range_withheld) return quiet("A range of keys. Without admin.token, only the replica’s own host sees which.");
  /** @type {(word: string, values?: string[]) => Child[]} */
  const bound = (word, values) => values ? [word, el("code", {}, text(values.length > 1 ? `(${values.join(", ")})` : values[0]))] : [];
  return from || to ? el("p", {}, "Keys", ...bound(" from ", from), ...bound(" up to ", to)) : "";
}

/** @param {Snapshot} s */
function cancelButton(s) {
  if (isOver(s)) return "";
  const onclick = () => ask({
    verb: "Cancel the snapshot",
    back: "Let it run",
    route: `snapshots/${encodeURIComponent(s.id)}`,
    method: "DELETE",
    question: () => `Cancel snapshot ${s.id}?`,
    effect: "It ends where it is, and cannot be resumed. The rows that it has published stay in the stream.",
  });
  return el("button", { onclick, ariaLabel: `Cancel snapshot ${s.id}` }, "Cancel");
}

/**
 * @param {Snapshot} s
 * @param {State} envState
 */
function problems(s, envState) {
  /** @param {...Child} children */
  const line = (...children) => el("p", { className: isOver(s) ? "failure" : "delay" }, ...children);
  const failures = s.failures ?? [];
  const more = s.tables_failed - failures.length;
  const waiting = !isOver(s) && (envState === "streaming" ? s.error : `the environment is ${envState}`);
  return [
    waiting && line("Waiting: ", text(waiting)),
    isOver(s) && !failures.length && s.error && line(text(s.error)),
    ...failures.map((f) => line(text(f.table), ": ", text(f.error))),
    more > 0 && line(`${count(more)} more tables failed; see the leader’s log.`),
  ].filter((node) => node instanceof Element);
}

/**
 * @param {Snapshot} s
 * @param {State} envState
 */
function entry(s, envState) {
  const state = el("span", { className: "state" }, capital(s.state));
  state.dataset.state = s.state;
  const patterns = s.tables?.length ? s.tables.flatMap((pattern, i) => [i ? ", " : "", text(pattern)]) : ["All selected tables"];
  return keyed(s.id, el("article", {},
    el("p", {}, state, el("strong", {}, ...patterns), el("span", { className: "quiet" }, el("code", {}, s.id), " by ", text(s.by),
      ...(s.for ? [" for ", text(s.for)] : [])), cancelButton(s)),
    range(s),
    s.state === "running" ? progress(s) : "",
    quiet(figures(s), ...(s.table ? [" · reading ", text(s.table)] : [])),
    ...problems(s, envState)));
}

/**
 * showSnapshots lists those that are not over in their turn, and then the others, latest first.
 * @param {Status} status
 */
export function showSnapshots({ snapshots, env_state }) {
  const all = snapshots ?? [];
  $("snapshots-card").hidden = !all.length;
  fill("snapshots", ...[...all.filter((s) => !isOver(s)), ...all.filter(isOver).reverse()].map((s) => entry(s, env_state)));
}
