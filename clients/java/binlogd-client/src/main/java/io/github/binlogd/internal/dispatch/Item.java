package io.github.binlogd.internal.dispatch;

import io.github.binlogd.BinlogException;
import io.github.binlogd.internal.event.DebeziumFormatException;
import io.github.binlogd.internal.event.Envelope;
import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.event.UnreadableException;
import io.github.binlogd.internal.row.RowMapper;
import java.util.Optional;

/**
 * An event on its way to a receiver.
 *
 * @param fault why its message could not be read. The event then has no body.
 */
public record Item(Event event, Optional<BinlogException> fault) {
  public static Item of(Event event) {
    return new Item(event, Optional.empty());
  }

  public static Item parse(byte[] body, Envelope envelope, RowMapper mapper) {
    try {
      return of(Event.parse(body, envelope, mapper));
    } catch (UnreadableException | DebeziumFormatException e) {
      return new Item(Event.bare(envelope, mapper), Optional.of(e));
    }
  }

  boolean isReadable() {
    return fault.isEmpty();
  }

  /** Fails for a fault that every message of the stream has, and that no attempt can get past. */
  void requireOurFormat() {
    if (fault.isPresent() && fault.get() instanceof DebeziumFormatException e) {
      throw e;
    }
  }
}
