package io.github.binlogd.spring;

import io.github.binlogd.Status;
import java.util.LinkedHashMap;
import java.util.Map;

/** The subscribers' health, apart from the classes in which Boot 3 and Boot 4 each want it. */
record HealthReport(String status, Map<String, ?> details) {

  static HealthReport of(BinlogSubscribers subscribers, BinlogdProperties settings) {
    if (!settings.enabled()) {
      return new HealthReport("UNKNOWN", Map.of("reason", "binlogd.enabled is false"));
    }
    Map<String, Status> all = subscribers.status();
    Map<String, Map<String, ?>> details = new LinkedHashMap<>();
    all.forEach((durable, status) -> details.put(durable, details(status)));
    return new HealthReport(
        all.values().stream().allMatch(HealthReport::isUp) ? "UP" : "DOWN", details);
  }

  static boolean isUp(Status status) {
    return status.state() == Status.State.RUNNING;
  }

  private static Map<String, ?> details(Status status) {
    Map<String, Object> details = new LinkedHashMap<>();
    details.put("state", status.state().name());
    status.problem().ifPresent(problem -> details.put("problem", problem));
    status.pending().ifPresent(pending -> details.put("pending", pending));
    details.put("copiesReady", status.copiesReady());
    return details;
  }
}
