package io.github.binlogd.spring;

import static org.springframework.util.StringUtils.hasLength;

import io.github.binlogd.AttemptListener;
import io.github.binlogd.BinlogConsumer;
import io.github.binlogd.BinlogException;
import io.github.binlogd.GapHandler;
import io.github.binlogd.GiveUpHandler;
import java.util.List;
import java.util.Optional;
import org.springframework.beans.factory.BeanFactory;

/** Describes consumers by the settings and by the application's beans. */
record ConsumerBuilders(BinlogdProperties settings, BeanFactory beans) {

  BinlogConsumer.Builder of(String durable, List<Subscriber> subscribers) {
    BinlogConsumer.Builder builder = BinlogConsumer.builder(env(), durable);
    subscribers.forEach(subscriber -> builder.subscribe(subscriber.subscription()));
    if (hasLength(settings.nats().domain())) {
      builder.domain(settings.nats().domain());
    }
    if (settings.partitions() != null && !settings.partitions().isEmpty()) {
      builder.partitions(settings.partitions().stream().mapToInt(Integer::intValue).toArray());
    }
    Optional.ofNullable(settings.since()).ifPresent(builder::since);
    Optional.ofNullable(settings.ackWait()).ifPresent(builder::ackWait);
    Optional.ofNullable(settings.concurrency()).ifPresent(builder::concurrency);
    Optional.ofNullable(settings.maxAttempts()).ifPresent(builder::maxAttempts);
    Optional.ofNullable(settings.zone()).ifPresent(builder::zone);
    beans.getBeanProvider(GapHandler.class).ifAvailable(builder::onGap);
    beans.getBeanProvider(GiveUpHandler.class).ifAvailable(builder::onGiveUp);
    beans.getBeanProvider(AttemptListener.class).orderedStream().forEach(builder::onAttempt);
    beans
        .getBeanProvider(BinlogConsumerCustomizer.class)
        .orderedStream()
        .forEach(customizer -> customizer.customize(durable, builder));
    return builder;
  }

  private String env() {
    if (hasLength(settings.env())) {
      return settings.env();
    }
    if (settings.enabled()) {
      throw new BinlogException(
          "set binlogd.env to the environment whose stream is read; that of `binlogd dev` is dev");
    }
    return "offline";
  }
}
