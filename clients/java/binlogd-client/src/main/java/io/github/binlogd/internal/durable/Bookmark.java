package io.github.binlogd.internal.durable;

import com.fasterxml.jackson.annotation.JsonInclude;
import io.github.binlogd.internal.nats.ConsumerConfig;
import io.github.binlogd.internal.nats.ConsumerInfo;
import io.github.binlogd.internal.nats.StreamInfo;
import io.github.binlogd.internal.nats.Wire;
import java.time.Instant;
import java.util.Optional;

/**
 * How far a durable is known to have missed nothing. NATS moves a durable past messages that expire
 * or are purged, and leaves no trace. This is that trace.
 *
 * @param id tells the durable from an earlier one of the same name
 * @param began the sequence after which the durable began
 * @param sequence every event up to here was handled, is not for this durable, or is in a gap
 * @param time later messages were stored after this
 * @param acks the durable's count of acknowledged deliveries at that point
 * @param provisional that the durable began with a backlog whose oldest events may be about to go,
 *     and has had no turn yet. Nothing counts as lost until then.
 * @param gap the latest one, or null
 */
public record Bookmark(
    String id,
    long began,
    long sequence,
    Instant time,
    long acks,
    @JsonInclude(JsonInclude.Include.NON_DEFAULT) boolean provisional,
    @JsonInclude(JsonInclude.Include.NON_NULL) StoredGap gap) {
  /** Stands for the bookmark of a durable that has not been read yet. */
  public static final Bookmark NONE = new Bookmark("", 0, 0, Instant.EPOCH, 0, false, null);

  private static final String KEY = "binlogd.bookmark";

  public static Optional<Bookmark> of(ConsumerConfig durable) {
    return Wire.read(durable.metadata(KEY), Bookmark.class)
        .filter(mark -> mark.id != null && !mark.id.isEmpty());
  }

  /** Makes the bookmark of a durable that has none. The stream must have been read before it. */
  static Bookmark first(ConsumerInfo durable, StreamInfo stream) {
    StreamInfo.State state = stream.state();
    long began = state.beforeFirst();
    if (durable.delivered().consumerSeq() == 0) {
      began = Math.max(began, durable.delivered().streamSeq());
    }
    long sequence = Math.max(began, durable.ackFloor().streamSeq());
    Instant time = stream.created();
    if (durable.isCaughtUp()) {
      sequence = Math.max(sequence, state.lastSeq());
      time = stream.ts();
    }
    boolean provisional = state.firstSeq() > 1 && sequence < state.firstSeq();
    return new Bookmark(
        RandomNames.next(),
        began,
        sequence,
        time,
        durable.ackFloor().consumerSeq(),
        provisional,
        null);
  }

  public ConsumerConfig storeIn(ConsumerConfig durable) {
    return durable.withMetadata(KEY, Wire.write(this));
  }

  /**
   * Returns the sequence up to which a durable has missed nothing, in a stream that begins at
   * first.
   *
   * <p>A bookmark is stored only now and then, so the acknowledgements may be further on. They
   * count only if an instance has made some since, and has got to a message that is still there,
   * because a purge moves them too.
   */
  public long covered(ConsumerInfo durable, long first) {
    if (provisional) {
      return Math.max(sequence, first - 1);
    }
    ConsumerInfo.Place floor = durable.ackFloor();
    if (floor.streamSeq() >= first && floor.consumerSeq() != acks) {
      return Math.max(sequence, floor.streamSeq());
    }
    return sequence;
  }

  public Bookmark at(long sequence, Instant time) {
    return new Bookmark(id, began, sequence, time, acks, provisional, gap);
  }

  public Bookmark atLeast(long other) {
    return at(Math.max(sequence, other), time);
  }

  public Bookmark withAcks(long acks) {
    return new Bookmark(id, began, sequence, time, acks, provisional, gap);
  }

  public Bookmark withGap(StoredGap gap) {
    return new Bookmark(id, began, sequence, time, acks, provisional, gap);
  }

  /** Returns the same, but not provisional. */
  public Bookmark firm() {
    return new Bookmark(id, began, sequence, time, acks, false, gap);
  }
}
