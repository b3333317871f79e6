package io.github.binlogd.internal.read;

import io.github.binlogd.internal.durable.Durable;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.nats.StoredMessage;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** Yields the messages after a turn's head. It can be kept from turn to turn. */
public final class Reader implements AutoCloseable {
  /** How far past what it has fetched a reader would rather read than be replaced, at least. */
  private static final int MIN_REACH = 1024;

  private final ChunkSource source;
  private final boolean tolerant;

  /** The message after which the turn reads. It is null once the reader has passed it. */
  private StoredMessage head;

  private List<StoredMessage> chunk = List.of();
  private int at;

  /**
   * Makes a reader, which does not talk to the server yet.
   *
   * @param expected a guess at how many messages the turn will take
   * @param tolerant whether it reads over holes
   */
  public Reader(
      Durable durable, StoredMessage head, List<String> filters, int expected, boolean tolerant) {
    this.source = new ChunkSource(durable, filters, head.sequence(), expected, tolerant);
    this.tolerant = tolerant;
    this.head = head;
  }

  /** Makes the reader go on after another head. Returns false if a new reader would be better. */
  public boolean seek(StoredMessage newHead, List<String> filters) {
    if (!source.canServe(filters)) {
      return false;
    }
    long first = chunk.isEmpty() ? head.sequence() : chunk.get(0).sequence();
    long last = chunk.isEmpty() ? head.sequence() : lastFetched();
    head = newHead;
    at = 0;
    return first <= head.sequence()
        && head.sequence() <= last + Math.max(source.chunkSize(), MIN_REACH);
  }

  /**
   * Returns the next message, or nothing if the stream has no more or the deadline comes first.
   *
   * @param linger how long the server waits at the end of the stream
   * @param deleted how many messages are known to be missing from the middle of the stream
   */
  public Optional<StoredMessage> next(Moment deadline, Duration linger, long deleted) {
    while (true) {
      while (!isEmpty()) {
        StoredMessage message = chunk.get(at);
        at++;
        if (isAfterHead(message)) {
          return Optional.of(message);
        }
      }
      List<StoredMessage> fetched = source.next(deadline, linger, deleted);
      if (fetched.isEmpty()) {
        return Optional.empty();
      }
      chunk = fetched;
      at = 0;
    }
  }

  /** Tells whether {@link #next} would have to wait for the server. */
  public boolean isEmpty() {
    return at == chunk.size();
  }

  /** Returns the sequence at which the present chunk ends. */
  public long lastFetched() {
    return chunk.get(chunk.size() - 1).sequence();
  }

  public boolean isIdleFor(Duration time) {
    return source.isIdleFor(time);
  }

  @Override
  public void close() {
    source.close();
  }

  private boolean isAfterHead(StoredMessage message) {
    if (head == null || (tolerant && message.sequence() > head.sequence())) {
      return true;
    }
    if (message.sequence() >= head.sequence()) {
      if (message.sequence() != head.sequence() || !message.stored().equals(head.stored())) {
        throw new StreamChangedException();
      }
      head = null;
    }
    return false;
  }
}
