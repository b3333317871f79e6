package io.github.binlogd.internal.event;

import io.github.binlogd.BinlogException;

/** A fault of a message itself, as opposed to one of NATS. It counts as a failed attempt. */
public final class UnreadableException extends BinlogException {
  public UnreadableException(String message) {
    super(message);
  }
}
