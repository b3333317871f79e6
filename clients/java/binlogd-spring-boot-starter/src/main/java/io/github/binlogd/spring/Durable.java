package io.github.binlogd.spring;

import io.github.binlogd.AttemptListener;
import io.github.binlogd.BinlogConsumer;
import io.github.binlogd.BinlogException;
import io.github.binlogd.Status;
import io.nats.client.Connection;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The subscribers that share a durable, and their consumer, of which each connection gets one. */
final class Durable {
  private static final Logger log = LoggerFactory.getLogger(Durable.class);

  private final String name;
  private final List<String> beans;
  private final List<AttemptListener> listeners = new CopyOnWriteArrayList<>();
  private final BinlogConsumer.Builder builder;
  private volatile BinlogConsumer consumer;
  private volatile boolean needsAPerson;
  private boolean used;

  Durable(String name, List<Subscriber> subscribers, ConsumerBuilders builders) {
    this.name = name;
    beans = subscribers.stream().map(Subscriber::bean).toList();
    try {
      builder = builders.of(name, subscribers);
      builder.onAttempt((change, attempt) -> listeners.forEach(l -> l.onAttempt(change, attempt)));
      consumer = builder.build();
    } catch (IllegalArgumentException e) {
      String hint =
          subscribers.size() > 1
              ? " (a subscriber names its durable with @BinlogSubscriber(value = ..., durable = \"...\"))"
              : "";
      throw new BinlogException(
          "the binlogd.* settings or the @BinlogSubscriber beans %s of the durable '%s' are wrong: %s%s"
              .formatted(beans, name, e.getMessage(), hint),
          e);
    }
  }

  String name() {
    return name;
  }

  BinlogConsumer consumer() {
    return consumer;
  }

  Status status() {
    return consumer.status();
  }

  /** Tells whether the consumer has failed for another cause than a closed connection. */
  boolean needsAPerson() {
    return needsAPerson;
  }

  void observe(AttemptListener listener) {
    listeners.add(listener);
  }

  synchronized void start(Connection nats) {
    // A new consumer would not know of some gaps that have stopped the last one.
    if (needsAPerson) {
      return;
    }
    if (used) {
      consumer.close();
      consumer = builder.build();
    }
    used = true;
    log.info("Starting the durable {} for {}", name, beans);
    var unused = consumer.start(nats).exceptionally(failure -> noteFailure(nats));
  }

  synchronized void stop() {
    if (used) {
      consumer.stop();
    }
  }

  synchronized void close() {
    if (used) {
      consumer.close();
    }
  }

  private Void noteFailure(Connection nats) {
    if (nats.getStatus() != Connection.Status.CLOSED) {
      needsAPerson = true;
    }
    return null;
  }
}
