package io.github.binlogd;

import java.time.Duration;
import java.util.List;

/**
 * Takes many changes at once, for bulk writes: the inserts, updates, deletes, reads and truncates
 * of some tables, in order. A batch that fails is tried again whole, and after five attempts in
 * halves, until the change that fails is alone.
 *
 * @param <T> as in {@link TableHandler}
 */
public non-sealed interface BatchHandler<T> extends Handler {
  void onBatch(List<RowChange<T>> changes) throws Exception;

  /** Bounds a batch, which also ends at 16 MiB. */
  default int maxChanges() {
    return 1000;
  }

  /** Returns how long a change may wait in the stream for more to come. */
  default Duration maxWait() {
    return Duration.ZERO;
  }
}
