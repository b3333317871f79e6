package io.github.binlogd.internal.dispatch;

import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.flow.CallFailure;
import io.github.binlogd.internal.flow.Calls;
import java.util.List;

/** One of the program's handlers, as the engine calls it. */
public interface Receiver {
  Grouping grouping();

  /** Takes whole events. It runs the program's code only through the calls. */
  void receive(List<Event> events, Calls calls) throws CallFailure;

  /** Tells whether a message must not come again once any later one has been received. */
  default boolean needsOwnTurn(Event event) {
    return false;
  }
}
