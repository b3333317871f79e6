// The card of snapshots, which is hidden until there is one.

import { $, el, fill, quiet, text } from "./dom.js";
import { capital, clock, count, duration } from "./format.js";

const isOver = ({ state }) => state !== "queued" && state !== "running";

function figures(s) {
  if (!s.started) return `Asked for at ${clock(s.asked)}`;
  const tables = `${count(s.tables_done)} of ${count(s.tables_total)} tables`;
  if (isOver(s)) return `${count(s.rows)} rows · ${tables} · ${duration((new Date(s.ended) - new Date(s.started)) / 1000)}`;
  return `${count(s.rows)} of about ${count(Math.max(s.rows_estimate, s.rows))} rows · ${tables}`;
}

// The estimate is rough, so only the end counts as all.
const progress = (s) => el("progress", { value: Math.min(s.rows / Math.max(s.rows_estimate, 1), 0.99), ariaLabel: "Rows read" });

function problems(s, envState) {
  const line = (...children) => el("p", { className: isOver(s) ? "failure" : "delay" }, ...children);
  const failures = s.failures ?? [];
  const more = s.tables_failed - failures.length;
  const waiting = !isOver(s) && (envState === "streaming" ? s.error : `the environment is ${envState}`);
  return [
    waiting && line("Waiting: ", text(waiting)),
    isOver(s) && !failures.length && s.error && line(text(s.error)),
    ...failures.map((f) => line(text(f.table), ": ", text(f.error))),
    more > 0 && line(`${count(more)} more tables failed; see the leader’s log.`),
  ].filter(Boolean);
}

function entry(s, envState) {
  const state = el("span", { className: "state" }, capital(s.state));
  state.dataset.state = s.state;
  const patterns = s.tables?.length ? s.tables.flatMap((pattern, i) => [i ? ", " : "", text(pattern)]) : ["All selected tables"];
  return el("article", {},
    el("p", {}, state, el("strong", {}, ...patterns), el("span", { className: "quiet" }, el("code", {}, s.id), " by ", text(s.by),
      ...(s.for ? [" for ", text(s.for)] : []))),
    s.state === "running" ? progress(s) : "",
    quiet(figures(s), ...(s.table ? [" · reading ", text(s.table)] : [])),
    ...problems(s, envState));
}

// showSnapshots lists those that are not over in their turn, and then the others, latest first.
export function showSnapshots({ snapshots, env_state }) {
  const all = snapshots ?? [];
  $("snapshots-card").hidden = !all.length;
  fill("snapshots", ...[...all.filter((s) => !isOver(s)), ...all.filter(isOver).reverse()].map((s) => entry(s, env_state)));
}
