package io.github.binlogd.spring;

import io.github.binlogd.Attempt;
import io.github.binlogd.AttemptListener;
import io.github.binlogd.Change;
import io.github.binlogd.Op;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.TimeGauge;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.time.Duration;
import java.util.EnumMap;
import java.util.Locale;
import java.util.Map;
import java.util.OptionalLong;
import java.util.concurrent.TimeUnit;

/** The meters of each durable. Tables are no tag, since a pattern can match any number of them. */
final class SubscriberMetrics implements MeterBinder {
  private final BinlogSubscribers subscribers;

  SubscriberMetrics(BinlogSubscribers subscribers) {
    this.subscribers = subscribers;
  }

  @Override
  public void bindTo(MeterRegistry registry) {
    for (Durable durable : subscribers.durables()) {
      Tags tags = Tags.of("durable", durable.name());
      var attempts = new Attempts(registry, tags);
      durable.observe(attempts);
      TimeGauge.builder("binlogd.subscriber.lag", attempts, TimeUnit.MILLISECONDS, Attempts::lag)
          .description("From the commit at the source to the end of the latest attempt")
          .tags(tags)
          .register(registry);
      Gauge.builder("binlogd.subscriber.pending", durable, SubscriberMetrics::pending)
          .description("Messages that wait for the durable")
          .tags(tags)
          .register(registry);
      Gauge.builder("binlogd.subscriber.up", durable, this::up)
          .description("1 while the consumer handles changes or is ready to, and otherwise 0")
          .tags(tags)
          .register(registry);
    }
  }

  private static double pending(Durable durable) {
    OptionalLong pending = durable.status().pending();
    return pending.isPresent() ? (double) pending.getAsLong() : Double.NaN;
  }

  private double up(Durable durable) {
    return HealthReport.isUp(subscribers.status(durable)) ? 1 : 0;
  }

  /** Holds its timers, so that an attempt costs no look-up in the registry. */
  private static final class Attempts implements AttemptListener {
    private final Map<Op, Timer> successes = new EnumMap<>(Op.class);
    private final Map<Op, Timer> failures = new EnumMap<>(Op.class);
    private volatile Duration lag;

    Attempts(MeterRegistry registry, Tags tags) {
      for (Op op : Op.values()) {
        Tags ofOp = tags.and("op", op.name().toLowerCase(Locale.ROOT));
        successes.put(op, timer(registry, ofOp.and("outcome", "success")));
        failures.put(op, timer(registry, ofOp.and("outcome", "failure")));
      }
    }

    @Override
    public void onAttempt(Change change, Attempt attempt) {
      Map<Op, Timer> timers = attempt.failure().isEmpty() ? successes : failures;
      timers.get(change.op()).record(attempt.duration());
      lag = attempt.lag();
    }

    double lag() {
      return lag == null ? Double.NaN : (double) lag.toMillis();
    }

    private static Timer timer(MeterRegistry registry, Tags tags) {
      return Timer.builder("binlogd.subscriber.attempts")
          .description("Attempts at changes")
          .tags(tags)
          .register(registry);
    }
  }
}
