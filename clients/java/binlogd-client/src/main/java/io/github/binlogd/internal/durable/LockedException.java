package io.github.binlogd.internal.durable;

import io.github.binlogd.internal.flow.TransientException;

/** Another instance is changing the durable. */
public final class LockedException extends TransientException {
  LockedException() {
    super("another instance holds the durable's lock");
  }
}
