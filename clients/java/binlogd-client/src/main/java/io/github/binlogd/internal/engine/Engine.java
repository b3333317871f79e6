package io.github.binlogd.internal.engine;

import io.github.binlogd.BinlogException;
import io.github.binlogd.Status;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.flow.Signal;
import io.github.binlogd.internal.flow.StatusBoard;
import io.github.binlogd.internal.flow.Threads;
import io.github.binlogd.internal.nats.Link;
import io.github.binlogd.internal.route.Routes;
import io.nats.client.Connection;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A consumer's life, from its start to the end of its threads. It is thread-safe. */
public final class Engine {
  private static final Logger LOG = LoggerFactory.getLogger(Engine.class);

  /** How long a close waits for the program's own actions on the future, which may wait for it. */
  private static final Duration CALLBACK_WAIT = Duration.ofSeconds(1);

  /** How long a close waits once it has interrupted the handlers. */
  private static final Duration STOP_WAIT = Duration.ofSeconds(5);

  private final Settings settings;
  private final Routes routes;
  private final StatusBoard board;
  private final Signal stop = new Signal();

  private Run run;

  /**
   * A started consumer.
   *
   * @param ended is counted down when all that is left to its thread is to complete the future
   */
  private record Run(Session session, Thread thread, CountDownLatch ended) {}

  public Engine(Settings settings, Routes routes) {
    this.settings = settings;
    this.routes = routes;
    this.board = new StatusBoard(!routes.copies().isEmpty());
  }

  public synchronized CompletableFuture<Void> start(Connection nats) {
    if (run != null || stop.isRaised()) {
      throw new IllegalStateException(
          "the consumer " + settings.name() + " was started or closed before; build another");
    }
    var threads = new Threads(settings.name(), settings.concurrency());
    var session = new Session(settings, routes, new Link(nats), threads, board, stop);
    var ended = new CountDownLatch(1);
    var outcome = new CompletableFuture<Void>();
    run = new Run(session, threads.newMain(() -> consume(session, ended, outcome)), ended);
    board.enter(Status.State.WAITING, "it has not reached the stream yet");
    run.thread().start();
    return outcome;
  }

  public Status status() {
    return board.status();
  }

  public synchronized void stop() {
    stop.raise();
  }

  public void close() {
    Run started;
    synchronized (this) {
      stop.raise();
      started = run;
    }
    if (started == null) {
      board.enter(Status.State.STOPPED);
    } else if (!started.session().threads.includeCurrent()) { // a handler cannot wait for itself
      await(started);
    }
  }

  /**
   * An interrupt cuts the handlers' time short, but not the wait. The wait is bounded, since a
   * handler can ignore its interrupt, or be in System.exit and wait for the hook that closes.
   */
  private void await(Run run) {
    Moment deadline = Moment.after(run.session().durable.ackWait().plus(STOP_WAIT));
    boolean interrupted = false;
    while (true) {
      try {
        if (run.ended().await(deadline.remaining().toNanos(), TimeUnit.NANOSECONDS)) {
          run.thread().join(CALLBACK_WAIT.toMillis());
        } else {
          LOG.error(
              "{}: a handler does not return although it was interrupted; leaving it behind. Its change will come again",
              settings.name());
        }
        break;
      } catch (InterruptedException e) {
        interrupted = true;
        run.session().overdue.raise();
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private void consume(Session session, CountDownLatch ended, CompletableFuture<Void> outcome) {
    Optional<BinlogException> failure = runToEnd(session);
    try {
      failure.ifPresentOrElse(this::report, () -> board.enter(Status.State.STOPPED));
    } finally {
      ended.countDown();
      failure.ifPresentOrElse(outcome::completeExceptionally, () -> outcome.complete(null));
    }
  }

  private static Optional<BinlogException> runToEnd(Session session) {
    try {
      new Instance(session).run();
      return Optional.empty();
    } catch (BinlogException e) {
      return Optional.of(e);
    } catch (RuntimeException | Error e) {
      return Optional.of(
          new BinlogException("the library has failed: " + e.getClass().getName(), e));
    } finally {
      session.threads.close();
    }
  }

  private void report(BinlogException failure) {
    board.enter(Status.State.FAILED, failure.getMessage());
    LOG.error("{}: has stopped: {}", settings.name(), failure.getMessage(), failure.getCause());
  }
}
