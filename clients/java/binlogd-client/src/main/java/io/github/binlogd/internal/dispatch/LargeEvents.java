package io.github.binlogd.internal.dispatch;

import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.event.ObjectRef;

/** Fetches the whole of an event that was too large for a message. */
public interface LargeEvents {
  /**
   * Returns the event with its rows.
   *
   * @throws UnreadableException if they are gone
   */
  Event fetch(Event event, ObjectRef object);
}
