package io.github.binlogd;

import java.util.List;

/**
 * Takes together what one transaction did to some tables: its inserts, updates, deletes and
 * truncates, in order. Read their rows with {@link Change#before(Class)} and {@link
 * Change#after(Class)}.
 */
public non-sealed interface TransactionHandler extends Handler {
  void onTransaction(List<Change> changes) throws Exception;

  /** Bounds the JSON of those changes. The consumer stops at a larger transaction. */
  default long maxBytes() {
    return 64L << 20;
  }
}
