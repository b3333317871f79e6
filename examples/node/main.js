// Keeps a search index in step with the table shop.orders.

import { connect } from "@nats-io/transport-node";
import { stringify } from "lossless-json";
import { GapError } from "./bookmark.js";
import { consume } from "./consume.js";

/**
 * @typedef {object} Order
 * @property {number | bigint | string} id A BIGINT: a bigint beyond 2^53, or a string under nats.bigint_as_string.
 * @property {string} total A DECIMAL.
 * @property {string | null} note
 */

const { NATS_URL = "nats://127.0.0.1:4222", BINLOGD_ENV = "dev", INDEX_URL = "http://127.0.0.1:8080" } = process.env;
const domain = process.env.NATS_DOMAIN || undefined; // of JetStream, if NATS is a leaf node
const acceptGap = process.env.ACCEPT_GAP;

/** @type {import("./consume.js").Handlers<Order>} */
const handlers = {
  onInsert: (order) => put(order),
  // A snapshot has many rows, and nobody waits to find them.
  onRead: (order) => put(order, "?refresh=false"),
  async onUpdate(before, after) {
    if (before.id !== after.id) await send("DELETE", `/orders/${before.id}`);
    await put(after);
  },
  onDelete: (order) => send("DELETE", `/orders/${order.id}`),
  onTruncate: () => send("DELETE", "/orders"),
};

/**
 * @param {Order} order
 * @param {string} [query]
 */
function put({ id, total, note }, query = "") {
  return send("PUT", `/orders/${id}${query}`, stringify({ id: BigInt(id), total, note }));
}

/**
 * @param {string} method
 * @param {string} path
 * @param {string} [body]
 */
async function send(method, path, body) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(INDEX_URL + path, { method, headers, body, signal: AbortSignal.timeout(60_000) });
  await response.arrayBuffer();
  // A delete can be repeated, or name a row that the index never had.
  const gone = method === "DELETE" && response.status === 404;
  if (!response.ok && !gone) throw new Error(`the index answered ${response.status}`);
}

const stop = new AbortController();
for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => stop.abort());
stop.signal.addEventListener("abort", () => console.error("stopping after the change in hand"));

// This client takes no login from a URL by itself.
const servers = NATS_URL.split(",");
const { username = "", password = "" } = URL.canParse(servers[0]) ? new URL(servers[0]) : {};
const login = password ? { user: decodeURIComponent(username), pass: decodeURIComponent(password) } : {};
const nc = await connect({ servers, ...login, maxReconnectAttempts: -1 });
try {
  await consume(nc, { env: BINLOGD_ENV, table: "shop.orders", durable: "orders-node", signal: stop.signal, domain, acceptGap }, handlers);
} catch (err) {
  if (!(err instanceof GapError)) throw err;
  console.error(err.message);
  process.exitCode = 1;
} finally {
  await nc.close();
}
