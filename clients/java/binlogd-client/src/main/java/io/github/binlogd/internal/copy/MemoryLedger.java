package io.github.binlogd.internal.copy;

import io.github.binlogd.TableName;
import io.github.binlogd.internal.durable.Ledger;
import java.util.function.Consumer;

/** A ledger for messages that come from a test. */
public final class MemoryLedger implements LedgerStore {
  private final Ledger ledger = new Ledger();

  @Override
  public Ledger read() {
    return ledger;
  }

  @Override
  public void edit(Consumer<Ledger> edit) {
    edit.accept(ledger);
  }

  @Override
  public boolean mayHaveHoles() {
    return false;
  }

  @Override
  public void swept(TableName table) {
    // No backfill was asked for.
  }
}
