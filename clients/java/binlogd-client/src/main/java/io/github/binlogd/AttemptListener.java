package io.github.binlogd;

/** Is told of each attempt at each change, for metrics. It must be quick and thread-safe. */
@FunctionalInterface
public interface AttemptListener {
  void onAttempt(Change change, Attempt attempt);
}
