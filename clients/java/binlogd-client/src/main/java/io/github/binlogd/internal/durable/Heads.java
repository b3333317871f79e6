package io.github.binlogd.internal.durable;

import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.flow.Signal;
import io.github.binlogd.internal.flow.Threads;
import io.github.binlogd.internal.flow.TransientException;
import io.github.binlogd.internal.nats.Puller;
import io.github.binlogd.internal.nats.StoredMessage;
import java.time.Duration;
import java.util.Optional;

/** Pulls the durable's pending message, the head, with which a turn begins. */
public final class Heads implements AutoCloseable {
  /** How much longer than the server an instance waits for the end of a pull. */
  private static final Duration LATENESS = Duration.ofSeconds(1);

  private final Durable durable;
  private final Threads threads;
  private final Signal overdue;
  private Puller puller;

  /**
   * Makes a source of holds.
   *
   * @param overdue ends their renewal
   */
  public Heads(Durable durable, Threads threads, Signal overdue) {
    this.durable = durable;
    this.threads = threads;
    this.overdue = overdue;
  }

  /** Waits so long for the head. The caller must close the hold. */
  public Optional<Hold> pull(Duration wait) {
    if (puller == null) {
      puller = new Puller(durable.api(), durable.name());
    }
    // This lies before the start of the server's ack wait. The time of arrival would not do, since
    // the message may have waited in the socket of a frozen process.
    Moment asked = Moment.now();
    try {
      puller.askForOne(wait);
      Optional<StoredMessage> head = puller.next(asked.plus(wait).plus(LATENESS));
      if (puller.isOpen()) {
        throw new TransientException("no answer to a pull from the durable");
      }
      return head.map(message -> Hold.begin(durable, message, asked, threads, overdue));
    } finally {
      if (puller.isOpen()) {
        close(); // or a late answer would pass for that to a later pull
      }
    }
  }

  @Override
  public void close() {
    if (puller != null) {
      puller.close();
      puller = null;
    }
  }
}
