package io.github.binlogd.internal.nats;

import java.time.Instant;

/**
 * What the reply subject of a delivery tells. The NATS client's own reading splits the subject and
 * looks up a time zone, which takes a tenth of what a small event costs.
 */
record AckSubject(long sequence, long delivery, Instant stored, long pending) {
  /** {@code $JS.ACK.stream.consumer.attempts.sequence.delivery.time.pending} */
  private static final int SHORT_FORM = 9;

  /** The long form has a domain and an account before the stream, and may have more at its end. */
  private static final int LONG_FORM = 11;

  static AckSubject parse(String subject) {
    int[] ends = new int[LONG_FORM];
    int tokens = 0;
    for (int start = 0; start <= subject.length() && tokens < LONG_FORM; tokens++) {
      int dot = subject.indexOf('.', start);
      ends[tokens] = dot < 0 ? subject.length() : dot;
      start = ends[tokens] + 1;
    }
    if (tokens != SHORT_FORM && tokens != LONG_FORM) {
      throw new IllegalArgumentException("NATS has sent the unknown reply subject " + subject);
    }
    return new AckSubject(
        number(subject, ends, tokens - 4),
        number(subject, ends, tokens - 3),
        Instant.ofEpochSecond(0, number(subject, ends, tokens - 2)),
        number(subject, ends, tokens - 1));
  }

  private static long number(String subject, int[] ends, int token) {
    return Long.parseLong(subject, ends[token - 1] + 1, ends[token], 10);
  }
}
