package io.github.binlogd.spring;

import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.regex.Pattern;
import org.springframework.boot.actuate.endpoint.SanitizingFunction;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnExpression;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** What the starter adds to Actuator and Micrometer, as far as the application has them. */
final class Monitoring {
  private static final String HEALTH_ENABLED =
      "${management.health.binlogd.enabled:${management.health.defaults.enabled:true}}";

  private Monitoring() {}

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(org.springframework.boot.actuate.health.HealthIndicator.class)
  @ConditionalOnExpression(HEALTH_ENABLED)
  static class Boot3Health {
    @Bean
    org.springframework.boot.actuate.health.HealthIndicator binlogdHealthIndicator(
        BinlogSubscribers subscribers, BinlogdProperties settings) {
      return () -> {
        HealthReport report = HealthReport.of(subscribers, settings);
        return org.springframework.boot.actuate.health.Health.status(report.status())
            .withDetails(report.details())
            .build();
      };
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(HealthIndicator.class)
  @ConditionalOnExpression(HEALTH_ENABLED)
  static class Boot4Health {
    @Bean
    HealthIndicator binlogdHealthIndicator(
        BinlogSubscribers subscribers, BinlogdProperties settings) {
      return () -> {
        HealthReport report = HealthReport.of(subscribers, settings);
        return Health.status(report.status()).withDetails(report.details()).build();
      };
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(MeterBinder.class)
  static class Metrics {
    @Bean
    MeterBinder binlogdMetrics(BinlogSubscribers subscribers) {
      return new SubscriberMetrics(subscribers);
    }
  }

  /** Hides the secrets from the env and configprops endpoints, even when those show values. */
  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(SanitizingFunction.class)
  static class Secrets {
    private static final Pattern KEY =
        Pattern.compile("binlogd[._].*(url|password|token|key)", Pattern.CASE_INSENSITIVE);

    @Bean
    SanitizingFunction binlogdSanitizingFunction() {
      return data -> KEY.matcher(data.getKey()).matches() ? data.withSanitizedValue() : data;
    }
  }
}
