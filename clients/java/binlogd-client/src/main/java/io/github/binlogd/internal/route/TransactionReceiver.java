package io.github.binlogd.internal.route;

import io.github.binlogd.Op;
import io.github.binlogd.TransactionHandler;
import io.github.binlogd.internal.dispatch.Grouping;
import io.github.binlogd.internal.dispatch.Receiver;
import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.event.Topic;
import io.github.binlogd.internal.flow.CallFailure;
import io.github.binlogd.internal.flow.Calls;
import java.util.List;
import java.util.stream.Stream;

/** Calls a {@link TransactionHandler}. */
final class TransactionReceiver implements Receiver {
  static final List<String> OPS =
      Stream.of(Op.INSERT, Op.UPDATE, Op.DELETE, Op.TRUNCATE).map(Topic::op).toList();

  private final TransactionHandler handler;
  private final Grouping.Transaction limit;

  TransactionReceiver(TransactionHandler handler) {
    this.handler = handler;
    this.limit = new Grouping.Transaction(handler.maxBytes());
    if (limit.maxBytes() < 1) {
      throw new IllegalArgumentException("maxBytes must be at least 1");
    }
  }

  @Override
  public Grouping grouping() {
    return limit;
  }

  @Override
  public void receive(List<Event> events, Calls calls) throws CallFailure {
    calls.run(() -> handler.onTransaction(List.copyOf(events)));
  }
}
