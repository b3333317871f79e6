package io.github.binlogd.internal.flow;

import java.time.Duration;

/** A point on the monotonic clock. */
public record Moment(long nanos) {
  public static Moment now() {
    return new Moment(System.nanoTime());
  }

  public static Moment after(Duration wait) {
    return now().plus(wait);
  }

  public Moment plus(Duration duration) {
    return new Moment(nanos + duration.toNanos());
  }

  public Moment min(Moment other) {
    return nanos - other.nanos <= 0 ? this : other;
  }

  public boolean hasPassed() {
    return System.nanoTime() - nanos >= 0;
  }

  /** Returns the time until this moment, which is zero once it has passed. */
  public Duration remaining() {
    return Duration.ofNanos(Math.max(nanos - System.nanoTime(), 0));
  }

  public Duration elapsed() {
    return Duration.ofNanos(System.nanoTime() - nanos);
  }
}
