// The top of the page: the state and its reason.

import { describeDisconnect } from "./disconnect.js";
import { $, el, fill, memberLink, text } from "./dom.js";
import { clearFieldErrors, showFieldError } from "./field.js";
import { capital, clock, duration } from "./format.js";
import { explain } from "./remedy.js";

/** @import { State, Status } from "openapi" */
/** @import { Child } from "./dom.js" */

/** @typedef {{status: Status, at: number}} Heard A status, and when it came. */

/** @param {...Child} children */
const paragraph = (...children) => el("p", {}, ...children);

/**
 * show also decides what else is visible, so that figures appear only beside a fresh status.
 * @param {State | "lost" | "locked" | "refused"} state
 * @param {string} title
 * @param {Child[]} reasons
 * @param {string} since
 */
function show(state, title, reasons, since) {
  const locked = state === "locked" || state === "refused";
  const live = state !== "lost" && !locked;
  $("summary").dataset.state = state;
  $("figures").hidden = $("orders").hidden = $("viewpoint").hidden = !live;
  $("login").hidden = !locked;
  fill("state", title);
  fill("reason", ...reasons);
  fill("since", since);
  document.title = [title, $("env").textContent, "binlogd"].filter(Boolean).join(" · ");
}

/** @param {Status} status */
function meaning({ env_state, leader, members }) {
  switch (env_state) {
    case "behind": return [text(leader), " leads, but its source is a replica that is behind its own primary."];
    case "streaming": return [text(leader), " leads and is publishing the source’s changes."];
    case "connecting": return [text(leader), " leads and is connecting. Nothing is published until it has."];
    case "disconnected": return ["The source is not being read."];
    case "halted": return ["Nothing is published until a person acts."];
    case "stopping": return [text(leader), " is shutting down."];
    case "leaderless": return members.length
      ? ["No replica leads, so nothing is published."]
      : ["This replica sees no leader. Others may, if they can reach etcd."];
    default: return [];
  }
}

/**
 * @param {Status} status
 * @param {string} now
 */
export function showState(status, now) {
  fill("env", status.env);
  fill("viewpoint", "Seen from ", text(status.node), ` (${status.state})`);
  const reasons = [...(status.disconnect ? describeDisconnect(status.disconnect) : []), ...explain(status)];
  const explained = status.env_state === "disconnected" && status.disconnect;
  const seconds = Math.max(Math.round((Date.parse(now) - Date.parse(status.since)) / 1000), 1);
  show(status.env_state, capital(status.env_state), explained ? reasons : [paragraph(...meaning(status)), ...reasons],
    `Since ${clock(status.since)} · ${duration(seconds)}`);
}

/**
 * showLost takes the last status that arrived, if any did, and when.
 * @param {Error} error
 * @param {Heard} [last]
 */
export function showLost(error, last) {
  const reasons = [paragraph(`${error.message} The environment’s state is not known. This page keeps trying.`)];
  const others = last?.status.members.filter((m) => m.node !== last.status.node) ?? [];
  if (others.length) reasons.push(paragraph("Other replicas: ", ...others.flatMap((m, i) => [i ? ", " : "", memberLink(m)])));
  show("lost", "No contact with this replica", reasons, last ? `Last heard at ${clock(last.at)}` : "");
}

/** @param {boolean} refused */
export function showLocked(refused) {
  const request = paragraph("Enter this replica’s admin.token. It is kept in this tab only.");
  show(refused ? "refused" : "locked", refused ? "Wrong token" : "Token needed", [request], "");
  clearFieldErrors("login");
  if (refused) showFieldError($("token"), "This replica refused that token.");
  $("token").focus();
}
