package io.github.binlogd.internal.flow;

/** A failure that may pass, after which the consumer attaches again. It quotes no row's values. */
public class TransientException extends RuntimeException {
  public TransientException(String message) {
    super(message);
  }

  public TransientException(String message, Throwable cause) {
    super(message, cause);
  }
}
