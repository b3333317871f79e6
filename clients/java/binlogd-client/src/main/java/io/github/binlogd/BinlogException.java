package io.github.binlogd;

/** A failure of the library. Its message names the cause, and quotes no row's values. */
public class BinlogException extends RuntimeException {
  public BinlogException(String message) {
    super(message);
  }

  public BinlogException(String message, Throwable cause) {
    super(message, cause);
  }
}
