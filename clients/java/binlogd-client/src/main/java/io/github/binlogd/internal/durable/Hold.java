package io.github.binlogd.internal.durable;

import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.flow.Signal;
import io.github.binlogd.internal.flow.Threads;
import io.github.binlogd.internal.flow.TransientException;
import io.github.binlogd.internal.nats.ConsumerInfo;
import io.github.binlogd.internal.nats.JetStreamApi;
import io.github.binlogd.internal.nats.StoredMessage;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An instance's lease on the head. The server gives that message to no other instance for the ack
 * wait, and for as long after as the hold is renewed.
 *
 * <p>A hold that is lost sends nothing more, since a reply could hit another instance's delivery,
 * or another durable's.
 */
public final class Hold implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Hold.class);

  private final Durable durable;
  private final JetStreamApi api;
  private final String name;
  private final Instant created;
  private final Duration ackWait;
  private final StoredMessage head;
  private final ScheduledExecutorService timer;
  private final Signal ended = new Signal();

  private volatile Moment expiry;
  private Future<?> renewals;
  private Future<?> alarm;

  private Hold(Durable durable, StoredMessage head, Moment asked, ScheduledExecutorService timer) {
    this.durable = durable;
    this.api = durable.api();
    this.name = durable.name();
    this.created = durable.created();
    this.ackWait = durable.ackWait();
    this.head = head;
    this.timer = timer;
    this.expiry = asked.plus(ackWait);
  }

  static Hold begin(
      Durable durable, StoredMessage head, Moment asked, Threads threads, Signal overdue) {
    var hold = new Hold(durable, head, asked, threads.timer());
    hold.requireLive();
    long period = hold.ackWait.dividedBy(5).toNanos();
    hold.renewals =
        threads
            .renewer()
            .scheduleWithFixedDelay(
                () -> hold.renew(overdue), period, period, TimeUnit.NANOSECONDS);
    hold.watchExpiry();
    return hold;
  }

  public StoredMessage head() {
    return head;
  }

  /** Is raised when the hold is lost or closed. */
  public Signal ended() {
    return ended;
  }

  /** Looks at the clock too, since the timer of a process that was frozen may not have run yet. */
  public boolean isLive() {
    if (expiry.hasPassed()) {
      ended.raise();
    }
    return !ended.isRaised();
  }

  /** Fails unless the durable's pending message is this very delivery. */
  public void confirm(ConsumerInfo info) {
    if (!isHeldIn(info)) {
      ended.raise();
    }
    requireLive();
  }

  /** Does not wait for the server. If the acknowledgement is lost, the message comes again. */
  public void acknowledge() {
    requireLive();
    api.link().publish(head.replyTo(), "+ACK");
  }

  /** Gives the head back, for any instance to take. */
  public void release() {
    requireLive();
    try {
      api.reply(head.replyTo(), "-NAK");
    } catch (TransientException e) {
      LOG.debug("{}: the head comes again only after the ack wait: {}", name, e.getMessage());
    }
  }

  /**
   * Makes a message the durable's next. It first confirms the hold, since the server resets a
   * durable for anyone, even one that was made anew or that an operator has moved.
   *
   * @param rewind the latest one that the turn knows of
   */
  public void moveTo(long next, String rewind) {
    requireLive();
    confirm(api.consumerInfo(name));
    durable.moveTo(next, rewind);
  }

  @Override
  public void close() {
    ended.raise();
    renewals.cancel(true);
    synchronized (this) {
      if (alarm != null) {
        alarm.cancel(false);
      }
    }
  }

  private void requireLive() {
    if (!isLive()) {
      throw new TransientException(
          "event " + head.sequence() + " may have passed to another instance");
    }
  }

  private boolean isHeldIn(ConsumerInfo info) {
    return info.created().equals(created)
        && info.numAckPending() > 0
        && info.delivered().consumerSeq() == head.delivery()
        && info.delivered().streamSeq() >= head.sequence()
        && info.ackFloor().streamSeq() < head.sequence();
  }

  private synchronized void watchExpiry() {
    if (isLive()) {
      alarm = timer.schedule(this::watchExpiry, expiry.remaining().toNanos(), TimeUnit.NANOSECONDS);
    }
  }

  private void renew(Signal overdue) {
    if (overdue.isRaised() || !isLive()) {
      return;
    }
    Moment sent = Moment.now();
    JetStreamApi bounded = api.within(ackWait.dividedBy(2));
    try {
      bounded.reply(head.replyTo(), "+WPI");
      // That takes a second request, because the server confirms a report of progress from anyone.
      confirm(bounded.consumerInfo(name));
      expiry = sent.plus(ackWait);
    } catch (TransientException e) {
      LOG.debug("{}: the hold was not renewed: {}", name, e.getMessage());
    }
  }
}
