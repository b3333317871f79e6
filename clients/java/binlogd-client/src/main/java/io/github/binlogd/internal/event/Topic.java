package io.github.binlogd.internal.event;

import io.github.binlogd.Op;
import io.github.binlogd.TableName;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * What a subject says about its messages.
 *
 * @param op the operation as the subject spells it, {@link #NOTICE} or {@link #BACKFILL}
 * @param partition zero if binlogd has no partitions
 */
public record Topic(TableName table, String op, int partition) {
  public static final String NOTICE = "notice";
  public static final String BACKFILL = "backfill";

  private static final Map<String, Op> OPS =
      Stream.of(Op.values()).collect(Collectors.toUnmodifiableMap(Topic::op, op -> op));

  /** Returns an operation as subjects and claims spell it. */
  public static String op(Op op) {
    return op.name().toLowerCase(Locale.ROOT);
  }

  /** Returns nothing for a notice, a backfill, or an operation of a later binlogd. */
  public Optional<Op> knownOp() {
    return Optional.ofNullable(OPS.get(op));
  }
}
