package io.github.binlogd.internal.durable;

import io.github.binlogd.internal.event.TablePattern;
import io.github.binlogd.internal.event.Topic;

/**
 * Says that some instance has a handler for one kind of message on some tables. The durable lists
 * the claims of all instances, so that during a deploy none acknowledges an event that only another
 * can handle.
 */
public record Claim(String op, TablePattern pattern) {
  public boolean covers(Topic topic) {
    return op.equals(topic.op()) && pattern.matches(topic.table());
  }

  @Override
  public String toString() {
    return op + " " + pattern;
  }
}
