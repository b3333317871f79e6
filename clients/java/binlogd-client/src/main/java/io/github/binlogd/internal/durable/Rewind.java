package io.github.binlogd.internal.durable;

import io.github.binlogd.internal.nats.ConsumerConfig;
import io.github.binlogd.internal.nats.Wire;
import java.time.Instant;

/**
 * The latest time that an operator sent the durable back.
 *
 * @param id when it changes, instances forget how far they had got
 * @param to the sequence from which events come again
 * @param until no turn may begin before this time of the server's
 */
public record Rewind(String id, long to, Instant until) {
  public static final Rewind NONE = new Rewind("", 0, Instant.EPOCH);

  public static Rewind of(ConsumerConfig durable) {
    return Wire.read(durable.metadata("binlogd.rewind"), Rewind.class)
        .filter(rewind -> rewind.id != null)
        .orElse(NONE);
  }

  public boolean isUnderWay(Instant now) {
    return now.isBefore(until);
  }
}
