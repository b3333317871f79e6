package io.github.binlogd;

/** Stops a consumer at a {@link Gap} that no {@link GapHandler} has accepted. */
public final class GapException extends BinlogException {
  private final transient Gap gap;

  /**
   * @param cause what the {@link GapHandler} threw, or null if there is none
   */
  public GapException(String message, Gap gap, Throwable cause) {
    super(message, cause);
    this.gap = gap;
  }

  public Gap gap() {
    return gap;
  }
}
