package io.github.binlogd.internal.engine;

import io.github.binlogd.internal.dispatch.Dispatcher;
import io.github.binlogd.internal.dispatch.Grouping;
import io.github.binlogd.internal.dispatch.TurnOver;
import io.github.binlogd.internal.durable.Claims;
import io.github.binlogd.internal.durable.Durable;
import io.github.binlogd.internal.durable.Hold;
import io.github.binlogd.internal.durable.OperatorException;
import io.github.binlogd.internal.durable.Rewind;
import io.github.binlogd.internal.flow.Durations;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.flow.Signal;
import io.github.binlogd.internal.flow.TransientException;
import io.github.binlogd.internal.nats.StoredMessage;
import io.github.binlogd.internal.nats.StreamInfo;
import io.github.binlogd.internal.read.Reader;
import io.github.binlogd.internal.read.StreamChangedException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** The part of a turn after its head, in which messages come from the reader. */
final class ReadingOn {
  /** The backlog from which a reader is quicker than acknowledging each event. */
  private static final int WORTH_READING = 3;

  /** The longest pause between events that one turn waits out. */
  private static final Duration FLOW_GAP = Duration.ofMillis(20);

  private static final Duration BATCH_POLL = Duration.ofMillis(50);

  private final Session session;
  private final Durable durable;
  private final Turn turn;
  private final Hold hold;
  private final StoredMessage head;
  private final Dispatcher dispatcher;
  private final Signal windDown;
  private final StreamInfo stream;

  /**
   * Whether the turn may wait for new events, which spares each of them a turn's round trips. A
   * batch has its own rule for waiting.
   */
  private final boolean follows;

  /**
   * Where the stream ended when the turn began. An instance that starts during the turn must get
   * all that is stored after it has. So the turn goes further only to finish a transaction, or once
   * it has seen that none has started.
   */
  private long limit;

  private Claims claims;
  private Reader reader;

  ReadingOn(
      Session session,
      Turn turn,
      Hold hold,
      Dispatcher dispatcher,
      Signal windDown,
      StreamInfo stream) {
    this.session = session;
    this.durable = session.durable;
    this.turn = turn;
    this.hold = hold;
    this.head = hold.head();
    this.dispatcher = dispatcher;
    this.windDown = windDown;
    this.stream = stream;
    this.follows = !session.routes.takesBatches() && !session.gaps.isTolerant();
    this.limit = stream.state().lastSeq();
  }

  void run() {
    if (isWorthIt()) {
      dispatcher.gatheringBatch().ifPresent(this::letFill);
      placeReader();
      takeUntilOver();
    }
  }

  private boolean isWorthIt() {
    if (dispatcher.inTransaction()) {
      return true;
    }
    if (turn.isHeadOnly()
        || !session.resets.works()
        || durable.isTooEarly(head)
        || windDown.isRaised()
        || !session.readAhead.isAvailable()) {
      return false;
    }
    Optional<Grouping.Batch> batch = dispatcher.gatheringBatch();
    if (batch.isPresent()) {
      // No work has been done, so the deadline does not count yet.
      return head.pending() > 0 || !batch.get().maxWait().isZero();
    }
    if (turn.isOver()) {
      return false;
    }
    if (follows && head.stored().isBefore(session.memory.lastStored.plus(FLOW_GAP))) {
      return true;
    }
    return head.pending() >= (session.settings.concurrency() > 1 ? 1 : WORTH_READING);
  }

  /** Waits until the batch that the head begins can be full, or the head has waited long enough. */
  private void letFill(Grouping.Batch batch) {
    long pending = head.pending();
    Duration waited = Duration.between(head.stored(), stream.ts()); // both are the server's times
    if (pending + 1 >= batch.maxChanges() || waited.compareTo(batch.maxWait()) >= 0) {
      return;
    }
    Moment end = Moment.after(Durations.min(batch.maxWait().minus(waited), batch.maxWait()));
    while (pending + 1 < batch.maxChanges() && !end.hasPassed()) {
      if (!windDown.sleep(Durations.min(BATCH_POLL, end.remaining()))) {
        throw new TurnOver();
      }
      pending = durable.load().info().numPending();
    }
    limit = durable.currentStream().state().lastSeq();
    turn.endAt(Moment.after(Turn.LENGTH));
  }

  private void placeReader() {
    Durable.State state = loadWhileHeld();
    if (!Rewind.of(state.info().config()).id().equals(session.memory.rewind)) {
      throw new OperatorException();
    }
    claims = state.claims();
    turn.knowClaims(claims);
    // A transaction's last event can be on any table.
    List<String> filters =
        session.routes.takesTransactions()
            ? claims.filtersWithAllEvents(durable.settings())
            : state.info().config().filters();
    try {
      reader =
          session.readAhead.after(
              head, filters, session.memory.lastTaken, session.gaps.isTolerant(), stream);
    } catch (TransientException e) {
      throw readerFailed(e);
    }
  }

  private void takeUntilOver() {
    // Gathering the first batch is no work that a crash would repeat, so a slow link need not cut
    // that batch short.
    boolean gathering = dispatcher.gatheringBatch().isPresent();
    if (gathering) {
      turn.endAt(turn.deadline().plus(durable.ackWait().dividedBy(5)));
    }
    while (true) {
      if (dispatcher.inTransaction()) {
        turn.take(awaitRestOfTransaction());
        continue;
      }
      Optional<StoredMessage> message = nextInTurn();
      if (message.isEmpty()) {
        return;
      }
      Moment began = Moment.now();
      turn.take(message.get());
      if (gathering && dispatcher.gatheringBatch().isEmpty()) {
        gathering = false;
        turn.endAt(began.plus(Turn.LENGTH));
      }
    }
  }

  /** Returns the reader's next message, if there is one that the turn may take. */
  private Optional<StoredMessage> nextInTurn() {
    if ((turn.last().sequence() >= limit && !follows) || turn.isOver()) {
      return Optional.empty();
    }
    if (turn.last().pending() == 0 && reader.isEmpty()) {
      dispatcher.drain();
    }
    return read(turn.deadline())
        .filter(message -> message.sequence() <= limit || (follows && extendLimit()));
  }

  /** Lets the turn go on to the end of what was fetched, unless the claims have changed. */
  private boolean extendLimit() {
    if (!loadWhileHeld().claims().equals(claims)) {
      return false;
    }
    limit = reader.lastFetched();
    return true;
  }

  /**
   * Returns the next message, however long binlogd takes to publish it. A stop ends only the
   * waiting.
   */
  private StoredMessage awaitRestOfTransaction() {
    for (int waits = 0; ; waits++) {
      Optional<StoredMessage> message = read(Moment.after(durable.ackWait()));
      if (message.isPresent()) {
        return message.get();
      }
      if (!windDown.sleep(Durations.doubled(Duration.ofMillis(1), waits, Turn.LENGTH))) {
        throw new TurnOver();
      }
    }
  }

  private Optional<StoredMessage> read(Moment deadline) {
    try {
      return reader.next(deadline, follows ? FLOW_GAP : Duration.ZERO, session.gaps.deleted());
    } catch (TransientException e) {
      throw readerFailed(e);
    }
  }

  private Durable.State loadWhileHeld() {
    Durable.State state = durable.load();
    hold.confirm(state.info());
    return state;
  }

  /** Only a transaction needs a reader. Otherwise the durable still gives one event at a time. */
  private RuntimeException readerFailed(TransientException failure) {
    session.readAhead.close();
    if (dispatcher.inTransaction()) {
      return new TransientException("cannot read a transaction: " + failure.getMessage(), failure);
    }
    if (!(failure instanceof StreamChangedException) && hold.isLive()) {
      session.readAhead.pause(failure);
    }
    return new TurnOver();
  }
}
