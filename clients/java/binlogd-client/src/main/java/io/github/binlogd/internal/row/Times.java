package io.github.binlogd.internal.row;

import java.time.DateTimeException;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.Year;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.time.temporal.ChronoField;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Reads the texts of temporal columns. A zero or impossible date throws.
 *
 * @param zone where a DATETIME or DATE is meant, and where a TIMESTAMP is shown
 */
record Times(ZoneId zone) {
  private static final int DATE_LENGTH = "2000-01-01".length();
  private static final Pattern TIME = Pattern.compile("(-?)(\\d+):(\\d\\d):(\\d\\d(?:\\.\\d+)?)");

  Instant instant(String text) {
    return zoned(text).toInstant();
  }

  ZonedDateTime zoned(String text) {
    if (hasOffset(text)) {
      return IsoTimes.instant(iso(text)).atZone(zone);
    }
    return local(text).atZone(zone);
  }

  LocalDateTime local(String text) {
    if (hasOffset(text)) {
      return zoned(text).toLocalDateTime();
    }
    if (text.length() == DATE_LENGTH) {
      return LocalDate.parse(text).atStartOfDay();
    }
    return IsoTimes.local(iso(text));
  }

  /** Besides a TIMESTAMP, a time inside a JSON document can have an offset. */
  private static boolean hasOffset(String text) {
    return text.endsWith("Z") || text.indexOf('+') >= 0 || text.indexOf('-', DATE_LENGTH) >= 0;
  }

  /** MySQL writes a space for the T inside a JSON document. */
  private static String iso(String text) {
    return text.replace(' ', 'T');
  }

  static Duration duration(String text) {
    Matcher time = TIME.matcher(text);
    return Duration.parse(time.matches() ? time.replaceFirst("$1PT$2H$3M$4S") : text);
  }

  @SuppressWarnings("JavaUtilDate") // Time.valueOf drops the milliseconds, which a Time can hold
  static java.sql.Time sqlTime(String text) {
    LocalTime time = LocalTime.parse(text);
    return new java.sql.Time(
        java.sql.Time.valueOf(time).getTime() + time.get(ChronoField.MILLI_OF_SECOND));
  }

  static Year year(String text) {
    int year = Integer.parseInt(text);
    if (year == 0) {
      throw new DateTimeException("no year");
    }
    return Year.of(year);
  }
}
