package io.github.binlogd.spring;

import static io.github.binlogd.spring.Apps.APP;
import static io.github.binlogd.spring.Apps.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.github.binlogd.spring.Apps.Orders;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledIfSystemProperty;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.actuate.endpoint.SanitizableData;
import org.springframework.boot.actuate.endpoint.Sanitizer;
import org.springframework.boot.actuate.endpoint.SanitizingFunction;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ApplicationContext;
import org.springframework.test.util.ReflectionTestUtils;

class MonitoringTest {
  /** Goes by reflection, since the indicator's type depends on the version of Boot. */
  static String health(ApplicationContext context) {
    Object health =
        ReflectionTestUtils.invokeMethod(context.getBean("binlogdHealthIndicator"), "health");
    return String.valueOf(health);
  }

  @Test
  @ExtendWith(OutputCaptureExtension.class)
  void anApplicationStartsWithoutNatsAndSaysSo(CapturedOutput output) throws IOException {
    // This server takes connections and never answers, until it is closed.
    var silent = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
    String address = "127.0.0.1:" + silent.getLocalPort();
    try (silent;
        var context =
            new SpringApplication(BinlogdAutoConfiguration.class, Orders.class)
                .run(
                    "--spring.main.lazy-initialization=true",
                    "--spring.application.name=billing",
                    "--binlogd.env=dev",
                    "--binlogd.nats.url=nats://me:hunter2@" + address)) {
      assertThat(health(context)).startsWith("DOWN").contains("WAITING", address);
      silent.close();
      await()
          .atMost(Duration.ofSeconds(90))
          .untilAsserted(() -> assertThat(health(context)).contains("Connection refused"));
      assertThat(health(context)).doesNotContain("hunter2");
      assertThat(context.getBean(BinlogdProperties.class).toString()).doesNotContain("hunter2");
    }
    assertThat(output).contains("Connection refused").doesNotContain("hunter2");
    assertThat(Thread.getAllStackTraces().keySet())
        .noneMatch(thread -> thread.getName().startsWith("binlogd"));
  }

  @Test
  void healthCanBeSwitchedOff() {
    APP.withPropertyValues("management.health.binlogd.enabled=false")
        .run(context -> assertThat(context).doesNotHaveBean("binlogdHealthIndicator"));
  }

  @Test
  void attemptsAreCounted() {
    APP.withUserConfiguration(Orders.class)
        .run(
            context -> {
              var registry = new SimpleMeterRegistry();
              context.getBean(MeterBinder.class).bindTo(registry);
              context.getBean(BinlogSubscribers.class).deliver(insert(7));
              var attempts = registry.get("binlogd.subscriber.attempts");
              attempts.tags("durable", "billing", "op", "insert", "outcome", "success");
              assertThat(attempts.timer().count()).isEqualTo(1);
              assertThat(registry.get("binlogd.subscriber.lag").timeGauge().value()).isNotNaN();
              assertThat(registry.get("binlogd.subscriber.up").gauge().value()).isZero();
            });
  }

  @Test
  @DisabledIfSystemProperty(named = "boot", matches = "4", disabledReason = "has no actuator jar")
  void actuatorShowsNoSecret() {
    APP.run(
        context -> {
          var function = context.getBean(SanitizingFunction.class);
          var sanitizer = new Sanitizer(List.of(function));
          for (String key :
              List.of(
                  "binlogd.nats.password",
                  "BINLOGD_NATS_URL",
                  "binlogd.nats.token",
                  "binlogd.env")) {
            var data = new SanitizableData(null, key, "text");
            assertThat(sanitizer.sanitize(data, true))
                .isEqualTo(key.endsWith("env") ? "text" : "******");
          }
        });
  }
}
