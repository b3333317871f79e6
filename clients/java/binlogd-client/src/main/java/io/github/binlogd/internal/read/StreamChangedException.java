package io.github.binlogd.internal.read;

import io.github.binlogd.internal.flow.TransientException;

/** The stream has lost messages that a reader may not have seen. */
public final class StreamChangedException extends TransientException {
  StreamChangedException() {
    super("messages have left the stream");
  }
}
