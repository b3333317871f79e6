package io.github.binlogd.internal.event;

/**
 * What is known of a message besides its body.
 *
 * @param id the header {@link #ID_HEADER}, or empty
 * @param clock the header {@link #CLOCK_HEADER}, or empty
 * @param stream as {@link Change#stream}
 */
public record Envelope(Topic topic, String id, String clock, String stream, long sequence) {
  public static final String ID_HEADER = "Binlogd-Id";
  public static final String CLOCK_HEADER = "Binlogd-Clock";
}
