package io.github.binlogd.internal.dispatch;

import io.github.binlogd.BinlogException;
import io.github.binlogd.internal.flow.Signal;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/** Runs several jobs at once, but those of one row in order. One thread calls its methods. */
final class RowPool {
  /** Bounds the jobs that wait behind another of the same row. A turn must finish them all. */
  private static final int MAX_QUEUED = 4;

  /** Bounds the messages of the running and queued jobs. One more may take them past it. */
  private static final long MAX_BYTES = 32 << 20;

  private static final long NONE = Long.MAX_VALUE;

  private final int size;
  private final Executor workers;
  private final Consumer<Job> runner;
  private final Signal windDown;
  private final BooleanSupplier isOver;

  private final BlockingQueue<Result> results = new LinkedBlockingQueue<>();

  /** Has an entry for each row that has a job running, with the jobs that wait behind it. */
  private final Map<RowKey, Deque<Job>> queued = new HashMap<>();

  private long bytes;
  private long lastStarted;
  private RuntimeException failure;
  private long unfinished = NONE;

  private record Result(
      RowKey row, long sequence, long bytes, Optional<RuntimeException> failure) {}

  /**
   * Makes a pool for one turn.
   *
   * @param windDown is raised to make the jobs that are failing return
   * @param isOver once it is true, no job is taken. A queued one starts only if a later one has,
   *     since that would otherwise come again
   */
  RowPool(
      int size, Executor workers, Consumer<Job> runner, Signal windDown, BooleanSupplier isOver) {
    this.size = size;
    this.workers = workers;
    this.runner = runner;
    this.windDown = windDown;
    this.isOver = isOver;
  }

  /** Starts a job or queues it, as soon as there is room. Fails as {@link #drain} does. */
  void submit(RowKey row, Job job) {
    while (!hasStopped() && (!results.isEmpty() || !hasRoomFor(row))) {
      collect();
    }
    requireGoingOn();
    if (isOver.getAsBoolean()) {
      throw new TurnOver();
    }
    bytes += job.bytes();
    Deque<Job> waiting = queued.get(row);
    if (waiting != null) {
      waiting.add(job);
    } else {
      queued.put(row, new ArrayDeque<>(MAX_QUEUED));
      start(row, job);
    }
  }

  /**
   * Waits until no job runs. Throws the first failure, or {@link TurnOver} if a job was left out.
   */
  void drain() {
    awaitAll();
    requireGoingOn();
  }

  /** Ends the retries, and waits until no job runs. */
  void abandon() {
    windDown.raise();
    awaitAll();
  }

  /** Returns the lowest sequence that has failed or was left out, or else the largest number. */
  long firstUnfinished() {
    return unfinished;
  }

  private boolean hasRoomFor(RowKey row) {
    Deque<Job> waiting = queued.get(row);
    return bytes < MAX_BYTES
        && (waiting == null ? queued.size() < size : waiting.size() < MAX_QUEUED);
  }

  private boolean hasStopped() {
    return unfinished != NONE;
  }

  private void requireGoingOn() {
    if (hasStopped()) {
      throw failure != null ? failure : new TurnOver();
    }
  }

  private void awaitAll() {
    while (!queued.isEmpty()) {
      collect();
    }
  }

  private void start(RowKey row, Job job) {
    long sequence = job.sequence();
    lastStarted = Math.max(lastStarted, sequence);
    Consumer<Optional<RuntimeException>> report =
        outcome -> results.add(new Result(row, sequence, job.bytes(), outcome));
    Optional<RuntimeException> refusal =
        failureOf(() -> workers.execute(() -> report.accept(failureOf(() -> runner.accept(job)))));
    if (refusal.isPresent()) {
      report.accept(refusal);
    }
  }

  /** Lets nothing escape, since a job without a result would be awaited for ever. */
  private static Optional<RuntimeException> failureOf(Runnable work) {
    try {
      work.run();
      return Optional.empty();
    } catch (RuntimeException e) {
      return Optional.of(e);
    } catch (Error e) {
      return Optional.of(new BinlogException("a worker thread has failed: " + e, e));
    }
  }

  /** Waits for one job to end, and starts the next of its row. */
  private void collect() {
    Result result = nextResult();
    bytes -= result.bytes();
    Deque<Job> waiting = queued.remove(result.row());
    Job next = waiting.poll();
    if (result.failure().isPresent()) {
      failure = failure == null ? result.failure().get() : failure;
      unfinished = Math.min(unfinished, result.sequence());
      windDown.raise();
    } else if (next != null
        && next.sequence() > lastStarted
        && (hasStopped() || isOver.getAsBoolean())) {
      unfinished = Math.min(unfinished, next.sequence());
    } else if (next != null) {
      queued.put(result.row(), waiting);
      start(result.row(), next);
    }
  }

  private Result nextResult() {
    while (true) {
      try {
        return results.take();
      } catch (InterruptedException stray) {
        // It was meant for a handler that has returned.
      }
    }
  }
}
