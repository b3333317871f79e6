package io.github.binlogd.internal.durable;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.binlogd.BinlogException;
import io.github.binlogd.internal.nats.ConsumerConfig;
import io.github.binlogd.internal.nats.Wire;
import java.time.Duration;
import java.util.Optional;
import java.util.OptionalLong;

/** What a durable must be like, so that it keeps the order and drops nothing. */
final class DurableRules {
  static final String CLAIMS = "binlogd.handlers";
  private static final String PARTITIONS = "binlogd.partitions";

  private final DurableSettings settings;

  DurableRules(DurableSettings settings) {
    this.settings = settings;
  }

  /**
   * Returns the settings of a new durable.
   *
   * @param start where it begins unless the program has said, or nothing for the oldest message
   */
  ConsumerConfig newDurable(Claims claims, OptionalLong start) {
    ObjectNode config =
        Wire.object()
            .put("durable_name", settings.name())
            .put("deliver_policy", "all")
            .put("ack_policy", "explicit")
            .put("ack_wait", settings.ackWait().toNanos())
            // With one event pending, the server itself keeps the order among instances.
            .put("max_ack_pending", 1);
    if (settings.since().isPresent()) {
      config
          .put("deliver_policy", "by_start_time")
          .put("opt_start_time", Wire.format(settings.since().get()));
    } else if (start.isPresent()) {
      // NATS cannot reset one that delivers what is "new".
      config.put("deliver_policy", "by_start_sequence").put("opt_start_seq", start.getAsLong());
    }
    return withClaims(new ConsumerConfig(config), claims);
  }

  ConsumerConfig withClaims(ConsumerConfig config, Claims claims) {
    return config
        .withMetadata(CLAIMS, claims.encode())
        .withMetadata(PARTITIONS, settings.partitionsText())
        .withFilters(claims.filters(settings));
  }

  /**
   * Returns the claims of a durable that is safe to use.
   *
   * @throws BinlogException if it is not
   */
  Claims check(ConsumerConfig config) {
    refuseIf(config.isPush(), "is a push consumer");
    refuseIf(
        !config.ackPolicy().equals("explicit") || config.maxAckPending() != 1,
        "would let events overtake each other: it needs explicit acknowledgements and a max_ack_pending of 1");
    refuseIf(config.hasMaxDeliver(), "would drop an event after max_deliver");
    refuseIf(config.hasInactiveThreshold(), "would lose its place after inactive_threshold");
    refuseIf(
        config.hasBackoff() || config.ackWait().compareTo(Duration.ofSeconds(1)) < 0,
        "could take an event from a running handler: it needs an ack_wait of 1 s or more, and no backoff");
    refuseIf(config.isHeadersOnly(), "has headers_only");
    Optional<Claims> claims = Claims.decode(config.metadata(CLAIMS));
    refuseIf(claims.isEmpty(), "was made by another program");
    String partitions = config.metadata(PARTITIONS);
    refuseIf(
        !partitions.equals(settings.partitionsText()),
        "is for the partitions " + partitions + ", not " + settings.partitionsText());
    return claims.get();
  }

  private void refuseIf(boolean unsafe, String why) {
    if (unsafe) {
      throw new BinlogException(
          "the consumer %s of %s %s; edit or delete it, or choose another name"
              .formatted(settings.name(), settings.streamName(), why));
    }
  }
}
