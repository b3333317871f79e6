package io.github.binlogd.internal.nats;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonValue;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** A consumer's settings, with those that this library does not know. It is immutable. */
public final class ConsumerConfig {
  private final ObjectNode json;

  @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
  public ConsumerConfig(ObjectNode json) {
    this.json = json;
  }

  @JsonValue
  ObjectNode json() {
    return json;
  }

  public String name() {
    return json.path("durable_name").asText(json.path("name").asText());
  }

  public boolean isPush() {
    return !json.path("deliver_subject").asText().isEmpty();
  }

  public String ackPolicy() {
    return json.path("ack_policy").asText();
  }

  public String deliverPolicy() {
    return json.path("deliver_policy").asText();
  }

  public Optional<Instant> startTime() {
    return Optional.ofNullable(json.path("opt_start_time").textValue()).map(Instant::parse);
  }

  public Duration ackWait() {
    return Duration.ofNanos(json.path("ack_wait").asLong());
  }

  public long maxAckPending() {
    return json.path("max_ack_pending").asLong();
  }

  public boolean hasMaxDeliver() {
    return json.path("max_deliver").asLong() > 0;
  }

  public boolean hasInactiveThreshold() {
    return json.path("inactive_threshold").asLong() > 0;
  }

  public boolean hasBackoff() {
    return !json.path("backoff").isEmpty();
  }

  public boolean isHeadersOnly() {
    return json.path("headers_only").asBoolean();
  }

  public List<String> filters() {
    List<String> filters = new ArrayList<>();
    json.path("filter_subjects").forEach(filter -> filters.add(filter.asText()));
    return filters;
  }

  public ConsumerConfig withFilters(List<String> filters) {
    ObjectNode copy = json.deepCopy();
    copy.remove("filter_subject");
    filters.forEach(copy.putArray("filter_subjects")::add);
    return new ConsumerConfig(copy);
  }

  /** Returns the empty text for a key that is absent. */
  public String metadata(String key) {
    return json.path("metadata").path(key).asText("");
  }

  public ConsumerConfig withMetadata(String key, String value) {
    ObjectNode copy = json.deepCopy();
    copy.withObjectProperty("metadata").put(key, value);
    return new ConsumerConfig(copy);
  }
}
