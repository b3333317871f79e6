package io.github.binlogd.internal.flow;

import io.github.binlogd.BinlogException;

/** The program's code has thrown, or was interrupted. The cause is what it threw. */
public final class CallFailure extends Exception {
  public CallFailure(Throwable cause) {
    // Only the library's own messages are known to quote no row's values.
    super(
        cause instanceof BinlogException ? cause.getMessage() : cause.getClass().getName(),
        cause,
        false,
        false);
  }
}
