package io.github.binlogd.internal.dispatch;

import io.github.binlogd.BinlogException;
import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.event.Subjects;
import io.github.binlogd.internal.flow.CallFailure;
import io.github.binlogd.internal.flow.Calls;
import io.github.binlogd.internal.flow.Signal;
import io.github.binlogd.internal.flow.StatusBoard;
import io.github.binlogd.internal.flow.TransientException;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tries the jobs of one turn until they succeed or are given up. The instance keeps its hold
 * meanwhile, so the server need not count. It is thread-safe.
 */
public final class Retrier {
  private static final Logger LOG = LoggerFactory.getLogger(Retrier.class);

  /** How often a batch is tried whole, before it is halved to find the change that fails. */
  private static final int SPLIT_AFTER = 5;

  private final RunningJobs running = new RunningJobs();
  private final String consumer;
  private final Caller caller;
  private final RetryPolicy policy;
  private final StatusBoard board;
  private final Calls calls;
  private final Signal windDown;

  /**
   * Makes a retrier.
   *
   * @param windDown once it is raised, a failure is neither tried again nor given up
   */
  public Retrier(
      String consumer,
      Caller caller,
      RetryPolicy policy,
      StatusBoard board,
      Calls calls,
      Signal windDown) {
    this.consumer = consumer;
    this.caller = caller;
    this.policy = policy;
    this.board = board;
    this.calls = calls;
    this.windDown = windDown;
  }

  public RunningJobs running() {
    return running;
  }

  /** Returns once a job that has had so many attempts is finished. */
  public void finish(Job job, int made) {
    finish(job, made, SPLIT_AFTER);
  }

  private void finish(Job job, int made, int splitAfter) {
    watched(
        job,
        () -> {
          int number = made + 1;
          while (!tryOnce(job, number, splitAfter)) {
            number++;
          }
          return true;
        });
  }

  /** Returns true if the job is finished, or else false after the pause before the next attempt. */
  public boolean attempt(Job job, int number) {
    return watched(job, () -> tryOnce(job, number, SPLIT_AFTER));
  }

  private boolean watched(Job job, BooleanSupplier attempts) {
    running.begin(job);
    try {
      return attempts.getAsBoolean();
    } catch (BinlogException e) {
      running.giveUp(job);
      throw e;
    } finally {
      running.end(job);
    }
  }

  private boolean tryOnce(Job job, int number, int splitAfter) {
    long sequence = job.sequence();
    Caller.Outcome outcome = caller.attempt(job, number, calls);
    if (outcome.failure().isPresent()) {
      CallFailure failure = outcome.failure().get();
      // The stop itself may have caused the failure, which therefore must not lead to a skip.
      requireGoingOn(job);
      running.fail(job);
      boolean isExhausted = policy.isExhaustedBy(number);
      int size = job.items().size();
      if (job.isBatch() && size > 1 && (isExhausted || number >= splitAfter)) {
        LOG.warn(
            "{}: the batch of {} keeps failing; trying its changes in parts",
            consumer,
            job,
            failure.getCause());
        running.end(job);
        finishInParts(job, isExhausted ? 1 : (size + 1) / 2);
      } else if (isExhausted) {
        giveUp(job, outcome.events(), failure);
      } else {
        LOG.warn(
            "{}: attempt {} at {} has failed; will try again",
            consumer,
            number,
            job,
            failure.getCause());
        board.retrying(
            sequence, "attempt " + number + " at " + job + " has failed: " + failure.getMessage());
        windDown.sleep(RetryPolicy.pauseAfter(number));
        requireGoingOn(job);
        return false;
      }
    }
    if (number > 1) {
      board.noLongerRetrying(sequence);
    }
    return true;
  }

  /**
   * Takes a batch apart, so that only a change which fails by itself is given up, or is shown to an
   * operator. It leaves the unfinished items in the job.
   */
  public void finishInParts(Job job, int size) {
    while (!job.items().isEmpty()) {
      requireGoingOn(job);
      var part = new Job(job.receiver(), job.items().getFirst());
      job.items().stream().limit(size).skip(1).forEach(part::add);
      int finished = part.items().size();
      try {
        finish(part, 0, 1);
      } catch (RuntimeException e) {
        finished -= part.items().size();
        throw e;
      } finally {
        for (int i = 0; i < finished; i++) {
          job.items().removeFirst();
        }
      }
    }
  }

  private void requireGoingOn(Job job) {
    calls.requireAllowed();
    if (windDown.isRaised()) {
      throw new TransientException("the turn has ended while " + job + " was failing");
    }
  }

  private void giveUp(Job job, List<Event> events, CallFailure failure) {
    LOG.error("{}: giving up on {}", consumer, job, failure.getCause());
    for (Event event : events) {
      // A notice or a backfill is no change, and so cannot be handed over.
      if (policy.onGiveUp().isEmpty() || event.topic().knownOp().isEmpty()) {
        throw gaveUp(event, "", failure);
      }
      try {
        calls.run(() -> policy.onGiveUp().get().onGiveUp(event, failure.getCause()));
      } catch (CallFailure e) {
        calls.requireAllowed();
        throw gaveUp(event, ", and its GiveUpHandler has failed", e);
      }
    }
  }

  private BinlogException gaveUp(Event event, String detail, CallFailure failure) {
    return new BinlogException(
        "the consumer %s gave up on event %d (%s)%s: %s. That event stays next."
            .formatted(
                consumer,
                event.sequence(),
                Subjects.describe(event.topic()),
                detail,
                failure.getMessage()),
        failure.getCause());
  }
}
