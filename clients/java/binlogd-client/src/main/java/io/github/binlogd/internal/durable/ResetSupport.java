package io.github.binlogd.internal.durable;

import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.nats.ConsumerConfig;
import java.time.Duration;
import java.util.Optional;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Knows whether the durable can be reset. If not, a turn is one event long. */
public final class ResetSupport {
  private static final Logger LOG = LoggerFactory.getLogger(ResetSupport.class);

  /** The JetStream API level of NATS 2.14, the first that can reset a consumer. */
  private static final int LEVEL = 4;

  private static final Set<String> POLICIES = Set.of("all", "by_start_time", "by_start_sequence");

  /** How long a refusal is believed, since a server can be upgraded and permissions reloaded. */
  private static final Duration REFUSAL_LIFE = Duration.ofMinutes(5);

  private static final Duration TIMEOUT = Duration.ofSeconds(2);

  /**
   * Why there are no resets.
   *
   * @param isCertain that the server has said so, and has not just failed to answer
   */
  public record Obstacle(String reason, boolean isCertain) {}

  private final Durable durable;
  private Optional<Obstacle> obstacle = Optional.empty();
  private boolean isKnown;
  private Moment probedAt = Moment.now();

  public ResetSupport(Durable durable) {
    this.durable = durable;
  }

  /**
   * Finds out, unless that is known. A request without permission gets no answer, so a turn must
   * not be the first to try.
   */
  public void probe() {
    if (isKnown && (works() || !probedAt.plus(REFUSAL_LIFE).hasPassed())) {
      return;
    }
    boolean worked = works();
    obstacle = findObstacle();
    isKnown = obstacle.map(Obstacle::isCertain).orElse(true);
    probedAt = Moment.now();
    if (worked && !works()) {
      LOG.warn(
          "{}: handling one event at a time, which is slow, because {}",
          durable.name(),
          obstacle.get().reason());
    }
  }

  public boolean works() {
    return obstacle.isEmpty();
  }

  public Optional<Obstacle> obstacle() {
    return obstacle;
  }

  /** Has the next probe ask the server again. */
  public void doubt() {
    isKnown = false;
  }

  private Optional<Obstacle> findObstacle() {
    ConsumerConfig config = durable.config();
    String level = config.metadata("_nats.level"); // an old server states none
    if (!level.matches("[0-9]{1,9}") || Integer.parseInt(level) < LEVEL) {
      return Optional.of(
          new Obstacle("NATS is older than 2.14, and cannot reset a consumer", true));
    }
    if (!POLICIES.contains(config.deliverPolicy())) {
      return Optional.of(
          new Obstacle(
              "NATS cannot reset a durable with the deliver policy " + config.deliverPolicy(),
              true));
    }
    String subject = durable.api().subject("RESET", durable.name());
    String denial =
        "the NATS user may not publish to "
            + subject
            + "; give it the manual's CONSUMER permissions";
    // The server refuses a body that is not JSON, and changes nothing.
    return switch (durable.api().link().probe(subject, "probe", TIMEOUT)) {
      case ANSWERED -> Optional.empty();
      case DENIED -> Optional.of(new Obstacle(denial, true));
      case UNANSWERED ->
          Optional.of(new Obstacle("NATS does not answer; perhaps " + denial, false));
    };
  }
}
