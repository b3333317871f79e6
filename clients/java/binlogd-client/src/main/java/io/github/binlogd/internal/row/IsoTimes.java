package io.github.binlogd.internal.row;

import java.time.Instant;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;

/**
 * Reads times as binlogd writes them. The JDK's general parser takes about a third of what a small
 * event costs, and so gets only the texts of any other layout.
 */
public final class IsoTimes {
  /** The longest text. One may end after the seconds, or after any digit of the fraction. */
  private static final String LAYOUT = "0000-00-00T00:00:00.000000000";

  private static final int POINT = LAYOUT.indexOf('.');

  private IsoTimes() {}

  /** As {@link OffsetDateTime#parse}. */
  public static Instant instant(String text) {
    int end = text.length() - 1;
    if (text.endsWith("Z") && hasLayout(text, end)) {
      return read(text, end).toInstant(ZoneOffset.UTC);
    }
    return OffsetDateTime.parse(text).toInstant();
  }

  /** As {@link LocalDateTime#parse}. */
  static LocalDateTime local(String text) {
    return hasLayout(text, text.length()) ? read(text, text.length()) : LocalDateTime.parse(text);
  }

  private static boolean hasLayout(String text, int end) {
    if (end < POINT || end > LAYOUT.length()) {
      return false;
    }
    for (int i = 0; i < end; i++) {
      char c = text.charAt(i);
      if (LAYOUT.charAt(i) != (c >= '0' && c <= '9' ? '0' : c)) {
        return false;
      }
    }
    return true;
  }

  private static LocalDateTime read(String text, int end) {
    int nanos = 0;
    for (int i = POINT + 1; i < LAYOUT.length(); i++) {
      nanos = 10 * nanos + (i < end ? text.charAt(i) - '0' : 0);
    }
    int year = 100 * pair(text, 0) + pair(text, 2);
    return LocalDateTime.of(
        year, pair(text, 5), pair(text, 8), pair(text, 11), pair(text, 14), pair(text, 17), nanos);
  }

  private static int pair(String text, int at) {
    return 10 * (text.charAt(at) - '0') + (text.charAt(at + 1) - '0');
  }
}
