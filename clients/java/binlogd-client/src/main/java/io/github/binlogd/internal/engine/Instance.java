package io.github.binlogd.internal.engine;

import io.github.binlogd.BinlogException;
import io.github.binlogd.Status;
import io.github.binlogd.internal.copy.BackfillSchedule;
import io.github.binlogd.internal.copy.Copies;
import io.github.binlogd.internal.copy.Keeper;
import io.github.binlogd.internal.dispatch.RetryPolicy;
import io.github.binlogd.internal.durable.Durable;
import io.github.binlogd.internal.durable.Heads;
import io.github.binlogd.internal.durable.Hold;
import io.github.binlogd.internal.durable.LockedException;
import io.github.binlogd.internal.durable.OperatorException;
import io.github.binlogd.internal.durable.ResetSupport;
import io.github.binlogd.internal.flow.Calls;
import io.github.binlogd.internal.flow.Durations;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.flow.Signal;
import io.github.binlogd.internal.flow.TransientException;
import io.github.binlogd.internal.gap.GapResolver;
import io.github.binlogd.internal.gap.GapWatch;
import io.github.binlogd.internal.gap.OpenGapException;
import io.github.binlogd.internal.nats.Link;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A consumer's main loop. */
final class Instance {
  private static final Logger LOG = LoggerFactory.getLogger(Instance.class);

  /** Is short so that a pull need not be cancelled, which would hold up a message in flight. */
  private static final Duration LONGEST_PULL = Duration.ofSeconds(1);

  /** Is shorter still, so that an instance soon learns that it has caught up. */
  private static final Duration PULL_AFTER_TURN = Duration.ofMillis(50);

  /** How long an instance pauses after it has left an event to the others. */
  private static final Duration YIELD_PAUSE = Duration.ofMillis(200);

  private static final Duration LONGEST_PAUSE = Duration.ofSeconds(2);

  /** Bounds what a stopping instance does once its last turn is over. */
  private static final Duration LEAVE_TIMEOUT = Duration.ofSeconds(2);

  private final Session session;
  private final Durable durable;
  private final GapWatch gaps;
  private final Signal stop;
  private final Link link;
  private final Heads heads;
  private final Calls calls;
  private final GapResolver gapResolver;
  private final Keeper keeper;

  private int failures;

  Instance(Session session) {
    this.session = session;
    this.durable = session.durable;
    this.gaps = session.gaps;
    this.stop = session.stop;
    this.link = durable.api().link();
    this.heads = new Heads(durable, session.threads, session.overdue);
    this.calls = new Calls(session.overdue);
    this.gapResolver =
        new GapResolver(durable, gaps, session.settings.onGap(), session.routes.hasOnlyCopies());
    var copies = new Copies(session.routes.copies(), session.routes::find);
    this.keeper =
        new Keeper(durable, copies, session.ledger, session.backfills, calls, session.board);
  }

  /**
   * Handles events until the stop.
   *
   * @throws BinlogException when a person must act
   */
  void run() {
    stop.onRaise(this::startGrace);
    try {
      while (!stop.isRaised()) {
        try {
          consumeUntilGap();
          failures = 0;
        } catch (OperatorException e) {
          stop.sleep(YIELD_PAUSE);
        } catch (TransientException e) {
          pauseAfter(e);
        }
      }
    } finally {
      leave();
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored") // the timer ends with the consumer
  private void startGrace() {
    session
        .threads
        .timer()
        .schedule(session.overdue::raise, durable.ackWait().toNanos(), TimeUnit.NANOSECONDS);
  }

  private void consumeUntilGap() {
    try {
      consume();
    } catch (OpenGapException e) {
      if (!stop.isRaised()) {
        gapResolver.resolve(calls, stop);
      }
    }
  }

  private void pauseAfter(TransientException failure) {
    if (stop.isRaised()) {
      return;
    }
    if (link.isClosed()) {
      throw new BinlogException(
          "the connection to NATS is closed; maxReconnects(-1) keeps it open through an outage",
          failure);
    }
    // A missing permission shows only as a timeout and on the connection.
    String problem =
        failure.getMessage()
            + link.lastError().map(error -> "; the connection's last error: " + error).orElse("");
    session.board.enter(Status.State.WAITING, problem);
    LOG.warn("{}: cannot consume; will try again: {}", durable.name(), problem);
    failures++;
    stop.sleep(Durations.min(RetryPolicy.pauseAfter(failures), LONGEST_PAUSE));
  }

  /**
   * Attaches to the durable and takes turns for one ack wait. Attaching so often is how the
   * instance notices that the durable was deleted or edited, since a pull is not always told.
   */
  private void consume() {
    attach();
    // After a failure only a pull and its turn show that it is over, as with a missing permission.
    if (failures == 0) {
      session.board.enter(Status.State.RUNNING);
    }
    Duration idlePull = Durations.min(LONGEST_PULL, durable.ackWait().dividedBy(5));
    Duration pull = idlePull;
    Moment end = Moment.after(durable.ackWait());
    while (!stop.isRaised() && !end.hasPassed()) {
      if (gaps.isSaveDue()) {
        saveBookmark();
      }
      keeper.tend();
      boolean hadTurn =
          pullAndTakeTurn(
              session.backfills.isBusy() ? Durations.min(pull, BackfillSchedule.BURST) : pull);
      session.board.enter(Status.State.RUNNING);
      pull = hadTurn ? PULL_AFTER_TURN : idlePull;
    }
  }

  private void attach() {
    durable.attach();
    session.resets.probe();
    Optional<ResetSupport.Obstacle> obstacle = session.resets.obstacle();
    if (obstacle.isPresent() && session.routes.takesTransactions()) {
      String problem =
          "a TransactionHandler needs to reset the durable, but " + obstacle.get().reason();
      throw obstacle.get().isCertain()
          ? new BinlogException(problem)
          : new TransientException(problem);
    }
    gaps.observe();
  }

  /** Returns false if no message came. */
  private boolean pullAndTakeTurn(Duration wait) {
    Optional<Hold> pulled = heads.pull(wait);
    if (pulled.isEmpty()) {
      session.board.retryingNothing();
      session.readAhead.closeIfIdle();
      gaps.observeIdle();
      return false;
    }
    boolean wasOurs;
    try (Hold hold = pulled.get()) {
      session.board.pending(hold.head().pending() + 1);
      session.board.reached(hold.head().sequence());
      wasOurs = Turn.take(session, hold);
    }
    if (!wasOurs) {
      stop.sleep(YIELD_PAUSE);
    }
    return true;
  }

  private void saveBookmark() {
    try {
      gaps.save();
    } catch (TransientException e) {
      LOG.debug("{}: the bookmark was not stored: {}", durable.name(), e.getMessage());
      if (!(e instanceof LockedException)) {
        session.readAhead.close(); // it may have the lock's place under the account's max_consumers
      }
    }
    gaps.observe(); // because no pull was waiting meanwhile
  }

  /** Stores how far the durable has got, so that the next start raises no false alarm. */
  private void leave() {
    session.readAhead.close();
    heads.close();
    if (!durable.isAttached()) {
      return;
    }
    // These requests follow the last acknowledgement, and so see to it that that has been sent.
    durable.api().finishWithin(LEAVE_TIMEOUT);
    try {
      try {
        gaps.observe();
      } catch (OpenGapException e) {
        // It is stored with the bookmark.
      }
      gaps.save();
    } catch (TransientException | BinlogException e) {
      LOG.debug("{}: the bookmark was not stored: {}", durable.name(), e.getMessage());
    }
  }
}
