package io.github.binlogd.internal.dispatch;

/** Ends a turn early, and is no failure. What is left comes again in the next turn. */
public final class TurnOver extends RuntimeException {
  public TurnOver() {
    super("the turn is over", null, false, false);
  }
}
