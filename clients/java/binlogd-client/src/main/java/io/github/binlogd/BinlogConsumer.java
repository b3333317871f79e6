package io.github.binlogd;

import com.fasterxml.jackson.databind.Module;
import io.github.binlogd.internal.dispatch.RetryPolicy;
import io.github.binlogd.internal.durable.DurableSettings;
import io.github.binlogd.internal.engine.Engine;
import io.github.binlogd.internal.engine.Settings;
import io.github.binlogd.internal.engine.TestDelivery;
import io.github.binlogd.internal.route.Routes;
import io.github.binlogd.internal.row.RowMapper;
import io.nats.client.Connection;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * Calls handlers for the changes in a binlogd stream, in order. It remembers its place in a durable
 * NATS consumer, which the instances of a service share and take turns at.
 *
 * <pre>{@code
 * BinlogConsumer consumer =
 *     BinlogConsumer.builder("prod", "billing")
 *         .subscribe(Subscription.of(new Orders(), "shop.orders"))
 *         .build();
 * consumer.start(nats).join();
 * }</pre>
 *
 * <p>A change goes to the subscription that matches its table and has a method for it. A call that
 * throws anything is tried again, after pauses that grow to 10 s. A call is interrupted when its
 * change may have passed to another instance, and then does not count as done.
 */
public final class BinlogConsumer implements AutoCloseable {
  private final TestDelivery delivery;
  private final Engine engine;

  private BinlogConsumer(Settings settings, boolean allowsOverlaps) {
    delivery = new TestDelivery(settings);
    Routes routes = delivery.routes();
    routes.checkOverlaps(allowsOverlaps);
    if (!settings.durable().partitions().isEmpty()
        && (routes.takesTransactions() || !routes.copies().isEmpty())) {
      throw new IllegalArgumentException(
          "a CopyHandler or a TransactionHandler needs all partitions; leave out partitions");
    }
    engine = new Engine(settings, routes);
  }

  /**
   * Begins to describe a consumer.
   *
   * @param env binlogd's setting of that name
   * @param name names the durable. The instances of a service share it, and no other may use it.
   */
  public static Builder builder(String env, String name) {
    return new Builder(env, name);
  }

  /**
   * Starts the consumer on a thread of its own, which keeps the JVM alive. That thread waits for
   * NATS, and for a stream that does not exist yet.
   *
   * @param nats stays the caller's to close, after this consumer. It needs {@code
   *     maxReconnects(-1)} to last through an outage.
   * @return completes when the consumer has stopped. It fails with a {@link BinlogException} if a
   *     person must act, such as a {@link GapException}.
   * @throws IllegalStateException if the consumer was started or closed before
   */
  public CompletableFuture<Void> start(Connection nats) {
    return engine.start(Objects.requireNonNull(nats, "nats"));
  }

  /** Begins to stop the consumer, and returns. Several can so wind down together before a close. */
  public void stop() {
    engine.stop();
  }

  /**
   * Stops the consumer, and waits for its threads unless it is called by one of them. A running
   * handler has up to the ack wait to finish, and is then interrupted. One that goes on regardless
   * is left behind 5 s later.
   */
  @Override
  public void close() {
    engine.close();
  }

  public Status status() {
    return engine.status();
  }

  /**
   * Passes changes to the handlers on this thread and without any server, for testing those. The
   * changes are numbered from 1 on, through all calls. Each call of a handler is tried once.
   *
   * <p>This throws the first failure, a checked one as the cause of a {@link BinlogException}.
   */
  public void deliver(List<Change> changes) {
    delivery.deliver(changes);
  }

  /** As {@link #deliver(List)}, for a notice. */
  public void deliver(Notice notice) {
    delivery.deliver(notice);
  }

  /** Describes a consumer. Only a subscription is required. */
  public static final class Builder {
    private static final Pattern NAME = Pattern.compile("[A-Za-z0-9_-]+");
    private static final Pattern DOMAIN = Pattern.compile("[^.*>\\s\\p{Cntrl}]+");

    /** What binlogd takes for the consumer of a backfill. */
    private static final int MAX_NAME_LENGTH = 128;

    /** Bounds the threads, and the events that they hold. */
    private static final int MAX_CONCURRENCY = 4096;

    private final String env;
    private final String name;
    private final List<Subscription> subscriptions = new ArrayList<>();
    private final List<AttemptListener> listeners = new ArrayList<>();
    private final List<Module> modules = new ArrayList<>();
    private Optional<String> domain = Optional.empty();
    private List<Integer> partitions = List.of();
    private Optional<Instant> since = Optional.empty();
    private Duration ackWait = Duration.ofSeconds(10);
    private int concurrency = 1;
    private OptionalInt maxAttempts = OptionalInt.empty();
    private Optional<GiveUpHandler> onGiveUp = Optional.empty();
    private Optional<GapHandler> onGap = Optional.empty();
    private ZoneId zone = ZoneOffset.UTC;
    private boolean allowsOverlaps;

    private Builder(String env, String name) {
      this.env = env;
      this.name = name;
    }

    /** Adds a subscription, after the earlier ones. */
    public Builder subscribe(Subscription subscription) {
      subscriptions.add(Objects.requireNonNull(subscription, "subscription"));
      return this;
    }

    /**
     * Lets subscriptions want the same events, as a catch-all after a specific one does. Each event
     * then goes to the first that matches its table and has a method for it.
     */
    public Builder allowOverlaps() {
      allowsOverlaps = true;
      return this;
    }

    /** Names the JetStream domain that holds the stream, for a consumer on a leaf node. */
    public Builder domain(String domain) {
      this.domain =
          Optional.of(Objects.requireNonNull(domain, "domain")).filter(text -> !text.isEmpty());
      return this;
    }

    /**
     * Limits the consumer to these of binlogd's {@code nats.partitions}. Each set needs its own
     * name.
     */
    public Builder partitions(int... partitions) {
      this.partitions = IntStream.of(partitions).sorted().distinct().boxed().toList();
      return this;
    }

    /**
     * Says where the durable begins, if it has to be created. By default that is the oldest stored
     * event, or the next one if the consumer has only copies.
     */
    public Builder since(Instant since) {
      this.since = Optional.of(Objects.requireNonNull(since, "since"));
      return this;
    }

    /**
     * Says how long a dead instance holds up the others: 10 s by default, and at least 1 s. A
     * handler may run for longer. An existing durable keeps its own.
     */
    public Builder ackWait(Duration ackWait) {
      this.ackWait = Objects.requireNonNull(ackWait, "ackWait");
      return this;
    }

    /**
     * Lets so many calls of a {@link TableHandler} run at once, or of a {@link CopyHandler}'s
     * upsert or delete. The changes of one row stay in order. An update of a key, a truncate, DDL,
     * a notice and a large row run alone, and so does each batch and transaction. The default is 1.
     */
    public Builder concurrency(int concurrency) {
      this.concurrency = concurrency;
      return this;
    }

    /** Says how often an instance tries a change before it gives up. By default it never does. */
    public Builder maxAttempts(int maxAttempts) {
      this.maxAttempts = OptionalInt.of(maxAttempts);
      return this;
    }

    /**
     * Takes each change that has used up {@link #maxAttempts}. A notice or a backfill is no change,
     * and stops the consumer then.
     */
    public Builder onGiveUp(GiveUpHandler handler) {
      onGiveUp = Optional.of(Objects.requireNonNull(handler, "handler"));
      return this;
    }

    /**
     * Takes each gap. A copy mends itself, so a consumer with nothing else needs no such handler.
     */
    public Builder onGap(GapHandler handler) {
      onGap = Optional.of(Objects.requireNonNull(handler, "handler"));
      return this;
    }

    /** Adds a listener. */
    public Builder onAttempt(AttemptListener listener) {
      listeners.add(Objects.requireNonNull(listener, "listener"));
      return this;
    }

    /** Gives the zone of a DATETIME or DATE that is read as an instant. The default is UTC. */
    public Builder zone(ZoneId zone) {
      this.zone = Objects.requireNonNull(zone, "zone");
      return this;
    }

    /** Adds a Jackson module, for reading columns into the program's own types. */
    public Builder jacksonModule(Module module) {
      modules.add(Objects.requireNonNull(module, "module"));
      return this;
    }

    /**
     * Makes the consumer, which does nothing until it is started.
     *
     * @throws IllegalArgumentException for a wrong setting, pattern, row type or handler
     */
    public BinlogConsumer build() {
      checkNames();
      checkLimits();
      return new BinlogConsumer(
          new Settings(
              new DurableSettings(env, name, partitions, since, ackWait),
              domain,
              List.copyOf(subscriptions),
              new RowMapper(zone, List.copyOf(modules)),
              concurrency,
              new RetryPolicy(maxAttempts, onGiveUp),
              onGap,
              List.copyOf(listeners)),
          allowsOverlaps);
    }

    private void checkNames() {
      require(
          env != null && NAME.matcher(env).matches(),
          "env is \"" + env + "\"; it takes ASCII letters, digits, - and _");
      require(
          name != null && NAME.matcher(name).matches() && name.length() <= MAX_NAME_LENGTH,
          "name is \""
              + name
              + "\"; it takes up to "
              + MAX_NAME_LENGTH
              + " ASCII letters, digits, - and _");
      domain.ifPresent(
          text ->
              require(
                  DOMAIN.matcher(text).matches(),
                  "domain is \"" + text + "\"; it takes no dot, wildcard or space"));
    }

    private void checkLimits() {
      require(
          ackWait.compareTo(Duration.ofSeconds(1)) >= 0
              && ackWait.compareTo(Duration.ofDays(1)) <= 0,
          "ackWait is " + ackWait + "; it must be from 1 s to a day");
      require(
          concurrency >= 1 && concurrency <= MAX_CONCURRENCY,
          "concurrency is " + concurrency + "; it must be from 1 to " + MAX_CONCURRENCY);
      require(
          maxAttempts.orElse(1) >= 1,
          "maxAttempts must be at least 1; leave it out to try for ever");
      require(
          onGiveUp.isEmpty() || maxAttempts.isPresent(),
          "a GiveUpHandler would never be called; set maxAttempts too");
      require(
          partitions.isEmpty() || partitions.get(0) >= 0,
          "partitions are " + partitions + "; they are numbered from 0");
      since.ifPresent(
          time ->
              require(
                  !time.isBefore(Instant.EPOCH)
                      && time.isBefore(Instant.EPOCH.plusNanos(Long.MAX_VALUE)),
                  "since is " + time + "; NATS takes times from 1970 to 2262"));
    }

    private static void require(boolean holds, String complaint) {
      if (!holds) {
        throw new IllegalArgumentException(complaint);
      }
    }
  }
}
