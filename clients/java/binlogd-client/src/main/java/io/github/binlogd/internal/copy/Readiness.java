package io.github.binlogd.internal.copy;

import io.github.binlogd.TableName;
import io.github.binlogd.internal.durable.CopiedTable;
import io.github.binlogd.internal.durable.Ledger;
import io.github.binlogd.internal.event.Subjects;
import io.github.binlogd.internal.flow.CallFailure;
import io.github.binlogd.internal.flow.Calls;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.flow.StatusBoard;
import io.github.binlogd.internal.flow.TransientException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tells the program which copies are ready, and which tables keep them from that. */
final class Readiness {
  private static final Logger LOG = LoggerFactory.getLogger(Readiness.class);

  private final String consumer;
  private final Copies copies;
  private final LedgerStore store;
  private final Calls calls;
  private final StatusBoard board;

  private final Set<Copier<?>> announced = new HashSet<>();

  /** When each unselected table was last reported. */
  private final Map<TableName, Moment> reported = new HashMap<>();

  Readiness(String consumer, Copies copies, LedgerStore store, Calls calls, StatusBoard board) {
    this.consumer = consumer;
    this.copies = copies;
    this.store = store;
    this.calls = calls;
    this.board = board;
  }

  void reportReady(Ledger ledger) {
    List<Copier<?>> ready = copies.all().stream().filter(copy -> isReady(copy, ledger)).toList();
    board.copiesReady(ready.size() == copies.all().size());
    for (Copier<?> copy : ready) {
      if (!announced.contains(copy)) {
        try {
          calls.run(copy.handler()::onReady);
        } catch (CallFailure e) {
          throw failed("onReady", e);
        }
        announced.add(copy);
      }
    }
  }

  /**
   * Tells of each table that binlogd no longer selects, once a minute. Its rows are kept, since the
   * cause is often a rollback of binlogd's settings that will be undone.
   */
  void reportUnselected(Ledger ledger) {
    reported.keySet().removeIf(table -> !isUnselected(ledger, table));
    reported.values().removeIf(at -> at.plus(BackfillSchedule.LONGEST_PAUSE).hasPassed());
    for (TableName table : ledger.tables().keySet()) {
      if (isUnselected(ledger, table) && !reported.containsKey(table)) {
        copies.ownerOf(table).ifPresent(copy -> reportUnselected(copy, table));
        reported.put(table, Moment.now());
      }
    }
  }

  private void reportUnselected(Copier<?> copy, TableName table) {
    boolean doesWithout;
    try {
      doesWithout = calls.get(() -> copy.handler().onUnselected(table));
    } catch (CallFailure e) {
      throw failed("onUnselected", e);
    }
    if (!doesWithout) {
      LOG.error(
          "{}: binlogd no longer selects {}, so its copy is out of date and not ready. Select it again in binlogd's tables.include and tables.exclude, or do without it by the CopyHandler's patterns or onUnselected",
          consumer,
          Subjects.describe(table));
      return;
    }
    store.edit(
        ledger -> {
          if (isUnselected(ledger, table)) {
            ledger.forget(table);
          }
        });
  }

  /** A copy that has been ready stays so while its tables are listed again, as after a gap. */
  private boolean isReady(Copier<?> copy, Ledger ledger) {
    return (announced.contains(copy) || copy.patterns().stream().allMatch(ledger::isListed))
        && ledger.tables().entrySet().stream()
            .noneMatch(
                entry ->
                    entry.getValue().isNew()
                        && copies.ownerOf(entry.getKey()).equals(Optional.of(copy)));
  }

  private static boolean isUnselected(Ledger ledger, TableName table) {
    return ledger.entry(table).filter(CopiedTable::unselected).isPresent();
  }

  private TransientException failed(String method, CallFailure failure) {
    LOG.warn("{}: a CopyHandler's {} has failed", consumer, method, failure.getCause());
    return new TransientException(
        "a CopyHandler's " + method + " has failed: " + failure.getMessage());
  }
}
