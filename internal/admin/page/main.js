import { call, hasToken, setToken } from "./api.js";
import { $ } from "./dom.js";
import { showFigures } from "./figures.js";
import { listenForOrders, offerOrders } from "./orders.js";
import { showLocked, showLost, showState } from "./summary.js";

const pauseSeconds = 1;
const timeoutSeconds = 4;

let timer;
let round = 0;
let last; // the latest status, and when it came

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
    $("forget").hidden = !hasToken();
  } catch (error) {
    if (mine !== round) return;
    if (error.code === 401) return lock();
    showLost(error, last);
  }
  timer = setTimeout(refresh, pauseSeconds * 1000);
}

function lock() {
  $("confirm").close();
  $("forget").hidden = true;
  showLocked(hasToken());
  setToken("");
}

$("login").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken($("token").value.trim());
  $("login").reset();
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
refresh();
