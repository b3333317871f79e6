package io.github.binlogd.internal.nats;

import java.time.Instant;

/**
 * A consumer at one moment.
 *
 * @param ts that moment, by the server's clock
 */
public record ConsumerInfo(
    ConsumerConfig config,
    Instant created,
    Place delivered,
    Place ackFloor,
    long numAckPending,
    long numWaiting,
    long numPending,
    Instant ts) {
  /** A delivery's number and its message's sequence. */
  public record Place(long consumerSeq, long streamSeq) {}

  public boolean isCaughtUp() {
    return numPending == 0 && numAckPending == 0;
  }
}
