package io.github.binlogd.internal.dispatch;

import io.github.binlogd.internal.flow.Signal;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;

/** Makes jobs of the events of one turn, and runs them in an order that the program may rely on. */
public final class Dispatcher {
  /** Bounds the messages of the batches that are being gathered. */
  private static final long MAX_BATCH_BYTES = 16 << 20;

  private final Consumer<Job> runner;
  private final boolean isConcurrent;
  private final RowPool pool;

  /** Is asked after each wait, just before an event would begin. A transaction is never cut. */
  private final BooleanSupplier isOver;

  /** Is all that a batch heeds, since it is gathered until the turn is over. */
  private final Signal windDown;

  /** One for each receiver that is gathering a batch. */
  private final Deque<Job> batches = new ArrayDeque<>();

  /** One for each receiver that is gathering a transaction, all of one commit. */
  private final Deque<Job> transactions = new ArrayDeque<>();

  private long batchBytes;

  /** The highest sequence among the gathered jobs that have begun. */
  private long lastBegun;

  /** The first event among the transactions. It stays until all of them have been run. */
  private long transactionStart;

  /** No more events are added. A transaction that is open then is left to a later turn. */
  private boolean isFinishing;

  /**
   * Makes a dispatcher for one turn.
   *
   * @param runner returns once a job is finished
   * @param windDown is raised to make the jobs that are failing return
   * @param isOver tells whether to begin as little more as possible
   */
  public Dispatcher(
      Consumer<Job> runner,
      int concurrency,
      Executor workers,
      Signal windDown,
      BooleanSupplier isOver) {
    this.runner = runner;
    this.isConcurrent = concurrency > 1;
    this.windDown = windDown;
    this.isOver = () -> !completesTransaction() && isOver.getAsBoolean();
    this.pool = new RowPool(concurrency, workers, runner, windDown, this.isOver);
  }

  /**
   * Runs what adds the events, and then the batches that it has left. No job is running when this
   * returns or throws.
   */
  public void dispatch(Runnable feed) {
    try {
      addAll(feed);
      untilTurnOver(
          () -> {
            runBatches();
            pool.drain();
          });
    } finally {
      pool.abandon();
    }
  }

  /** Takes the next event for a receiver. */
  public void add(Receiver receiver, Item item) {
    item.requireOurFormat();
    endTransactionBefore(item);
    if (receiver.grouping() instanceof Grouping.Batch limits) {
      addToBatch(receiver, item, limits);
    } else if (receiver.grouping() instanceof Grouping.Transaction) {
      addToTransaction(receiver, item);
    } else {
      runSingle(receiver, item);
    }
    endTransactionAt(item);
  }

  /** Takes an event that has no receiver, since it can end a transaction. */
  public void pass(Item item) {
    if (item.isReadable()) {
      endTransactionBefore(item);
      endTransactionAt(item);
    }
  }

  /** Runs the transactions that are being gathered. */
  public void endTransaction() {
    runAll(transactions);
  }

  /** Waits for the running and queued jobs. Those that are queued start only while attended to. */
  public void drain() {
    pool.drain();
  }

  public boolean inTransaction() {
    return !transactions.isEmpty();
  }

  /** Describes the transaction that is being gathered or run. */
  public Optional<RunningJobs.Entry> transaction() {
    return Optional.ofNullable(transactions.peek()).map(RunningJobs.Entry::of);
  }

  public boolean inTransactionFrom(long sequence) {
    return inTransaction() && transactionStart == sequence;
  }

  /** Returns the limits of the oldest batch that is being gathered. */
  public Optional<Grouping.Batch> gatheringBatch() {
    return Optional.ofNullable(batches.peek())
        .map(job -> (Grouping.Batch) job.receiver().grouping());
  }

  /** Returns the first event that was added and is not finished, or else the largest number. */
  public long firstUnfinished() {
    return Math.min(
        inTransaction() ? transactionStart : Long.MAX_VALUE, firstUnfinishedOutsideTransaction());
  }

  public long firstUnfinishedOutsideTransaction() {
    long first = pool.firstUnfinished();
    for (Job batch : batches) {
      first = Math.min(first, batch.sequence());
    }
    return first;
  }

  private void addAll(Runnable feed) {
    try {
      untilTurnOver(feed);
    } finally {
      isFinishing = true;
    }
  }

  private boolean completesTransaction() {
    return inTransaction() && !isFinishing;
  }

  private static void untilTurnOver(Runnable work) {
    try {
      work.run();
    } catch (TurnOver over) {
      // What is left comes again.
    }
  }

  /** Is for a transaction without a last event, as when an operator has skipped the rest of it. */
  private void endTransactionBefore(Item item) {
    if (inTransaction()
        && item.isReadable()
        && !item.event().transaction().equals(transactions.getFirst().first().transaction())) {
      endTransaction();
    }
  }

  private void endTransactionAt(Item item) {
    if (item.event().commit() || !item.isReadable()) {
      endTransaction();
    }
  }

  private void addToTransaction(Receiver receiver, Item item) {
    runBatches();
    if (!inTransaction()) {
      makeWay();
      transactionStart = item.event().sequence();
    }
    Job job = gather(transactions, receiver, item);
    job.requireRoomFor(job.bytes());
  }

  private void addToBatch(Receiver receiver, Item item, Grouping.Batch limits) {
    Job job = gather(batches, receiver, item);
    batchBytes += item.event().size();
    // The size of a large event is not known yet, so it ends the batch.
    if (job.items().size() >= limits.maxChanges()
        || batchBytes >= MAX_BATCH_BYTES
        || item.event().object().isPresent()) {
      runBatches();
    }
  }

  private static Job gather(Deque<Job> jobs, Receiver receiver, Item item) {
    for (Job job : jobs) {
      if (job.receiver().equals(receiver)) {
        job.add(item);
        return job;
      }
    }
    jobs.add(new Job(receiver, item));
    return jobs.getLast();
  }

  private void runSingle(Receiver receiver, Item item) {
    runBatches();
    var job = new Job(receiver, item);
    Optional<RowKey> row = isConcurrent ? RowKey.of(item) : Optional.empty();
    if (row.isPresent()) {
      pool.submit(row.get(), job);
      return;
    }
    makeWay();
    if (!inTransaction()) {
      job.markAlone();
    }
    runner.accept(job);
  }

  /** Waits until no job runs, and returns only if the next event may still begin then. */
  private void makeWay() {
    pool.drain();
    if (isOver.getAsBoolean()) {
      throw new TurnOver();
    }
  }

  private void runBatches() {
    batchBytes = 0;
    runAll(batches);
  }

  /**
   * Runs jobs one by one, with nothing beside them. One that fails stays, with those after it.
   * During a stop, one begins only to complete a transaction, or if a later event has, since that
   * would otherwise come again.
   */
  private void runAll(Deque<Job> jobs) {
    while (!jobs.isEmpty()) {
      pool.drain();
      Job job = jobs.getFirst();
      if (windDown.isRaised() && !completesTransaction() && job.sequence() > lastBegun) {
        throw new TurnOver();
      }
      lastBegun = Math.max(lastBegun, job.lastSequence());
      runner.accept(job);
      jobs.removeFirst();
    }
  }
}
