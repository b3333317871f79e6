package io.github.binlogd.spring;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.binlogd.Status;
import io.github.binlogd.spring.Apps.Orders;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.SpringBootConfiguration;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Import;

@SpringBootTest(classes = OfflineInTestsTest.Application.class)
class OfflineInTestsTest {
  @SpringBootConfiguration
  @EnableAutoConfiguration
  @Import(Orders.class)
  static class Application {}

  @Autowired ApplicationContext context;
  @Autowired BinlogSubscribers subscribers;
  @Autowired Orders orders;

  @Test
  void aSpringBootTestNeedsNoSettingsAndDoesNotConnect() {
    subscribers.deliver(Apps.insert(7));
    assertThat(orders.ids).containsExactly(7L);
    assertThat(subscribers.status().get("offline").state()).isEqualTo(Status.State.NEW);
    assertThat(MonitoringTest.health(context)).startsWith("UNKNOWN").contains("binlogd.enabled");
  }
}
