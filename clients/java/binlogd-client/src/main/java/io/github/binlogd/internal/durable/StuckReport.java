package io.github.binlogd.internal.durable;

import com.fasterxml.jackson.annotation.JsonInclude;
import io.github.binlogd.internal.nats.ConsumerConfig;
import io.github.binlogd.internal.nats.ConsumerInfo;
import io.github.binlogd.internal.nats.Wire;
import java.time.Instant;
import java.util.Optional;

/**
 * Tells operators of the call that holds an instance up. Its times are the server's.
 *
 * @param sequence that of the call's first event
 * @param batch how many events a batch of several has, or else zero
 * @param transaction is empty unless the call takes a whole one
 * @param stopped when the instance gave up and ended, or null
 * @param busy takes the report back unless it is zero: the turn is long, but no call is stuck. It
 *     is the head's consumer sequence.
 */
public record StuckReport(
    long sequence,
    @JsonInclude(JsonInclude.Include.NON_DEFAULT) int batch,
    @JsonInclude(JsonInclude.Include.NON_EMPTY) String transaction,
    Instant since,
    @JsonInclude(JsonInclude.Include.NON_NULL) Instant stopped,
    @JsonInclude(JsonInclude.Include.NON_DEFAULT) long busy) {
  private static final String KEY = "binlogd.stuck";

  /** Returns the latest report, unless the durable has got past its event. */
  public static Optional<StuckReport> of(ConsumerInfo durable) {
    return Wire.read(durable.config().metadata(KEY), StuckReport.class)
        .filter(report -> report.busy == 0 && report.sequence > durable.ackFloor().streamSeq());
  }

  public ConsumerConfig storeIn(ConsumerConfig durable) {
    return durable.withMetadata(KEY, Wire.write(this));
  }
}
