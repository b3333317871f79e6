package io.github.binlogd.internal.engine;

import io.github.binlogd.internal.durable.Durable;
import io.github.binlogd.internal.durable.LockedException;
import io.github.binlogd.internal.event.Subjects;
import io.github.binlogd.internal.event.Topic;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.nats.StoredMessage;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Leaves an event to the instances that claim it, and in the end drops a claim that none acts on.
 */
final class ForeignEvents {
  private static final Logger LOG = LoggerFactory.getLogger(ForeignEvents.class);

  /** The number of ack waits after which a claim is dropped. */
  private static final int CLAIM_LIFE = 3;

  private final Durable durable;

  // The last event that was left to others, and when that was first and last done.
  private MessageKey left = MessageKey.NONE;
  private Moment firstLeft = Moment.now();
  private Moment lastLeft = Moment.now();

  ForeignEvents(Durable durable) {
    this.durable = durable;
  }

  /** Takes an event that this instance has no handler for. Returns false if it is to be skipped. */
  boolean mustLeave(StoredMessage message, Topic topic) {
    if (!durable.load().claims().cover(topic)) {
      return false;
    }
    MessageKey key = MessageKey.of(durable.stream(), message);
    // After a long pause, another instance has had the event or none could. That does not count.
    if (!key.equals(left) || lastLeft.plus(durable.ackWait()).hasPassed()) {
      left = key;
      firstLeft = Moment.now();
    }
    lastLeft = Moment.now();
    if (!firstLeft.plus(durable.ackWait().multipliedBy(CLAIM_LIFE)).hasPassed()) {
      return true;
    }
    try {
      durable.dropClaims(claim -> claim.covers(topic));
    } catch (LockedException e) {
      // The lock's holder may be a new instance with a handler for it, so the wait begins again.
      left = MessageKey.NONE;
      return true;
    }
    LOG.warn(
        "{}: no running instance handles event {} ({}) any more; passing over such events from now on",
        durable.name(),
        message.sequence(),
        Subjects.describe(topic));
    return false;
  }
}
