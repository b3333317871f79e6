package io.github.binlogd.internal.dispatch;

import io.github.binlogd.BinlogException;
import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.event.Subjects;
import java.util.ArrayDeque;
import java.util.Deque;

/** One call of a receiver, with its retries. */
public final class Job {
  private final Receiver receiver;
  private final Deque<Item> items = new ArrayDeque<>(1);
  private long bytes;
  private boolean alone;

  Job(Receiver receiver, Item first) {
    this.receiver = receiver;
    add(first);
  }

  public Event first() {
    return items.getFirst().event();
  }

  /**
   * Tells that it is one event, that all before it are finished, and that none after it has begun.
   */
  public boolean isAlone() {
    return alone;
  }

  public boolean isBatch() {
    return receiver.grouping() instanceof Grouping.Batch;
  }

  void markAlone() {
    alone = true;
  }

  Receiver receiver() {
    return receiver;
  }

  long sequence() {
    return first().sequence();
  }

  long lastSequence() {
    return items.getLast().event().sequence();
  }

  /** Returns the unfinished items. One that is finished by itself is to be removed. */
  Deque<Item> items() {
    return items;
  }

  long bytes() {
    return bytes;
  }

  void add(Item item) {
    items.add(item);
    bytes += item.event().size();
  }

  /** Fails if this is a transaction that may not have so many bytes. */
  void requireRoomFor(long size) {
    if (receiver.grouping() instanceof Grouping.Transaction limit && size > limit.maxBytes()) {
      throw new BinlogException(
          "the transaction %s, from event %d on, has more than %d bytes of events for one TransactionHandler; raise its maxBytes, or take these tables with a BatchHandler or a TableHandler until that transaction is past"
              .formatted(first().transaction(), sequence(), limit.maxBytes()));
    }
  }

  @Override
  public String toString() {
    String more = items.size() > 1 ? " and " + (items.size() - 1) + " more" : "";
    return "event " + sequence() + " (" + Subjects.describe(first().topic()) + ")" + more;
  }
}
