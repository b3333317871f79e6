package io.github.binlogd.internal.gap;

import io.github.binlogd.internal.flow.TransientException;

/** The bookmark has a gap that the program has not accepted. */
public final class OpenGapException extends TransientException {
  OpenGapException() {
    super("events may be lost");
  }
}
