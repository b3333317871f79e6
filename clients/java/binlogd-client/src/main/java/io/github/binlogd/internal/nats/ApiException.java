package io.github.binlogd.internal.nats;

import io.github.binlogd.internal.flow.TransientException;

/** An error that JetStream has answered with. */
public final class ApiException extends TransientException {
  public static final int CONSUMER_NOT_FOUND = 10014;
  public static final int CONSUMER_EXISTS = 10148;
  static final int MESSAGE_NOT_FOUND = 10037;
  static final int STREAM_NOT_FOUND = 10059;

  private final int code;

  ApiException(String message, int code) {
    super(message);
    this.code = code;
  }

  public int code() {
    return code;
  }
}
