package io.github.binlogd.internal.read;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.binlogd.internal.durable.Durable;
import io.github.binlogd.internal.durable.RandomNames;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.flow.TransientException;
import io.github.binlogd.internal.nats.ConsumerConfig;
import io.github.binlogd.internal.nats.JetStreamApi;
import io.github.binlogd.internal.nats.Puller;
import io.github.binlogd.internal.nats.StoredMessage;
import io.github.binlogd.internal.nats.StreamInfo;
import io.github.binlogd.internal.nats.Wire;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** A reader's consumer on the server. It fetches one chunk while the one before is handled. */
final class ChunkSource implements AutoCloseable {
  /** How long the server keeps a consumer that fetches nothing. */
  static final Duration LIFE = Duration.ofSeconds(30);

  /** Bounds each step. A slow link may take long over a chunk, but not over one message. */
  private static final Duration TIMEOUT = Duration.ofSeconds(2);

  /** Bounds a chunk, unless one message can be larger. */
  private static final long CHUNK_BYTES = 2 << 20;

  private static final long SUBJECT_BYTES = 8 << 10;

  private static final int MIN_CHUNK = 64;
  private static final int MAX_CHUNK = 8192;

  private final JetStreamApi api;
  private final String name;
  private final String streamIdentity;
  private final List<String> filters;
  private final boolean tolerant;

  private Puller puller;
  private int chunkSize;
  private Moment askedAt = Moment.now();

  /** What has come of the request that is under way, or null if there is none. */
  private List<StoredMessage> arriving;

  private Moment heardAt = Moment.now();

  /** The sequence at which the last chunk ended. */
  private long last;

  private long deliveries;

  ChunkSource(Durable durable, List<String> filters, long first, int expected, boolean tolerant) {
    this.api = durable.api();
    this.name = durable.name() + "~" + RandomNames.next();
    this.streamIdentity = durable.streamIdentity();
    this.filters = filters;
    this.tolerant = tolerant;
    this.last = first - 1;
    this.chunkSize = Math.min(Math.max(expected, MIN_CHUNK), MAX_CHUNK);
  }

  boolean canServe(List<String> wanted) {
    return !tolerant && filters.equals(wanted) && !isIdleFor(LIFE.dividedBy(2));
  }

  boolean isIdleFor(Duration time) {
    return askedAt.plus(time).hasPassed();
  }

  int chunkSize() {
    return chunkSize;
  }

  /**
   * Returns the next chunk. It is empty if the stream has no more, or if the deadline comes first.
   *
   * @param linger how long the server waits at the end of the stream
   * @param deleted how many messages are known to be missing from the middle of the stream
   */
  List<StoredMessage> next(Moment deadline, Duration linger, long deleted) {
    if (arriving == null) {
      ask(linger);
    }
    if (!receive(deadline)) {
      return List.of();
    }
    List<StoredMessage> chunk = arriving;
    arriving = null;
    if (chunk.isEmpty()) {
      return chunk;
    }
    long before = last;
    StoredMessage end = chunk.get(chunk.size() - 1);
    last = end.sequence();
    if (last != before + chunk.size()) { // otherwise the sequences leave no room for a hole
      requireNoHoleAfter(before, deleted);
    }
    if (end.pending() > 0) {
      chunkSize = Math.min(2 * chunkSize, MAX_CHUNK);
      ask(linger);
    }
    return chunk;
  }

  /** Does not wait for the server, which removes the consumer after its life in any case. */
  @Override
  public void close() {
    if (puller != null) {
      puller.close();
      api.deleteUnconfirmed(name);
    }
  }

  private void ask(Duration linger) {
    if (puller == null) {
      puller = new Puller(api, name);
      api.within(TIMEOUT).create(config());
    }
    puller.askForMany(
        chunkSize, Math.max(CHUNK_BYTES, api.link().maxPayload() + SUBJECT_BYTES), linger);
    arriving = new ArrayList<>();
    askedAt = Moment.now();
    heardAt = askedAt;
  }

  /** Returns true once the request is over, or false at the deadline. */
  private boolean receive(Moment deadline) {
    while (puller.isOpen()) {
      Moment silence = heardAt.plus(TIMEOUT);
      Optional<StoredMessage> message = puller.next(deadline.min(silence));
      if (message.isPresent()) {
        accept(message.get());
      } else if (puller.isOpen() && silence.hasPassed()) {
        throw new TransientException("NATS does not answer a pull");
      } else if (puller.isOpen()) {
        return false;
      }
    }
    return true;
  }

  private void accept(StoredMessage message) {
    deliveries++;
    if (message.delivery() != deliveries) {
      throw new TransientException("a message was lost on its way from NATS");
    }
    arriving.add(message);
    heardAt = Moment.now();
  }

  /** A consumer passes over removed messages in silence. None was, if all since are still there. */
  private void requireNoHoleAfter(long sequence, long deleted) {
    StreamInfo stream = api.within(TIMEOUT).streamInfo();
    boolean hasHole =
        stream.state().firstSeq() > sequence + 1 || stream.state().numDeleted() > deleted;
    if (!stream.identity().equals(streamIdentity) || (hasHole && !tolerant)) {
      throw new StreamChangedException();
    }
  }

  private ConsumerConfig config() {
    ObjectNode config =
        Wire.object()
            .put("name", name)
            .put("deliver_policy", "by_start_sequence")
            .put("opt_start_seq", last + 1)
            .put("ack_policy", "none")
            .put("inactive_threshold", LIFE.toNanos())
            .put("mem_storage", true)
            .put("num_replicas", 1);
    return new ConsumerConfig(config).withFilters(filters);
  }
}
