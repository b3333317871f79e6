package io.github.binlogd.internal.dispatch;

import io.github.binlogd.BatchHandler;
import io.github.binlogd.TransactionHandler;
import java.time.Duration;

/** How many events a {@link Receiver} takes at once. */
public sealed interface Grouping {
  Grouping SINGLE = new Single();

  /** One at a time. */
  record Single() implements Grouping {}

  /** As {@link BatchHandler} describes. */
  record Batch(int maxChanges, Duration maxWait) implements Grouping {}

  /** As {@link TransactionHandler} describes. */
  record Transaction(long maxBytes) implements Grouping {}
}
