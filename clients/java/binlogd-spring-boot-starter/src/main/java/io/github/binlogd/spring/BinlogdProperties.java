package io.github.binlogd.spring;

import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.time.temporal.ChronoUnit;
import java.util.List;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.boot.convert.DurationUnit;

/**
 * The starter's settings. Those that are null are left to the library.
 *
 * @param enabled Whether to connect and consume. In Spring's test contexts the default is false.
 * @param env The binlogd environment whose stream is read. Required.
 * @param name The durable that keeps the application's place in the stream, shared by its
 *     instances. Defaults to spring.application.name.
 * @param partitions The partitions to read, if binlogd has nats.partitions. Defaults to all.
 * @param since Where a new durable begins, such as 2027-01-02T03:04:05Z. Defaults to the oldest
 *     stored event.
 * @param ackWait How long a dead instance holds up the others. Defaults to 10s.
 * @param concurrency How many calls of TableHandlers may run at once. The changes of one row stay
 *     in order. Defaults to 1.
 * @param maxAttempts How often a change is tried before it goes to the GiveUpHandler bean, or stops
 *     the consumer. By default it is tried for ever.
 * @param zone The time zone of DATETIME and DATE values. Defaults to UTC.
 */
@ConfigurationProperties(BinlogdProperties.PREFIX)
public record BinlogdProperties(
    @DefaultValue("true") boolean enabled,
    String env,
    String name,
    @DefaultValue Nats nats,
    List<Integer> partitions,
    Instant since,
    @DurationUnit(ChronoUnit.SECONDS) Duration ackWait,
    Integer concurrency,
    Integer maxAttempts,
    ZoneId zone) {

  static final String PREFIX = "binlogd";

  /**
   * How to reach NATS.
   *
   * @param url One or more of nats://host:4222 or tls://host:4222, with commas between them.
   *     Without it, the application's own Connection bean is used, or else nats://127.0.0.1:4222.
   * @param domain The JetStream domain that holds the stream, if NATS is a leaf node.
   * @param user The user to log in as.
   * @param password That user's password.
   * @param token The server's token.
   * @param credentialsFile The path of a .creds file, with a user's JWT and seed.
   * @param nkeyFile The path of a file with a user's nkey seed.
   * @param sslBundle The name of the SSL bundle with the certificates to trust and to present.
   */
  public record Nats(
      String url,
      String domain,
      String user,
      String password,
      String token,
      String credentialsFile,
      String nkeyFile,
      String sslBundle) {

    /** Leaves out the secrets. */
    @Override
    public String toString() {
      return "Nats[domain=" + domain + ", user=" + user + "]";
    }
  }
}
