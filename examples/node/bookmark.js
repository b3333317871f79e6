// Notices events that left the stream unread. Copy it as it is.
//
// NATS moves a durable past removed messages without a trace. So the durable's metadata holds a sequence up to which
// nothing was missed. That moves on only after a look at the stream has shown that all later messages are still there.

import { JetStreamApiCodes, JetStreamApiError } from "@nats-io/jetstream";

/** @import { ConsumerConfig, ConsumerInfo, JetStreamManager } from "@nats-io/jetstream" */

/** @typedef {{id: string, what: string}} Gap */
/** @typedef {{durable: string, sequence: number, gap?: Gap}} Stored `durable` tells it from an earlier one of its name. */

const KEY = "example.bookmark";
const STORE_EVERY_MS = 5000;
const ACCEPT_FOR_MS = 60_000;
const CONSUMER_EXISTS = 10148;

export class GapError extends Error {
  /** @param {Gap} gap */
  constructor(gap) {
    super(
      `events may be lost: ${gap.what}. To go on without them, start with ACCEPT_GAP=${gap.id}. ` +
        "Then empty your copy of the table and reload it with a snapshot.",
    );
  }
}

export class Bookmark {
  #manager;
  #stream;
  #config;
  #acceptGap;
  /** @type {string | undefined} */
  #durable;
  /** Unknown (-1) until a durable without a bookmark has got an event or has caught up. */
  #sequence = -1;
  #holes = { count: 0, last: 0 };
  #storeAt = 0;
  #acceptUntil = 0;

  /**
   * @param {JetStreamManager} manager
   * @param {string} stream
   * @param {Partial<ConsumerConfig> & {durable_name: string}} config
   * @param {string} [acceptGap]
   */
  constructor(manager, stream, config, acceptGap) {
    this.#manager = manager;
    this.#stream = stream;
    this.#config = config;
    this.#acceptGap = acceptGap;
  }

  /**
   * Returns the durable's state, and makes the durable if there is none.
   * @returns {Promise<ConsumerInfo>}
   */
  async durable() {
    const { consumers } = this.#manager;
    try {
      return await consumers.info(this.#stream, this.#config.durable_name);
    } catch (err) {
      if (!(err instanceof JetStreamApiError && err.code === JetStreamApiCodes.ConsumerNotFound)) throw err;
    }
    try {
      return await consumers.add(this.#stream, this.#config);
    } catch (err) {
      if (!(err instanceof JetStreamApiError && err.code === CONSUMER_EXISTS)) throw err;
      return consumers.info(this.#stream, this.#config.durable_name);
    }
  }

  /**
   * Throws a GapError if messages have gone unread, and otherwise moves the bookmark to the durable's place.
   * @param {{inHand?: number, store?: boolean}} [options] `inHand` is the sequence of a message that is yet to be handled.
   */
  async check({ inHand, store = false } = {}) {
    // The order matters: a durable also gets on by losing messages, so the stream's losses are read after it.
    const end = inHand ? 0 : (await this.#manager.streams.info(this.#stream)).state.last_seq;
    const info = await this.durable();
    const stored = await this.#load(info);
    const { first, lastHole } = await this.#removed();

    const caughtUp = !inHand && info.num_pending === 0 && info.num_ack_pending === 0;
    const delivered = info.delivered.stream_seq - info.num_ack_pending;
    const reached = inHand ? inHand - 1 : caughtUp ? end : delivered;
    const lastRemoved = Math.max(first - 1, lastHole);
    if (this.#sequence < 0) {
      if (inHand || caughtUp) this.#sequence = Math.max(reached, lastHole);
    } else if (lastRemoved > this.#sequence) {
      const what = `messages from ${this.#sequence + 1} to ${lastRemoved} left ${this.#stream} unread`;
      if (performance.now() >= this.#acceptUntil) await this.#stop(info, { ...stored, sequence: this.#sequence }, what);
      console.error(`accepted: ${what}`);
      this.#sequence = lastRemoved;
    }
    if (this.#sequence >= 0) this.advance(reached);
    if (caughtUp) this.#acceptUntil = 0;

    const due = this.#sequence > stored.sequence && (store || performance.now() >= this.#storeAt);
    if (due || stored.gap) await this.#store(info, { durable: stored.durable, sequence: this.#sequence });
  }

  /** @param {number} sequence up to which every event has been handled */
  advance(sequence) {
    this.#sequence = Math.max(this.#sequence, sequence);
  }

  /**
   * Takes over what other instances and earlier runs have stored.
   * @param {ConsumerInfo} info
   */
  async #load(info) {
    const text = info.config.metadata?.[KEY];
    /** @type {Stored} */
    const stored = text ? JSON.parse(text) : { durable: info.created, sequence: -1 };
    if (stored.gap && stored.gap.id !== this.#acceptGap) throw new GapError(stored.gap);
    this.#durable ??= stored.durable;
    if (stored.durable !== this.#durable) {
      const what = `${this.#stream} or its durable was made anew, with messages from ${Math.max(this.#sequence, 0) + 1} on unread`;
      await this.#stop(info, stored, what);
    }
    if (stored.gap) {
      console.error(`accepted: ${stored.gap.what}`);
      // A full stream goes on dropping its oldest messages, so the gap grows until the consumer has got ahead.
      this.#acceptUntil = performance.now() + ACCEPT_FOR_MS;
    }
    this.advance(stored.sequence);
    return stored;
  }

  /** Returns the stream's first sequence, and the last that is missing after it, as after a purge by subject. */
  async #removed() {
    let { state } = await this.#manager.streams.info(this.#stream);
    if ((state.num_deleted ?? 0) !== this.#holes.count) {
      ({ state } = await this.#manager.streams.info(this.#stream, { deleted_details: true }));
      this.#holes = { count: state.num_deleted ?? 0, last: (state.deleted ?? []).reduce((a, b) => Math.max(a, b), 0) };
    }
    return { first: state.first_seq, lastHole: this.#holes.last };
  }

  /**
   * Stores a gap, so that it also stops other instances and later runs.
   * @param {ConsumerInfo} info
   * @param {Stored} stored
   * @param {string} what
   * @returns {Promise<never>}
   */
  async #stop(info, stored, what) {
    const gap = { id: String(Date.now()), what };
    await this.#store(info, { ...stored, gap });
    throw new GapError(gap);
  }

  /**
   * Needs no lock: a write that overtakes another puts back an earlier sequence, which hides no loss.
   * @param {ConsumerInfo} info
   * @param {Stored} stored
   */
  async #store(info, stored) {
    const metadata = { ...info.config.metadata, [KEY]: JSON.stringify(stored) };
    await this.#manager.consumers.update(this.#stream, info.name, { metadata });
    this.#storeAt = performance.now() + STORE_EVERY_MS;
  }
}
