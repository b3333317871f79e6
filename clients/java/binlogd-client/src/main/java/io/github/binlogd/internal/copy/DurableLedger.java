package io.github.binlogd.internal.copy;

import io.github.binlogd.BinlogException;
import io.github.binlogd.TableName;
import io.github.binlogd.internal.durable.Durable;
import io.github.binlogd.internal.durable.Ledger;
import io.github.binlogd.internal.gap.GapWatch;
import io.github.binlogd.internal.nats.ConsumerConfig;
import io.github.binlogd.internal.nats.ConsumerInfo;
import java.util.function.Consumer;

/** The ledger in the durable's metadata. */
public final class DurableLedger implements LedgerStore {
  /** Keeps the metadata, which every turn reads, well under what a message can hold. */
  private static final int MAX_TABLES = 2000;

  private final Durable durable;
  private final GapWatch gaps;
  private final BackfillSchedule schedule;

  public DurableLedger(Durable durable, GapWatch gaps, BackfillSchedule schedule) {
    this.durable = durable;
    this.gaps = gaps;
    this.schedule = schedule;
  }

  @Override
  public Ledger read() {
    return Ledger.of(durable.load().info().config());
  }

  /** Takes the lock only if there is something to change. */
  @Override
  public void edit(Consumer<Ledger> edit) {
    Ledger trial = read();
    String before = trial.encode();
    edit.accept(trial);
    if (trial.encode().equals(before)) {
      return;
    }
    if (trial.tables().size() > MAX_TABLES) {
      throw new BinlogException(
          "the consumer %s would copy over %d tables; share them out between several, each with a name of its own"
              .formatted(durable.name(), MAX_TABLES));
    }
    schedule.wake();
    durable.awaitLock(() -> durable.amend((stored, config) -> edited(stored.info(), config, edit)));
  }

  @Override
  public boolean mayHaveHoles() {
    return gaps.isTolerant();
  }

  @Override
  public void swept(TableName table) {
    schedule.forget(table);
  }

  private ConsumerConfig edited(ConsumerInfo info, ConsumerConfig config, Consumer<Ledger> edit) {
    if (!info.created().equals(durable.created())) {
      throw Durable.madeAnew();
    }
    Ledger ledger = Ledger.of(config);
    edit.accept(ledger);
    return ledger.storeIn(config);
  }
}
