package io.github.binlogd.internal.durable;

import io.github.binlogd.internal.event.Subjects;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * What the program has said of its durable.
 *
 * @param partitions sorted, and empty for all
 * @param since where a new durable begins
 * @param ackWait that of a new durable
 */
public record DurableSettings(
    String env, String name, List<Integer> partitions, Optional<Instant> since, Duration ackWait) {
  public String streamName() {
    return Subjects.stream(env);
  }

  /** Returns the partitions as the metadata has them, such as {@code [0 2]}. */
  String partitionsText() {
    return partitions.stream().map(String::valueOf).collect(Collectors.joining(" ", "[", "]"));
  }
}
