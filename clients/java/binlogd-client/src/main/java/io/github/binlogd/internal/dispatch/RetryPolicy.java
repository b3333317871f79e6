package io.github.binlogd.internal.dispatch;

import io.github.binlogd.GiveUpHandler;
import io.github.binlogd.internal.flow.Durations;
import java.time.Duration;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * When to give up on an event.
 *
 * @param maxAttempts empty for never
 */
public record RetryPolicy(OptionalInt maxAttempts, Optional<GiveUpHandler> onGiveUp) {
  /** Returns the pause after so many failures in a row. */
  public static Duration pauseAfter(int failures) {
    return Durations.doubled(Duration.ofMillis(100), failures - 1, Duration.ofSeconds(10));
  }

  boolean isExhaustedBy(int attempts) {
    return maxAttempts.isPresent() && attempts >= maxAttempts.getAsInt();
  }
}
