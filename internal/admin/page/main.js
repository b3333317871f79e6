import { asError, call, hasToken, Refusal, setToken } from "./api.js";
import { $ } from "./dom.js";
import { clearFieldErrors } from "./field.js";
import { showFigures } from "./figures.js";
import { listenForMoves } from "./moves.js";
import { listenForOrders, offerOrders } from "./orders.js";
import { forgetSearch, listenForSearches, offerSearch } from "./search.js";
import { showLocked, showLost, showState } from "./summary.js";

/** @import { Heard } from "./summary.js" */

const pauseSeconds = 1;
const timeoutSeconds = 4;

/** @type {number | undefined} */
let timer;
let round = 0;
/** @type {Heard | undefined} */
let last;

async function refresh() {
  clearTimeout(timer);
  const mine = ++round;
  try {
    const [status, activity] = await Promise.all([call("status", timeoutSeconds), call("activity", timeoutSeconds)]);
    if (mine !== round) return;
    last = { status, at: Date.now() };
    showState(status, activity.at);
    showFigures(status, activity);
    offerOrders(status);
    offerSearch(status);
    $("forget").hidden = !hasToken();
  } catch (error) {
    if (mine !== round) return;
    if (error instanceof Refusal && error.code === 401) return lock();
    showLost(asError(error), last);
  }
  timer = setTimeout(refresh, pauseSeconds * 1000);
}

function lock() {
  $("confirm").close();
  $("move").close();
  forgetSearch();
  $("forget").hidden = true;
  showLocked(hasToken());
  setToken("");
}

$("login").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken($("token").value.trim());
  $("login").reset();
  clearFieldErrors("login");
  refresh();
});

$("forget").addEventListener("click", () => {
  setToken("");
  location.reload();
});

// Browsers slow a hidden tab's timers, so its figures may be a minute old.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && $("login").hidden) refresh();
});

listenForOrders(refresh);
listenForMoves();
listenForSearches();
refresh();
