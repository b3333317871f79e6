package io.github.binlogd.spring;

import static org.springframework.util.StringUtils.hasLength;

import io.github.binlogd.BinlogException;
import io.github.binlogd.GapHandler;
import io.nats.client.Connection;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;

/** Runs a consumer for each durable that the {@link BinlogSubscriber} beans name. */
@AutoConfiguration
@EnableConfigurationProperties(BinlogdProperties.class)
@Import({
  Monitoring.Boot3Health.class,
  Monitoring.Boot4Health.class,
  Monitoring.Metrics.class,
  Monitoring.Secrets.class
})
public class BinlogdAutoConfiguration {
  @Bean
  BinlogSubscribers binlogSubscribers(ApplicationContext context, BinlogdProperties settings) {
    UnknownSettings.refuse(context.getEnvironment());
    List<Subscriber> found =
        new SubscriberBeans(context, () -> defaultDurable(context, settings)).find();
    Map<String, List<Subscriber>> byDurable =
        found.stream()
            .collect(Collectors.groupingBy(Subscriber::durable, TreeMap::new, Collectors.toList()));
    if (byDurable.size() > 1
        && context.getBeanProvider(GapHandler.class).getIfAvailable() != null) {
      throw new BinlogException(
          "a GapHandler bean would accept the losses of all the durables %s; give each that can make up for a loss its own, with onGap in a BinlogConsumerCustomizer"
              .formatted(byDurable.keySet()));
    }
    var builders = new ConsumerBuilders(settings, context);
    List<Durable> durables = new ArrayList<>();
    byDurable.forEach(
        (name, subscribers) -> durables.add(new Durable(name, subscribers, builders)));
    return new BinlogSubscribers(durables, link(context, settings));
  }

  @Bean
  SubscriberLifecycle binlogSubscriberLifecycle(
      ApplicationContext context, BinlogSubscribers subscribers, BinlogdProperties settings) {
    return new SubscriberLifecycle(context, subscribers, settings.enabled());
  }

  private static String defaultDurable(ApplicationContext context, BinlogdProperties settings) {
    String name =
        hasLength(settings.name())
            ? settings.name()
            : context.getEnvironment().getProperty("spring.application.name");
    if (hasLength(name)) {
      return name;
    }
    if (settings.enabled()) {
      throw new BinlogException(
          "set spring.application.name or binlogd.name, which names the durable that keeps this"
              + " application's place in the stream");
    }
    return "offline";
  }

  private static Link link(ApplicationContext context, BinlogdProperties settings) {
    if (!settings.enabled()) {
      return new Link.None();
    }
    BinlogdProperties.Nats nats = settings.nats();
    Connection borrowed =
        hasLength(nats.url()) ? null : context.getBeanProvider(Connection.class).getIfAvailable();
    if (borrowed == null) {
      return new OwnLink(NatsOptions.of(nats, context.getBeanProvider(SslBundles.class)));
    }
    if (NatsOptions.hasLoginOrTls(nats)) {
      throw new BinlogException(
          "the login and TLS in binlogd.nats do not apply to the application's Connection bean;"
              + " remove them, or set binlogd.nats.url for a separate connection");
    }
    return new Link.Borrowed(borrowed);
  }
}
