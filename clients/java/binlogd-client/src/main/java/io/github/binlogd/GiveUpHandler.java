package io.github.binlogd;

/** Takes a change that has used up its attempts. Without one, the consumer stops there. */
@FunctionalInterface
public interface GiveUpHandler {
  /** Returning skips the change. Throwing stops the consumer, and the change stays next. */
  void onGiveUp(Change change, Throwable lastFailure) throws Exception;
}
