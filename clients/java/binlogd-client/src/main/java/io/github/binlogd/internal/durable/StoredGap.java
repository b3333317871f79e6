package io.github.binlogd.internal.durable;

import io.github.binlogd.Gap;
import java.time.Instant;
import java.util.Locale;
import java.util.stream.Stream;

/**
 * A {@link Gap} as the bookmark has it.
 *
 * @param found when an instance noticed it, by the server's clock
 * @param accepted until it is, no instance handles events
 */
public record StoredGap(
    String cause,
    String stream,
    long first,
    long last,
    Instant after,
    Instant before,
    Instant found,
    boolean accepted) {
  public static StoredGap of(Gap gap, Instant found) {
    return new StoredGap(
        text(gap.cause()),
        gap.stream(),
        gap.first(),
        gap.last(),
        gap.after(),
        gap.before(),
        found,
        false);
  }

  /** A cause that a later library has added counts as {@link Gap.Cause#REMOVED}. */
  public Gap toGap() {
    Gap.Cause known =
        Stream.of(Gap.Cause.values()).filter(this::hasCause).findFirst().orElse(Gap.Cause.REMOVED);
    return new Gap(known, stream, first, last, after, before);
  }

  public boolean hasCause(Gap.Cause other) {
    return text(other).equals(cause);
  }

  public StoredGap accept() {
    return new StoredGap(cause, stream, first, last, after, before, found, true);
  }

  /** Tells whether this is a later gap than the other, or the same one and accepted. */
  public boolean supersedes(StoredGap other) {
    return found.isAfter(other.found) || (found.equals(other.found) && accepted);
  }

  private static String text(Gap.Cause cause) {
    return cause.name().toLowerCase(Locale.ROOT);
  }
}
