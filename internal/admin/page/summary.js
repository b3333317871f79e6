// The top of the page: the state and its reason.

import { $, el, fill, memberLink, text } from "./dom.js";
import { capital, clock, duration } from "./format.js";

const paragraph = (...children) => el("p", {}, ...children);

// show also decides what else is visible, so that figures appear only beside a fresh status.
function show(state, title, reasons, since) {
  const live = state !== "lost" && state !== "locked";
  $("summary").dataset.state = state;
  $("figures").hidden = $("orders").hidden = $("viewpoint").hidden = !live;
  $("login").hidden = state !== "locked";
  fill("state", title);
  fill("reason", ...reasons);
  fill("since", since);
  document.title = [title, $("env").textContent, "binlogd"].filter(Boolean).join(" · ");
}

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

function disconnectOrder({ by, reason, until }) {
  return paragraph(...(reason ? [el("strong", {}, text(reason)), "\n"] : []),
    "Disconnect ordered by ", text(by), until ? `, until ${clock(until)}.` : ", until someone connects.");
}

export function showState(status, now) {
  fill("env", status.env);
  fill("viewpoint", "Seen from ", text(status.node), ` (${status.state})`);
  const reasons = [status.disconnect && disconnectOrder(status.disconnect), status.error && paragraph(text(status.error))].filter(Boolean);
  const explained = status.env_state === "disconnected" && status.disconnect;
  const seconds = Math.max(Math.round((new Date(now) - new Date(status.since)) / 1000), 1);
  show(status.env_state, capital(status.env_state), explained ? reasons : [paragraph(...meaning(status)), ...reasons],
    `Since ${clock(status.since)} · ${duration(seconds)}`);
}

// showLost takes the last status that arrived, if any did, and when.
export function showLost(error, last) {
  const reasons = [paragraph(`${error.message} The environment’s state is not known. This page keeps trying.`)];
  const others = last?.status.members.filter((m) => m.node !== last.status.node) ?? [];
  if (others.length) reasons.push(paragraph("Other replicas: ", ...others.flatMap((m, i) => [i ? ", " : "", memberLink(m)])));
  show("lost", "No contact with this replica", reasons, last ? `Last heard at ${clock(last.at)}` : "");
}

export function showLocked(refused) {
  const why = refused ? "The token was refused. Enter this replica’s admin.token." : "Enter this replica’s admin.token. It is kept in this tab only.";
  show("locked", "Token needed", [paragraph(why)], "");
  $("token").focus();
}
