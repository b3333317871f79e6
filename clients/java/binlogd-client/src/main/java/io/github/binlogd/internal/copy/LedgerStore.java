package io.github.binlogd.internal.copy;

import io.github.binlogd.TableName;
import io.github.binlogd.internal.durable.Ledger;
import java.util.function.Consumer;

/** Where the copies' {@link Ledger} is kept. */
public interface LedgerStore {
  Ledger read();

  /** Stores an edit, which may be made more than once, each time to the latest ledger. */
  void edit(Consumer<Ledger> edit);

  /** Tells whether messages may be missing among those that are being applied. */
  boolean mayHaveHoles();

  /** Notes that a snapshot has made a table right. */
  void swept(TableName table);
}
