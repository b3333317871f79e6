// A durable consumer of one table's changes. Copy it as it is.

import { setTimeout as sleep } from "node:timers/promises";
import { AckPolicy, jetstream } from "@nats-io/jetstream";
import { Objm } from "@nats-io/obj";
import { nanos } from "@nats-io/transport-node";
import { isInteger, parse } from "lossless-json";

/** @import { JetStreamClient, JsMsg } from "@nats-io/jetstream" */
/** @import { NatsConnection } from "@nats-io/transport-node" */

/**
 * A handler that throws gets the change again, before any later one.
 * @template Row
 * @typedef {object} Handlers
 * @property {(row: Row) => Promise<void>} onInsert Also gets a snapshot's rows, so it must upsert.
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
 * Handles changes until the signal aborts, and finishes the one in hand.
 * @template Row
 * @param {NatsConnection} nc
 * @param {{env: string, table: string, durable: string, signal: AbortSignal, domain?: string}} options
 * @param {Handlers<Row>} handlers
 */
export async function consume(nc, { env, table, durable, signal, domain }, handlers) {
  const stream = `BINLOG_${env}`;
  const js = jetstream(nc, { domain });
  const manager = await js.jetstreamManager();
  await manager.consumers.add(stream, {
    durable_name: durable,
    filter_subject: `binlog.${env}.${table}.>`,
    ack_policy: AckPolicy.Explicit,
    ack_wait: nanos(ACK_WAIT_MS),
    max_ack_pending: 1, // one change at a time over all instances, which keeps the order
  });
  const consumer = await js.consumers.get(stream, durable);
  while (!signal.aborted) {
    try {
      const msg = await consumer.next({ expires: 2000 });
      if (msg) await handle(nc, js, msg, handlers);
    } catch (err) {
      console.error(`NATS: ${err}`);
      await sleep(1000);
    }
  }
}

/**
 * @template Row
 * @param {NatsConnection} nc
 * @param {JetStreamClient} js
 * @param {JsMsg} msg
 * @param {Handlers<Row>} handlers
 */
async function handle(nc, js, msg, handlers) {
  const renew = claim(nc, msg);
  const working = setInterval(renew, ACK_WAIT_MS / 5);
  let failed = false;
  try {
    await dispatch(await load(js, msg), handlers);
  } catch (err) {
    console.error(`message ${msg.seq} failed: ${err}`);
    failed = true;
  } finally {
    clearInterval(working);
  }
  // A late ack would release the next change while another instance repeats this one.
  if (!(await renew())) console.error(`message ${msg.seq} will come again`);
  else if (failed) msg.nak(1000 * Math.min(msg.info.deliveryCount, 30));
  else await msg.ackAck();
}

/**
 * Returns a function that keeps other instances from taking over from a slow handler, and says whether it could.
 * @param {NatsConnection} nc
 * @param {JsMsg} msg
 */
function claim(nc, msg) {
  let renewed = performance.now();
  return async () => {
    const connected = await nc.rtt().then(() => true, () => false);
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
 * @param {Event<Row>} event
 * @param {Handlers<Row>} handlers
 */
async function dispatch(event, handlers) {
  switch (event.op) {
    case "insert":
    case "read":
      return handlers.onInsert(event.after);
    case "update":
      return handlers.onUpdate(event.before, event.after);
    case "delete":
      return handlers.onDelete(event.before);
    case "truncate":
      return handlers.onTruncate();
    case "ddl":
      return;
    default:
      throw new Error(`unknown op ${event.op}; is nats.format binlogd?`);
  }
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
