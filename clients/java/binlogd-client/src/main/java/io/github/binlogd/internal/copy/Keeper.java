package io.github.binlogd.internal.copy;

import io.github.binlogd.TableName;
import io.github.binlogd.internal.durable.CopiedTable;
import io.github.binlogd.internal.durable.Durable;
import io.github.binlogd.internal.durable.Ledger;
import io.github.binlogd.internal.event.Subjects;
import io.github.binlogd.internal.event.TablePattern;
import io.github.binlogd.internal.flow.Calls;
import io.github.binlogd.internal.flow.StatusBoard;
import io.github.binlogd.internal.flow.TransientException;
import io.github.binlogd.internal.nats.ConsumerInfo;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Gets an instance's copies the backfills that the ledger wants. It works between turns. */
public final class Keeper {
  private static final Logger LOG = LoggerFactory.getLogger(Keeper.class);

  /**
   * How many answers in a row must leave a table out. One may be a standby's, with other settings.
   */
  private static final int REFUSALS_TO_BELIEVE = 4;

  private final Durable durable;
  private final Copies copies;
  private final LedgerStore store;
  private final BackfillSchedule schedule;
  private final StatusBoard board;
  private final Backfills backfills;
  private final Readiness readiness;

  /** Is set once binlogd has said that no backfill is under way. */
  private Optional<Idleness> idleness = Optional.empty();

  /** Says that all backfills up to the last one lie at or before a sequence. */
  private record Idleness(String last, long through) {}

  public Keeper(
      Durable durable,
      Copies copies,
      LedgerStore store,
      BackfillSchedule schedule,
      Calls calls,
      StatusBoard board) {
    this.durable = durable;
    this.copies = copies;
    this.store = store;
    this.schedule = schedule;
    this.board = board;
    this.backfills = new Backfills(durable.api().link(), durable.settings());
    this.readiness = new Readiness(durable.name(), copies, store, calls, board);
  }

  /** Takes the next step, if one is due. It throws only what must stop the consumer. */
  public void tend() {
    if (copies.all().isEmpty() || !schedule.isStepDue()) {
      return;
    }
    Set<String> problems = new LinkedHashSet<>();
    attempt(problems, () -> step(problems));
    if (problems.isEmpty()) {
      schedule.stepSucceeded();
      board.copyProblem(Optional.empty());
      return;
    }
    schedule.stepFailed();
    String problem =
        "a copy lacks rows or may have wrong ones, and cannot be mended yet: "
            + String.join("; ", problems);
    board.copyProblem(Optional.of(problem));
    LOG.warn("{}: {}; will try again", durable.name(), problem);
  }

  /** One part that fails does not keep the others from being done. */
  private static void attempt(Set<String> problems, Runnable part) {
    try {
      part.run();
    } catch (TransientException e) {
      problems.add(e.getMessage());
    }
  }

  private void step(Set<String> problems) {
    ConsumerInfo info = durable.load().info();
    Ledger ledger = Ledger.of(info.config());
    attempt(problems, () -> readiness.reportReady(ledger));
    schedule.setBusy(
        ledger.tables().values().stream().anyMatch(entry -> entry.wanted() && !entry.unselected()));
    copies.all().stream()
        .flatMap(copy -> copy.patterns().stream())
        .filter(pattern -> !ledger.isListed(pattern))
        .forEach(pattern -> attempt(problems, () -> list(pattern)));
    attempt(problems, () -> readiness.reportUnselected(ledger));
    attempt(problems, () -> resync(info, ledger));
  }

  private void list(TablePattern pattern) {
    List<TableName> tables = backfills.list(pattern);
    if (tables.isEmpty()) {
      throw new TransientException(
          pattern + " matches no table that binlogd selects and has SELECT on");
    }
    store.edit(ledger -> ledger.list(pattern, tables));
  }

  /**
   * Asks for a backfill of wanted tables. That they are wanted may be old news until the durable
   * has read all earlier backfills, so it first finds out where those end.
   */
  private void resync(ConsumerInfo info, Ledger ledger) {
    Optional<Idleness> known = idleness;
    idleness = Optional.empty();
    List<TableName> due = schedule.dueTables(ledger, table -> copies.ownerOf(table).isPresent());
    if (due.isEmpty()) {
      return;
    }
    if (known.isEmpty()) {
      idleness = lookForIdleness();
    } else if (info.ackFloor().streamSeq() < known.get().through() && !info.isCaughtUp()) {
      idleness = known;
    } else {
      ask(due, known.get().last(), ledger);
    }
  }

  private Optional<Idleness> lookForIdleness() {
    Backfills.Reply reply = backfills.progress();
    if (!reply.snapshot().isEmpty()) {
      return Optional.empty();
    }
    return Optional.of(new Idleness(reply.last(), durable.currentStream().state().lastSeq()));
  }

  private void ask(List<TableName> tables, String last, Ledger ledger) {
    Backfills.Reply reply;
    try {
      reply = backfills.start(tables, last);
    } catch (TransientException e) {
      tables.forEach(this::noteAsked);
      throw e;
    }
    if (!reply.accepted()) {
      return; // another instance was quicker
    }
    for (TableName table : tables) {
      if (reply.tables().contains(table)) {
        noteAsked(table);
      } else {
        noteRefused(table, ledger.tables().get(table).unselected());
      }
    }
  }

  private void noteAsked(TableName table) {
    int times = schedule.timesAsked(table);
    if (times > 0) {
      LOG.warn(
          "{}: the backfill of {} did not succeed at attempt {}; `binlogd status` says why",
          durable.name(),
          Subjects.describe(table),
          times);
    }
    schedule.noteAsked(table);
  }

  /** This is how a copy finds out that a table is unselected, if it has missed the notice. */
  private void noteRefused(TableName table, boolean expected) {
    if (schedule.noteRefused(table, expected) >= REFUSALS_TO_BELIEVE) {
      store.edit(
          ledger ->
              ledger
                  .entry(table)
                  .filter(entry -> entry.wanted() && entry.snapshot().isEmpty())
                  .ifPresent(entry -> ledger.put(table, CopiedTable.UNSELECTED)));
    }
  }
}
