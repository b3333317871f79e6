package io.github.binlogd;

/** A row does not fit the type that it is read into. That fails the attempt at its change. */
public final class RowMappingException extends BinlogException {
  public RowMappingException(String message) {
    super(message);
  }

  public RowMappingException(String message, Throwable cause) {
    super(message, cause);
  }
}
