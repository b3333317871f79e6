package io.github.binlogd.internal.engine;

import io.github.binlogd.BinlogException;
import io.github.binlogd.internal.dispatch.RunningJobs;
import io.github.binlogd.internal.durable.Durable;
import io.github.binlogd.internal.durable.OperatorException;
import io.github.binlogd.internal.durable.Rewind;
import io.github.binlogd.internal.durable.Skips;
import io.github.binlogd.internal.durable.StuckReport;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.flow.Signal;
import io.github.binlogd.internal.flow.StatusBoard;
import io.github.binlogd.internal.flow.TransientException;
import io.github.binlogd.internal.nats.ConsumerConfig;
import io.github.binlogd.internal.nats.ConsumerInfo;
import io.github.binlogd.internal.nats.StoredMessage;
import java.time.Duration;
import java.time.Instant;
import java.util.Comparator;
import java.util.Optional;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tells operators which call holds a turn up, and calls the turn off if they ask for that. The
 * durable's pending message would mislead them, since the cause can be any event of the turn.
 */
final class Watcher {
  private static final Logger LOG = LoggerFactory.getLogger(Watcher.class);

  /** Lies between two looks. Nearly every turn is over before the first. */
  private static final long PAUSE_MILLIS = 500;

  private static final Duration FAILING_AFTER = Duration.ofSeconds(1);
  private static final Duration HANGING_AFTER = Duration.ofSeconds(5);

  private final Durable durable;
  private final StatusBoard board;
  private final StoredMessage head;
  private final RunningJobs jobs;
  private final Signal calledOff;

  // These two are what the turn knows.
  private final String rewind;
  private final Skips skips;

  private final Future<?> looks;
  private Optional<RunningJobs.Entry> reported = Optional.empty();
  private boolean ended;

  /** From then on, a turn in which no call is stuck says so. */
  private final Moment longAt = Moment.after(HANGING_AFTER.plusMillis(PAUSE_MILLIS));

  private boolean hasReportedBusy;

  /** Begins to watch, until {@link #end}. */
  Watcher(Session session, StoredMessage head, RunningJobs jobs, Signal calledOff) {
    this.durable = session.durable;
    this.board = session.board;
    this.head = head;
    this.jobs = jobs;
    this.calledOff = calledOff;
    this.rewind = session.memory.rewind;
    this.skips = session.gaps.skips();
    this.looks =
        session
            .threads
            .watcher()
            .scheduleWithFixedDelay(this::look, PAUSE_MILLIS, PAUSE_MILLIS, TimeUnit.MILLISECONDS);
  }

  /** Waits for a look that is under way. */
  synchronized void end() {
    ended = true;
    looks.cancel(false);
    board.hangingCall(Optional.empty());
  }

  /** Tells operators of the event or the transaction that ends the consumer. */
  void reportStop(RunningJobs.Entry cause) {
    try {
      durable.awaitLock(() -> report(cause, true));
    } catch (TransientException | BinlogException e) {
      LOG.warn(
          "{}: `binlogd consumers` cannot be told which event has stopped this instance: {}",
          durable.name(),
          e.getMessage());
    }
  }

  private synchronized void look() {
    if (ended || calledOff.isRaised()) {
      return;
    }
    try {
      ConsumerConfig config = durable.load().info().config();
      if (!Rewind.of(config).id().equals(rewind) || isNamed(Skips.of(config))) {
        calledOff.raise();
        return;
      }
      Optional<RunningJobs.Entry> stuck =
          jobs.all().stream()
              .filter(Watcher::isStuck)
              .min(Comparator.comparingLong(RunningJobs.Entry::sequence));
      board.hangingCall(stuck.filter(job -> !job.hasFailed()).map(Watcher::describeHanging));
      if (stuck.isPresent() && !stuck.equals(reported)) {
        report(stuck.get(), false);
        reported = stuck;
        hasReportedBusy = false;
      } else if (stuck.isEmpty() && !hasReportedBusy && longAt.hasPassed()) {
        store(info -> new StuckReport(head.sequence(), 0, "", info.ts(), null, head.delivery()));
        hasReportedBusy = true;
      }
    } catch (TransientException | BinlogException e) {
      LOG.debug("{}: the turn is not watched for now: {}", durable.name(), e.getMessage());
    }
  }

  /** Tells whether a new order names a job. */
  private boolean isNamed(Skips orders) {
    return jobs.all().stream().anyMatch(job -> orders.haveNewAt(job.sequence(), skips));
  }

  private static String describeHanging(RunningJobs.Entry job) {
    return "the call for event %d has not returned for %d s"
        .formatted(job.sequence(), job.began().elapsed().toSeconds());
  }

  private static boolean isStuck(RunningJobs.Entry job) {
    return job.began().plus(job.hasFailed() ? FAILING_AFTER : HANGING_AFTER).hasPassed();
  }

  private void report(RunningJobs.Entry job, boolean hasStopped) {
    store(
        info -> {
          Instant since =
              StuckReport.of(info)
                  .filter(earlier -> earlier.sequence() == job.sequence())
                  .map(StuckReport::since)
                  .orElse(info.ts().minus(job.began().elapsed()));
          Instant stopped = hasStopped ? info.ts() : null;
          return new StuckReport(job.sequence(), job.batch(), job.transaction(), since, stopped, 0);
        });
  }

  private void store(Function<ConsumerInfo, StuckReport> report) {
    durable.amend(
        (stored, config) -> {
          ConsumerInfo info = stored.info();
          if (!info.created().equals(durable.created()) || !Rewind.of(config).id().equals(rewind)) {
            throw new OperatorException();
          }
          return report.apply(info).storeIn(config);
        });
  }
}
