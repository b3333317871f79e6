package io.github.binlogd.internal.durable;

import io.github.binlogd.internal.flow.TransientException;

/** Ends a turn because an operator has skipped one of its events, or is rewinding the durable. */
public final class OperatorException extends TransientException {
  public OperatorException() {
    super("an operator is moving the durable");
  }
}
