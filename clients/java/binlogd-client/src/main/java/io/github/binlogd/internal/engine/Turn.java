package io.github.binlogd.internal.engine;

import io.github.binlogd.BinlogException;
import io.github.binlogd.internal.copy.Copier;
import io.github.binlogd.internal.dispatch.Dispatcher;
import io.github.binlogd.internal.dispatch.Grouping;
import io.github.binlogd.internal.dispatch.Item;
import io.github.binlogd.internal.dispatch.Job;
import io.github.binlogd.internal.dispatch.Receiver;
import io.github.binlogd.internal.dispatch.Retrier;
import io.github.binlogd.internal.dispatch.TurnOver;
import io.github.binlogd.internal.durable.Claims;
import io.github.binlogd.internal.durable.Hold;
import io.github.binlogd.internal.durable.OperatorException;
import io.github.binlogd.internal.durable.Skips;
import io.github.binlogd.internal.event.Envelope;
import io.github.binlogd.internal.event.Subjects;
import io.github.binlogd.internal.event.Topic;
import io.github.binlogd.internal.flow.Calls;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.flow.Signal;
import io.github.binlogd.internal.flow.TransientException;
import io.github.binlogd.internal.nats.StoredMessage;
import io.github.binlogd.internal.nats.StreamInfo;
import io.github.binlogd.internal.route.Router;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One instance's time with the head: it takes that and what follows, and moves the durable on. */
final class Turn {
  private static final Logger LOG = LoggerFactory.getLogger(Turn.class);

  /** How long a turn takes up new events. A crash repeats the work of one turn. */
  static final Duration LENGTH = Duration.ofMillis(200);

  private final Session session;
  private final TurnMemory memory;
  private final Hold hold;
  private final StoredMessage head;
  private final String stream;
  private final Signal windDown;
  private final Retrier retrier;
  private final Dispatcher dispatcher;

  private Moment deadline = Moment.now();

  /** The last message that was taken, or the head before that. */
  private StoredMessage last;

  private int taken;
  private boolean isHeadOnly;
  private boolean leftToOthers;

  /** Tells whether another instance may have a handler for a topic. */
  private Predicate<Topic> mayBeClaimed = topic -> true;

  private Turn(Session session, Hold hold, Signal abort, Signal windDown) {
    this.session = session;
    this.memory = session.memory;
    this.hold = hold;
    this.head = hold.head();
    this.last = head;
    this.stream = session.durable.stream();
    this.windDown = windDown;
    Settings settings = session.settings;
    var calls = new Calls(abort, hold::isLive);
    this.retrier =
        new Retrier(
            settings.name(), session.caller, settings.retries(), session.board, calls, windDown);
    // The head begins however late it is, or no turn might get anything done.
    BooleanSupplier isOver = () -> taken > 0 && isOver();
    this.dispatcher =
        new Dispatcher(
            this::run, settings.concurrency(), session.threads.workers(), windDown, isOver);
  }

  /** Takes a turn. Returns false if an event was left to another instance. */
  static boolean take(Session session, Hold hold) {
    var calledOff = new Signal();
    try (var abort = new Signal(hold.ended(), session.overdue, calledOff);
        var windDown = new Signal(session.stop, abort)) {
      var turn = new Turn(session, hold, abort, windDown);
      turn.workAndSettle(calledOff);
      return !turn.leftToOthers;
    }
  }

  /**
   * Passes a message to the dispatcher. If this throws, the durable must not move past the message.
   */
  void take(StoredMessage message) {
    if (!memory.done.covers(stream, message)) {
      session.router.find(message.subject()).ifPresent(target -> route(message, target));
    }
    last = message;
    taken++;
  }

  StoredMessage last() {
    return last;
  }

  Moment deadline() {
    return deadline;
  }

  void endAt(Moment moment) {
    deadline = moment;
  }

  /** Tells whether no event may follow the head in this turn. */
  boolean isHeadOnly() {
    return isHeadOnly;
  }

  boolean isOver() {
    return windDown.isRaised() || deadline.hasPassed();
  }

  /** Spares a look at the durable for each event that this instance has no handler for. */
  void knowClaims(Claims claims) {
    Map<Topic, Boolean> known = new HashMap<>();
    mayBeClaimed = topic -> known.computeIfAbsent(topic, claims::cover);
  }

  private void workAndSettle(Signal calledOff) {
    try {
      if (!session.stop.isRaised()) {
        workWatched(prepare(), calledOff);
      }
    } catch (RuntimeException failure) {
      try {
        settle();
      } catch (TransientException e) {
        failure.addSuppressed(e);
      }
      throw failure;
    }
    settle();
  }

  /** Makes sure that the head may be handled, and returns the stream as it is now. */
  private StreamInfo prepare() {
    StreamInfo info = session.durable.currentStream();
    session.gaps.checkHead(info, head);
    if (!session.gaps.rewind().equals(memory.rewind)) {
      memory.forgetBefore(session.gaps.rewind());
      session.readAhead.close();
    }
    // When earlier events come again, later ones must too, or the earlier would have the last word.
    if (head.sequence() < memory.done.first().sequence()) {
      memory.done = HandledRange.NONE;
    }
    deadline = Moment.after(LENGTH);
    return info;
  }

  private void workWatched(StreamInfo info, Signal calledOff) {
    var watcher = new Watcher(session, head, retrier.running(), calledOff);
    try {
      dispatcher.dispatch(
          () -> {
            take(head);
            new ReadingOn(session, this, hold, dispatcher, windDown, info).run();
          });
    } catch (BinlogException e) {
      retrier.running().givenUp().or(dispatcher::transaction).ifPresent(watcher::reportStop);
      throw e;
    } catch (TransientException e) {
      if (!calledOff.isRaised()) {
        throw e;
      }
    } finally {
      watcher.end();
    }
    if (calledOff.isRaised()) {
      throw new OperatorException();
    }
  }

  private void route(StoredMessage message, Router.Target target) {
    if (target.receiver().isEmpty()) {
      passOver(message, target.topic());
      return;
    }
    Receiver receiver = target.receiver().get();
    Item item = parse(message, target.topic());
    boolean isForTransaction = receiver.grouping() instanceof Grouping.Transaction;
    Skips skips = session.gaps.skips();
    if (skips.cover(
        message.sequence(), message.id(), isForTransaction ? item.event().transaction() : "")) {
      skip(item, receiver, skips);
      return;
    }
    if (item.fault().isEmpty() && receiver.needsOwnTurn(item.event())) {
      if (taken > 0) {
        throw new TurnOver();
      }
      isHeadOnly = true;
    }
    if (!isForTransaction && memory.doneInTransaction.covers(stream, message)) {
      dispatcher.pass(item);
    } else if (!isForTransaction || !session.durable.isTooEarly(message)) {
      dispatcher.add(receiver, item);
    }
  }

  /** Passes over an event for an operator. A copy is then wrong, and so is read again. */
  private void skip(Item item, Receiver receiver, Skips skips) {
    if (receiver instanceof Copier) {
      session.durable.distrustCopies();
    }
    if (skips.beginAt(item.event().sequence())) {
      LOG.warn(
          "{}: passing over event {} ({}), which an operator has skipped",
          session.durable.name(),
          item.event().sequence(),
          Subjects.describe(item.event().topic()));
      // The operator waits for the durable to move, and the next call may be long.
      deadline = Moment.now();
    }
    dispatcher.pass(item);
  }

  private void passOver(StoredMessage message, Topic topic) {
    if (mayBeClaimed.test(topic)) {
      // The next turn can begin with it, unless this one must begin again anyway.
      if (taken > 0 && !dispatcher.inTransactionFrom(head.sequence())) {
        throw new TurnOver();
      }
      if (session.foreignEvents.mustLeave(message, topic)) {
        leftToOthers = true;
        throw new TurnOver();
      }
    }
    if (dispatcher.inTransaction()) {
      dispatcher.pass(parse(message, topic));
    }
  }

  private Item parse(StoredMessage message, Topic topic) {
    var envelope = new Envelope(topic, message.id(), message.clock(), stream, message.sequence());
    return Item.parse(message.body(), envelope, session.settings.mapper());
  }

  /**
   * Lets a failing event end the turn if it can. The event is then the durable's pending message,
   * where operators can see it, and a crash does not repeat the work before it.
   */
  private void run(Job job) {
    if (job.isBatch() && session.gaps.skips().takeApart(job.first().sequence())) {
      retrier.finishInParts(job, 1);
      return;
    }
    if (!job.isAlone()) {
      retrier.finish(job, 0);
      return;
    }
    var key = new MessageKey(stream, job.first().id(), job.first().sequence());
    int made = key.equals(memory.failing) ? memory.failures : 0;
    if (key.sequence() == head.sequence()) {
      retrier.finish(job, made);
    } else if (!retrier.attempt(job, made + 1)) {
      memory.failing = key;
      memory.failures = made + 1;
      throw new TurnOver();
    }
  }

  /** Moves the durable to the first message that still has to be dealt with. */
  private void settle() {
    long next =
        taken == 0 ? head.sequence() : Math.min(last.sequence() + 1, dispatcher.firstUnfinished());
    remember(next);
    if (next <= head.sequence()) {
      hold.release();
    } else if (taken == 1) {
      hold.acknowledge();
      session.gaps.acknowledged(head.delivery());
    } else {
      reset(next);
    }
  }

  private void remember(long next) {
    session.board.reached(next);
    if (taken == 0) {
      return;
    }
    memory.lastTaken = taken;
    memory.lastStored = last.stored();
    if (dispatcher.inTransaction()) {
      long outside = Math.min(last.sequence() + 1, dispatcher.firstUnfinishedOutsideTransaction());
      memory.doneInTransaction = memory.doneInTransaction.with(handledUpTo(outside));
    }
    if (next > head.sequence()) {
      memory.done = memory.done.with(handledUpTo(next));
      memory.doneInTransaction = memory.doneInTransaction.unlessPassedBy(next);
      session.gaps.handled(next - 1, next > last.sequence() ? last.stored() : head.stored());
    }
  }

  private void reset(long next) {
    try {
      hold.moveTo(next, memory.rewind);
    } catch (TransientException e) {
      session.resets.doubt();
      throw e;
    }
    session.gaps.acknowledged(0);
    memory.done = memory.done.unlessPassedBy(next);
  }

  private HandledRange handledUpTo(long next) {
    return new HandledRange(MessageKey.of(stream, head), next, last.stored());
  }
}
