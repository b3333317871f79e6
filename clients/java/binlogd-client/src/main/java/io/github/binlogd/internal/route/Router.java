package io.github.binlogd.internal.route;

import io.github.binlogd.internal.dispatch.Receiver;
import io.github.binlogd.internal.event.Subjects;
import io.github.binlogd.internal.event.Topic;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/** Remembers where each subject leads. One thread uses it. */
public final class Router {
  private static final int MAX_REMEMBERED = 16384;

  private final Routes routes;
  private final Map<String, Optional<Target>> targets = new HashMap<>();

  /** What a subject says, and the receiver that this instance has for it. */
  public record Target(Topic topic, Optional<Receiver> receiver) {}

  public Router(Routes routes) {
    this.routes = routes;
  }

  /** Returns nothing for the subject of a record that binlogd keeps for itself. */
  public Optional<Target> find(String subject) {
    if (targets.size() >= MAX_REMEMBERED) {
      targets.clear();
    }
    return targets.computeIfAbsent(subject, this::resolve);
  }

  private Optional<Target> resolve(String subject) {
    return Subjects.parse(subject).map(topic -> new Target(topic, routes.find(topic)));
  }
}
