package io.github.binlogd.internal.engine;

import io.github.binlogd.internal.nats.StoredMessage;

/** Identifies a message. It has the id because a stream that has lost its tail reuses sequences. */
record MessageKey(String stream, String id, long sequence) {
  static final MessageKey NONE = new MessageKey("", "", 0);

  static MessageKey of(String stream, StoredMessage message) {
    return new MessageKey(stream, message.id(), message.sequence());
  }
}
