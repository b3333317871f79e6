// A durable consumer of one table's changes. Copy it as it is, with bookmark.js.

import { setTimeout as sleep } from "node:timers/promises";
import { AckPolicy, jetstream } from "@nats-io/jetstream";
import { Objm } from "@nats-io/obj";
import { nanos } from "@nats-io/transport-node";
import { isInteger, parse } from "lossless-json";
import { Bookmark, GapError } from "./bookmark.js";

/** @import { JetStreamClient, JsMsg } from "@nats-io/jetstream" */
/** @import { NatsConnection } from "@nats-io/transport-node" */

/**
 * A handler that throws gets the change again, before any later one.
 * @template Row
 * @typedef {object} Handlers
 * @property {(row: Row) => Promise<void>} onInsert
 * @property {(row: Row) => Promise<void>} onRead Gets a snapshot's row, which is not new and may be known already.
 * @property {(before: Row, after: Row) => Promise<void>} onUpdate
 * @property {(row: Row) => Promise<void>} onDelete
 * @property {() => Promise<void>} onTruncate
 */

/**
 * @template Row
 * @typedef {{op: string, before: Row, after: Row, object?: {bucket: string, name: string}}} Event
 */

const ACK_WAIT_MS = 10_000;

/**
 * Handles changes until the signal aborts, and finishes the one in hand. Throws a GapError if events may be lost.
 * @template Row
 * @param {NatsConnection} nc
 * @param {{env: string, table: string, durable: string, signal: AbortSignal, domain?: string, acceptGap?: string}} options
 * @param {Handlers<Row>} handlers
 */
export async function consume(nc, { env, table, durable, signal, domain, acceptGap }, handlers) {
  const stream = `BINLOG_${env}`;
  const js = jetstream(nc, { domain });
  const config = {
    durable_name: durable,
    filter_subject: `binlog.${env}.${table}.>`,
    ack_policy: AckPolicy.Explicit,
    ack_wait: nanos(ACK_WAIT_MS),
    max_ack_pending: 1, // one change at a time over all instances, which keeps the order
  };
  const bookmark = new Bookmark(await js.jetstreamManager(), stream, config, acceptGap);
  const found = new Map(Object.entries((await bookmark.durable()).config));
  for (const [key, value] of Object.entries(config)) {
    if (found.get(key) !== value) throw new Error(`the durable ${durable} has another ${key} than ${value}; choose another name`);
  }
  await bookmark.check();
  const consumer = await js.consumers.get(stream, durable);
  while (!signal.aborted) {
    const msg = await consumer.next({ expires: 2000 }).catch(pause);
    await (msg ? handle(nc, js, msg, bookmark, handlers) : bookmark.check()).catch(pause);
  }
  await bookmark.check({ store: true }).catch(pause);
}

/**
 * Waits after a fault of NATS. A gap does not pass with time.
 * @param {unknown} err
 */
async function pause(err) {
  if (err instanceof GapError) throw err;
  console.error(`NATS: ${err}`);
  await sleep(1000);
}

/**
 * @template Row
 * @param {NatsConnection} nc
 * @param {JetStreamClient} js
 * @param {JsMsg} msg
 * @param {Bookmark} bookmark
 * @param {Handlers<Row>} handlers
 */
async function handle(nc, js, msg, bookmark, handlers) {
  const renew = claim(nc, msg);
  const working = setInterval(renew, ACK_WAIT_MS / 5);
  let failure;
  try {
    await bookmark.check({ inHand: msg.seq });
    await dispatch(js, msg, handlers);
    bookmark.advance(msg.seq);
  } catch (err) {
    if (!(err instanceof GapError)) console.error(`message ${msg.seq} failed: ${err}`);
    failure = { err };
  } finally {
    clearInterval(working);
  }
  // A late ack would release the next change while another instance repeats this one.
  if (!(await renew())) console.error(`message ${msg.seq} will come again`);
  else if (failure) msg.nak(1000 * Math.min(msg.info.deliveryCount, 30));
  else await msg.ackAck();
  if (failure?.err instanceof GapError) throw failure.err;
}

/**
 * Returns a function that keeps other instances from taking over from a slow handler, and says whether it could.
 * @param {NatsConnection} nc
 * @param {JsMsg} msg
 */
function claim(nc, msg) {
  let renewed = performance.now();
  return async () => {
    const connected = await nc.rtt().then(
      () => true,
      () => false,
    );
    if (!connected || performance.now() - renewed >= ACK_WAIT_MS) {
      console.error(`message ${msg.seq} cannot be held`);
      return false;
    }
    renewed = performance.now();
    msg.working();
    return true;
  };
}

/**
 * @template Row
 * @param {JetStreamClient} js
 * @param {JsMsg} msg
 * @param {Handlers<Row>} handlers
 */
async function dispatch(js, msg, handlers) {
  /** @type {Map<string, (event: Event<Row>) => Promise<void>>} */
  const calls = new Map([
    ["insert", (event) => handlers.onInsert(event.after)],
    ["read", (event) => handlers.onRead(event.after)],
    ["update", (event) => handlers.onUpdate(event.before, event.after)],
    ["delete", (event) => handlers.onDelete(event.before)],
    ["truncate", () => handlers.onTruncate()],
  ]);
  const op = msg.subject.split(".")[4]; // binlog.<env>.<db>.<table>.<op>
  const call = calls.get(op);
  if (!call) return; // ddl, or an operation of a later release
  /** @type {Event<Row>} */
  const event = await load(js, msg);
  if (event.op !== op) throw new Error("the event is in another format; set nats.format to binlogd");
  await call(event);
}

/**
 * Returns the whole event, from the object store if it was too large for a message.
 * @template Row
 * @param {JetStreamClient} js
 * @param {JsMsg} msg
 * @returns {Promise<Event<Row>>}
 */
async function load(js, msg) {
  /** @type {Event<Row>} */
  const event = decode(msg.data);
  if (!event.object) return event;
  const store = await new Objm(js).open(event.object.bucket);
  const data = await store.getBlob(event.object.name);
  if (!data) throw new Error(`${event.object.name} is not in the object store`);
  return decode(data);
}

/**
 * JSON.parse and msg.json() round integers beyond 2^53. Here those become bigints.
 * @template Row
 * @param {Uint8Array} data
 */
function decode(data) {
  const exact = (/** @type {string} */ digits) =>
    isInteger(digits) && !Number.isSafeInteger(Number(digits)) ? BigInt(digits) : Number(digits);
  return /** @type {Event<Row>} */ (parse(new TextDecoder().decode(data), null, exact));
}
