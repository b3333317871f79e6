package io.github.binlogd.internal.copy;

import io.github.binlogd.TableName;
import io.github.binlogd.internal.durable.CopiedTable;
import io.github.binlogd.internal.durable.Ledger;
import io.github.binlogd.internal.event.TablePattern;
import io.github.binlogd.internal.flow.Durations;
import io.github.binlogd.internal.flow.Moment;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/** Says when the {@link Keeper} takes its next step, and for which tables it asks. */
public final class BackfillSchedule {
  /** How long notices may gather before a backfill is asked for. */
  public static final Duration BURST = Duration.ofMillis(200);

  /** Bounds the pause before asking again for what has not come. */
  static final Duration LONGEST_PAUSE = Duration.ofMinutes(1);

  private static final Duration QUIET_PAUSE = Duration.ofSeconds(1);

  /** What binlogd takes of tables' names in one request. */
  private static final int REQUEST_BYTES = 1024;

  /** The tables that this instance has asked for, and that are wanted still. */
  private final Map<TableName, Asked> asked = new HashMap<>();

  private Moment dueAt = Moment.now();
  private int failures;
  private boolean busy;

  /**
   * How often a table was asked for.
   *
   * @param refusals counts the last answers in a row that left it out
   */
  private record Asked(int times, int refusals, Moment at) {}

  /** Tells whether the ledger may want something. */
  public boolean isBusy() {
    return busy;
  }

  void setBusy(boolean busy) {
    this.busy = busy;
  }

  /** Notes that the ledger has changed. */
  void wake() {
    if (!busy) {
      busy = true;
      dueAt = Moment.after(BURST);
    }
  }

  boolean isStepDue() {
    return dueAt.hasPassed();
  }

  void stepSucceeded() {
    failures = 0;
    dueAt = Moment.after(busy ? BURST : QUIET_PAUSE);
  }

  void stepFailed() {
    failures++;
    dueAt = Moment.after(pauseAfter(failures));
  }

  /**
   * Returns the tables to ask for next. One that did not come before goes alone, so that it spoils
   * no other's request.
   */
  List<TableName> dueTables(Ledger ledger, Predicate<TableName> isOurs) {
    asked.keySet().removeIf(table -> ledger.entry(table).filter(CopiedTable::wanted).isEmpty());
    List<TableName> candidates =
        ledger.tables().entrySet().stream()
            .filter(
                entry ->
                    entry.getValue().wanted()
                        && isOurs.test(entry.getKey())
                        && hasWaited(entry.getKey(), entry.getValue()))
            .map(Map.Entry::getKey)
            .sorted(Comparator.comparingInt(this::timesAsked).thenComparing(TableName::toString))
            .toList();
    List<TableName> due = new ArrayList<>();
    int bytes = 0;
    for (TableName table : candidates) {
      bytes += TablePattern.exactly(table).toString().getBytes(StandardCharsets.UTF_8).length + 1;
      if (!due.isEmpty() && (timesAsked(table) > 0 || bytes > REQUEST_BYTES)) {
        break;
      }
      due.add(table);
    }
    return due;
  }

  int timesAsked(TableName table) {
    return asked.containsKey(table) ? asked.get(table).times() : 0;
  }

  void noteAsked(TableName table) {
    asked.put(table, new Asked(timesAsked(table) + 1, 0, Moment.now()));
  }

  /**
   * Notes that an answer has left a table out, and returns how many in a row have.
   *
   * @param expected that the table is known to be unselected, so that there is nothing to count
   */
  int noteRefused(TableName table, boolean expected) {
    int before = asked.containsKey(table) ? asked.get(table).refusals() : 0;
    int refusals = expected ? 0 : before + 1;
    asked.put(table, new Asked(0, refusals, Moment.now()));
    return refusals;
  }

  void forget(TableName table) {
    asked.remove(table);
  }

  private boolean hasWaited(TableName table, CopiedTable entry) {
    Asked last = asked.get(table);
    if (last == null) {
      return true;
    }
    // A notice usually ends the wait for an unselected table, but none comes if it was dropped.
    Duration pause =
        entry.unselected() ? LONGEST_PAUSE : pauseAfter(last.times() + last.refusals());
    return last.at().plus(pause).hasPassed();
  }

  private static Duration pauseAfter(int failures) {
    return Durations.doubled(BURST, failures, LONGEST_PAUSE);
  }
}
