package io.github.binlogd.internal.durable;

import io.github.binlogd.Change;
import io.github.binlogd.internal.flow.Signal;
import io.github.binlogd.internal.flow.StatusBoard;
import io.github.binlogd.internal.flow.TransientException;
import io.github.binlogd.internal.nats.ApiException;
import io.github.binlogd.internal.nats.ConsumerConfig;
import io.github.binlogd.internal.nats.ConsumerInfo;
import io.github.binlogd.internal.nats.JetStreamApi;
import io.github.binlogd.internal.nats.StoredMessage;
import io.github.binlogd.internal.nats.StreamInfo;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An instance's view of the consumer that all instances share. One thread uses it, but a turn's
 * watcher may load and amend it too.
 */
public final class Durable {
  private static final Logger LOG = LoggerFactory.getLogger(Durable.class);

  /**
   * Holds the identity that the stream had when the durable was new. It is stored because NATS 2.10
   * can change a stream's time of creation at a restart.
   */
  private static final String STREAM_KEY = "binlogd.stream";

  private final JetStreamApi api;
  private final DurableSettings settings;
  private final DurableRules rules;
  private final DurableLock lock;
  private final Claims own;
  private final boolean beginsAtEnd;
  private final StatusBoard board;

  private volatile Attachment attachment;

  /** The last reset, until it is known not to have undone a rewind. */
  private Optional<SentReset> unchecked = Optional.empty();

  /** A reset to next, by a turn that knew of a rewind. */
  private record SentReset(long next, String rewind) {}

  /**
   * The durable as it was found.
   *
   * @param stream what {@link Change#stream} returns
   * @param identity the stream's present identity
   */
  private record Attachment(
      ConsumerInfo info, String stream, String identity, Optional<Instant> startTime) {}

  /** A durable that is safe to use, at one moment. */
  public record State(ConsumerInfo info, Claims claims) {}

  /** Makes new settings of those that a durable has under the lock. */
  public interface Amendment {
    ConsumerConfig apply(State stored, ConsumerConfig config);
  }

  /**
   * Makes a view that has yet to {@link #attach}.
   *
   * @param beginsAtEnd that a new durable needs no past events
   */
  public Durable(
      JetStreamApi api,
      DurableSettings settings,
      Claims own,
      boolean beginsAtEnd,
      Signal stop,
      StatusBoard board) {
    this.api = api;
    this.settings = settings;
    this.rules = new DurableRules(settings);
    this.lock = new DurableLock(api, settings.name(), stop);
    this.own = own;
    this.beginsAtEnd = beginsAtEnd;
    this.board = board;
  }

  /** Finds or creates the durable, and sees to it that it lists this instance's claims. */
  public void attach() {
    StreamInfo stream = api.streamInfo();
    State state = checked(findOrCreate(stream));
    if (needsAmending(state)) {
      lock.await(() -> dropClaims(claim -> false));
      state = load();
    }
    ConsumerConfig config = state.info().config();
    String id = streamOf(config);
    if (id.isEmpty()) {
      throw madeAnew();
    }
    if (!isAttached() || !id.equals(stream())) {
      warnOfUnpartitioned();
    }
    attachment = new Attachment(state.info(), id, stream.identity(), config.startTime());
    checkReset(config);
  }

  void moveTo(long next, String rewind) {
    unchecked = Optional.of(new SentReset(next, rewind));
    checkReset(api.reset(name(), next).config());
  }

  /** Makes a rewind again that the last reset may have undone by coming late. */
  private void checkReset(ConsumerConfig afterwards) {
    Rewind latest = Rewind.of(afterwards);
    if (latest.to() != 0
        && unchecked
            .filter(sent -> !latest.id().equals(sent.rewind()) && latest.to() < sent.next())
            .isPresent()) {
      api.reset(name(), latest.to());
    }
    unchecked = Optional.empty();
  }

  public boolean isAttached() {
    return attachment != null;
  }

  public JetStreamApi api() {
    return api;
  }

  public DurableSettings settings() {
    return settings;
  }

  public String name() {
    return settings.name();
  }

  /** Returns the durable's settings as they were at the last {@link #attach}. */
  public ConsumerConfig config() {
    return attachment.info().config();
  }

  /** Any thread may call this. */
  public Duration ackWait() {
    return isAttached() ? config().ackWait() : settings.ackWait();
  }

  /** Tells the attached durable from another of the same name. */
  public Instant created() {
    return attachment.info().created();
  }

  /** Returns the name by which the program knows the stream. */
  public String stream() {
    return attachment.stream();
  }

  public String streamIdentity() {
    return attachment.identity();
  }

  /**
   * Tells whether a message is from before a start time that lay in the future. NATS delivers such
   * a message, but refuses to reset a durable to it.
   */
  public boolean isTooEarly(StoredMessage message) {
    return attachment.startTime().filter(message.stored()::isBefore).isPresent();
  }

  public static String streamOf(ConsumerConfig config) {
    return config.metadata(STREAM_KEY);
  }

  public static TransientException madeAnew() {
    return new TransientException("the durable was made anew");
  }

  /**
   * Returns the stream as it is now, and fails unless it is the attached one. It may have been
   * replaced, and another instance may have made a durable of the same name in the new one.
   */
  public StreamInfo currentStream() {
    return sameStream(api.streamInfo(), streamIdentity());
  }

  public State load() {
    return checked(api.consumerInfo(name()));
  }

  /**
   * Adds this instance's claims to the durable, and removes those of the others that are to go.
   *
   * @throws LockedException if another instance is changing it
   */
  public void dropClaims(Predicate<Claim> toGo) {
    amend(
        (stored, config) -> {
          ConsumerConfig amended =
              rules.withClaims(config, stored.claims().only(toGo.negate()).plus(own));
          // A copy has missed messages if an earlier release has set the filters.
          boolean missed = !hasFiltersOfItsClaims(stored) || regainsCopy(stored);
          return missed ? Ledger.distrust(amended) : amended;
        });
  }

  /** Has every table of the durable's copies read again, if it has any. */
  public void distrustCopies() {
    if (Ledger.isIn(load().info().config())) {
      awaitLock(() -> amend((stored, config) -> Ledger.distrust(config)));
    }
  }

  /**
   * Changes the durable's settings. It first gives them the stream's identity and a bookmark, if
   * they have none yet.
   *
   * @throws LockedException if another instance is changing it
   */
  public void amend(Amendment amendment) {
    StreamInfo stream = api.streamInfo();
    lock.run(
        stream,
        locked -> {
          State stored = checked(locked.consumerInfo(name()));
          // The durable surely belongs to a stream only if that was there both before and after.
          sameStream(locked.streamInfo(), stream.identity());
          locked.update(amendment.apply(stored, completed(stored.info(), stream)));
        });
  }

  /** Repeats what {@link #amend}s the durable while another instance holds the lock. */
  public void awaitLock(Runnable work) {
    lock.await(work);
  }

  private ConsumerConfig completed(ConsumerInfo info, StreamInfo stream) {
    ConsumerConfig config = info.config();
    if (streamOf(config).isEmpty()) {
      config = config.withMetadata(STREAM_KEY, stream.identity());
    }
    if (Bookmark.of(config).isPresent()) {
      return config;
    }
    Bookmark first = Bookmark.first(info, stream);
    if (info.delivered().consumerSeq() > 0 && info.delivered().streamSeq() < first.began()) {
      LOG.warn(
          "{}: the messages {} to {} have left the stream since this durable's last event, and it has no bookmark yet to tell whether any was for it",
          name(),
          info.delivered().streamSeq() + 1,
          first.began());
    }
    return first.storeIn(config);
  }

  private ConsumerInfo findOrCreate(StreamInfo stream) {
    try {
      return api.consumerInfo(name());
    } catch (ApiException e) {
      if (e.code() != ApiException.CONSUMER_NOT_FOUND) {
        throw e;
      }
    }
    OptionalLong start =
        beginsAtEnd ? OptionalLong.of(stream.state().lastSeq() + 1) : OptionalLong.empty();
    try {
      return api.create(rules.newDurable(own, start));
    } catch (ApiException e) {
      if (e.code() != ApiException.CONSUMER_EXISTS) {
        throw e;
      }
      return api.consumerInfo(name()); // another instance was quicker
    }
  }

  private State checked(ConsumerInfo info) {
    var state = new State(info, rules.check(info.config()));
    board.pending(info.numPending() + info.numAckPending());
    return state;
  }

  private boolean needsAmending(State state) {
    ConsumerConfig config = state.info().config();
    return Bookmark.of(config).isEmpty()
        || streamOf(config).isEmpty()
        || !state.claims().all().containsAll(own.all())
        || !hasFiltersOfItsClaims(state);
  }

  private boolean hasFiltersOfItsClaims(State state) {
    return state.info().config().filters().equals(state.claims().filters(settings));
  }

  /** Tells whether one of this instance's copies has been listed, but has lost a claim since. */
  private boolean regainsCopy(State state) {
    Ledger ledger = Ledger.of(state.info().config());
    return own.all().stream()
        .anyMatch(
            claim -> ledger.isListed(claim.pattern()) && !state.claims().all().contains(claim));
  }

  private void warnOfUnpartitioned() {
    try {
      if (!settings.partitions().isEmpty()
          && api.hasMessagesOn("binlog." + settings.env() + ".*.*.*")) {
        LOG.warn(
            "{}: the stream has events without a partition, which a consumer of partitions leaves out; check binlogd's nats.partitions",
            name());
      }
    } catch (TransientException e) {
      LOG.debug("{}: cannot look for events without a partition: {}", name(), e.getMessage());
    }
  }

  private static StreamInfo sameStream(StreamInfo stream, String identity) {
    if (!stream.identity().equals(identity)) {
      throw new TransientException("the stream was made anew");
    }
    return stream;
  }
}
