// The cards below the summary.

import { Chart } from "./chart.js";
import { consumers, consumerWarnings } from "./consumers.js";
import { alarm, el, fill, memberLink, quiet, table, text } from "./dom.js";
import { bytes, capital, clock, count, duration, rate, unknown } from "./format.js";
import { showHidden } from "./hidden.js";
import { showSnapshots } from "./snapshots.js";

/** @import { Activity, State, Status } from "openapi" */
/** @import { Id } from "./dom.js" */

const rateChart = new Chart("rate-chart", 10, (n) => `${rate(n)}/s`);
const lagChart = new Chart("lag-chart", 0.1, duration);

/** @param {string} label */
const tag = (label) => el("span", { className: "tag" }, label);

/** @param {State} state */
function badge(state) {
  const node = el("span", { className: "state" }, capital(state));
  node.dataset.state = state;
  return node;
}

/** @param {number} share */
function bar(share) {
  const node = el("div", { className: "bar" });
  node.style.width = `${Math.round(100 * share)}%`;
  return node;
}

/**
 * @param {Id} id
 * @param {string} value
 * @param {string} note
 */
function figure(id, value, note) {
  fill(id, el("strong", {}, value), " ", el("span", { className: "quiet" }, note));
}

/** @param {Activity} activity */
function showRate({ traffic }) {
  rateChart.add(traffic?.events_per_second ?? null);
  if (traffic) figure("rate", rate(traffic.events_per_second), `events/s · ${bytes(traffic.bytes_per_second)}/s`);
  else figure("rate", unknown, "not known");
}

/**
 * @param {Status} status
 * @param {Activity} activity
 */
function showLag({ position, lag_seconds }, { unavailable }) {
  lagChart.add(position ? lag_seconds : null);
  if (position) figure("lag", duration(lag_seconds), unavailable ? "estimated without the leader" : "behind the source");
  else figure("lag", unknown, "no position yet");
}

/** @param {Activity} activity */
function tables({ traffic }) {
  if (!traffic) return [quiet("Not known without the leader.")];
  if (!traffic.tables.length) return [quiet("This leader has published no events yet.")];
  const top = traffic.tables[0].events_per_second || 1;
  return [table(["Table", "Events/s", "By this leader"], traffic.tables.map((t) => [
    [text(t.db), ...(t.table ? [".", text(t.table)] : []), bar(t.events_per_second / top)],
    rate(t.events_per_second), count(t.events),
  ]))];
}

/** @param {Status} status */
function members(status) {
  if (!status.members.length) return [quiet("Not known without etcd.")];
  const leader = status.members.find((m) => m.leader);
  return [table(["Node", "State", "Version"], status.members.map((m) => [
    [memberLink(m), m.leader ? tag("leader") : "", leader && m.settings !== leader.settings ? el("div", {}, alarm("other settings")) : ""],
    badge(m.state), text(m.version),
  ]))];
}

/**
 * @param {Status} status
 * @param {Activity} activity
 */
function facts({ server_id }, { binlog, stream }) {
  const unread = binlog?.unread_bytes ?? null;
  return Object.entries({
    "Source": binlog ? text(binlog.server) : unknown,
    "Server id": server_id ? String(server_id) : unknown,
    "Binlog": !binlog ? unknown : binlog.purged ? alarm("unpublished transactions are purged")
      : `${bytes(binlog.bytes)} kept${unread === null ? "" : `, ${bytes(unread)} unread`}`,
    "Stream": stream ? `${count(stream.messages)} messages, ${bytes(stream.bytes)}` : unknown,
  }).flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]);
}

/** @param {Activity} activity */
function changes(activity) {
  if (!activity.changes.length) return [quiet("None seen yet.")];
  return [table(["Time", "State", "Leader", "Reason"], [...activity.changes].reverse().map((c) => [
    el("time", { dateTime: c.at, title: c.at }, clock(c.at)), badge(c.state), text(c.leader),
    [text(c.reason), c.by ? el("span", { className: "quiet" }, " by ", text(c.by)) : ""],
  ]))];
}

/**
 * @param {Status} status
 * @param {Activity} activity
 */
export function showFigures(status, activity) {
  // The summary has the error, which a stopped replica gives as a warning too. Without a leader, it has said why there are no figures.
  const warnings = [status.leader && activity.unavailable, ...status.warnings].filter((w) => w && w !== status.error);
  fill("warnings", ...consumerWarnings(activity), ...warnings.map((w) => el("li", {}, text(w))));
  showSnapshots(status);
  showHidden(status.hidden_by_descent ?? []);
  showRate(activity);
  showLag(status, activity);
  fill("tables", ...tables(activity));
  fill("consumers", ...consumers(activity));
  fill("members", ...members(status));
  fill("position", status.position || "None yet");
  fill("facts", ...facts(status, activity));
  fill("changes", ...changes(activity));
}
