package io.github.binlogd.spring;

import static io.github.binlogd.spring.Apps.APP;
import static io.github.binlogd.spring.Apps.BARE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.binlogd.Change;
import io.github.binlogd.TableHandler;
import io.github.binlogd.spring.Apps.Orders;
import io.github.binlogd.test.History;
import io.nats.client.NKey;
import io.nats.client.Options;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.ssl.SslAutoConfiguration;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.core.env.SystemEnvironmentPropertySource;
import org.springframework.core.io.ClassPathResource;

class SettingsTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          binlogd.nats.pasword=hunter2 | correct or remove binlogd.nats.pasword
          binlogd.enabled=flase | binlogd.enabled
          binlogd.env= | set binlogd.env
          binlogd.env=a.b | a.b
          spring.application.name= | set spring.application.name or binlogd.name
          binlogd.name=my app | my app
          binlogd.ack-wait=10ms | binlogd.* settings
          binlogd.concurrency=-1 | binlogd.* settings
          binlogd.max-attempts=-1 | binlogd.* settings
          binlogd.partitions=-1 | binlogd.* settings
          binlogd.since=yesterday | binlogd.since
          binlogd.zone=Mars | binlogd.zone
          binlogd.nats.url=http://me:hunter2@127.0.0.1 | binlogd.nats.url must be
          binlogd.nats.url=nats://me:1/hunter2@127.0.0.1 | binlogd.nats.url must be
          binlogd.nats.password=hunter2 | set both
          binlogd.nats.url=nats://hunter2@127.0.0.1;binlogd.nats.token=hunter2 | several ways
          binlogd.nats.credentials-file=hunter2 | credentials-file is not the path
          binlogd.nats.nkey-file=pom.xml | holds no nkey seed
          binlogd.nats.ssl-bundle=nowhere | nowhere
          """)
  void aWrongSettingFailsTheStartAndShowsNoSecret(String settings, String phrase) {
    APP.withConfiguration(AutoConfigurations.of(SslAutoConfiguration.class))
        .withUserConfiguration(Orders.class)
        .withPropertyValues(settings.split(";", -1))
        .run(
            context -> {
              assertThat(context).getFailure().hasStackTraceContaining(phrase);
              for (Throwable e = context.getStartupFailure(); e != null; e = e.getCause()) {
                assertThat(e.toString()).doesNotContain("hunter2");
              }
            });
  }

  @Test
  void aMisspeltSystemPropertyFailsTheStart() {
    APP.withSystemProperties("binlogd.ackwiat=5s")
        .run(context -> assertThat(context).getFailure().hasMessageContaining("binlogd.ackwiat"));
  }

  @Test
  void variablesOfTheDaemonArePassedOver() {
    var variables =
        new SystemEnvironmentPropertySource(
            "test-systemEnvironment",
            Map.of(
                "BINLOGD_ENV", "prod",
                "BINLOGD_NAME", "search",
                "BINLOGD_SOURCE_HOST", "db",
                "BINLOGD_NATS_PARTITIONS", "none"));
    BARE.withUserConfiguration(Orders.class)
        .withInitializer(
            context -> context.getEnvironment().getPropertySources().addLast(variables))
        .run(
            context ->
                assertThat(context.getBean(BinlogSubscribers.class).status())
                    .containsOnlyKeys("search"));
  }

  record Visit(Instant at) {}

  @BinlogSubscriber("shop.visits")
  static class Visits implements TableHandler<Visit> {
    Instant at;

    @Override
    public void onInsert(Change change, Visit visit) {
      at = visit.at();
    }
  }

  @Test
  void theZoneReachesTheRows() {
    var history = new History().insert("shop.visits", "{\"at\": \"2027-01-02T08:00:00\"}").commit();
    APP.withUserConfiguration(Visits.class)
        .withPropertyValues("binlogd.zone=Asia/Shanghai")
        .run(
            context -> {
              context.getBean(BinlogSubscribers.class).deliver(history.changes());
              assertThat(context.getBean(Visits.class).at).isEqualTo("2027-01-02T00:00:00Z");
            });
  }

  @Test
  void anNkeyFileSignsWithItsSeed(@TempDir Path dir) throws Exception {
    NKey key = NKey.createUser(null);
    Path file = Files.writeString(dir.resolve("user.nk"), new String(key.getSeed()) + "\n");
    APP.withPropertyValues("binlogd.nats.nkey-file=" + file)
        .run(
            context -> {
              Options options =
                  NatsOptions.of(
                      context.getBean(BinlogdProperties.class).nats(),
                      context.getBeanProvider(SslBundles.class));
              assertThat(options.getAuthHandler().getID()).isEqualTo(key.getPublicKey());
              assertThat(options.getAuthHandler().getJWT()).isNull();
            });
  }

  @Test
  void idesGetADescriptionOfTheSettings() throws IOException {
    String metadata =
        new ClassPathResource("META-INF/spring-configuration-metadata.json")
            .getContentAsString(UTF_8);
    assertThat(metadata)
        .contains("binlogd.ack-wait", "How long a dead instance", "binlogd.nats.ssl-bundle");
  }
}
