package io.github.binlogd.internal.engine;

import io.github.binlogd.internal.nats.StoredMessage;
import java.time.Instant;

/**
 * The messages from first up to the one before next.
 *
 * @param stored the last of them was stored no later than this
 */
record HandledRange(MessageKey first, long next, Instant stored) {
  static final HandledRange NONE = new HandledRange(MessageKey.NONE, 0, Instant.EPOCH);

  boolean covers(String stream, StoredMessage message) {
    if (message.sequence() >= next
        || message.sequence() < first.sequence()
        || !stream.equals(first.stream())) {
      return false;
    }
    return message.sequence() == first.sequence()
        ? message.id().equals(first.id())
        : !message.stored().isAfter(stored);
  }

  /** Returns the newer range, unless this one holds all of that and more. */
  HandledRange with(HandledRange newer) {
    boolean holdsMore =
        first.stream().equals(newer.first.stream())
            && first.sequence() <= newer.first.sequence()
            && next > newer.next
            && !stored.isBefore(newer.stored);
    return holdsMore ? this : newer;
  }

  /** Returns what is still worth remembering when the durable has got to a sequence. */
  HandledRange unlessPassedBy(long sequence) {
    return sequence >= next ? NONE : this;
  }
}
