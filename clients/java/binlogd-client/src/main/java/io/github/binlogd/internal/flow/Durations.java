package io.github.binlogd.internal.flow;

import java.time.Duration;

/** Arithmetic on pauses. */
public final class Durations {
  private Durations() {}

  public static Duration min(Duration a, Duration b) {
    return a.compareTo(b) <= 0 ? a : b;
  }

  /** Returns the first pause doubled so many times, but no more than the longest. */
  public static Duration doubled(Duration first, int times, Duration longest) {
    return min(first.multipliedBy(1L << Math.min(times, 20)), longest);
  }
}
