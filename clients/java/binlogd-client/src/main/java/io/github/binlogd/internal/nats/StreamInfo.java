package io.github.binlogd.internal.nats;

import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;
import java.time.Instant;
import java.util.List;
import java.util.Map;

/**
 * A stream at one moment.
 *
 * @param ts that moment, by the server's clock
 */
public record StreamInfo(Config config, Instant created, State state, Instant ts) {
  /**
   * A stream's settings.
   *
   * @param maxAge in nanoseconds, or zero
   */
  public record Config(String name, long maxAge, int maxConsumers, int numReplicas) {}

  /**
   * What a stream holds.
   *
   * @param numDeleted how many messages are missing between the first and the last
   * @param deleted their sequences, if those were asked for
   * @param subjects the count of messages on each subject that was asked for
   */
  public record State(
      long messages,
      long firstSeq,
      Instant firstTs,
      long lastSeq,
      long numDeleted,
      int consumerCount,
      @JsonSetter(nulls = Nulls.AS_EMPTY) List<Long> deleted,
      @JsonSetter(nulls = Nulls.AS_EMPTY) Map<String, Long> subjects) {
    /** Returns the sequence up to which all messages have left the stream. */
    public long beforeFirst() {
      return Math.max(firstSeq, 1) - 1;
    }
  }

  /** Tells the stream from another of the same name. */
  public String identity() {
    return config.name() + "@" + Wire.format(created);
  }

  /** Returns how many more consumers the stream allows. */
  public int spareConsumers() {
    return config.maxConsumers() <= 0
        ? Integer.MAX_VALUE
        : config.maxConsumers() - state.consumerCount();
  }
}
