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
import java.util.Calendar;
import java.util.GregorianCalendar;
import java.util.TimeZone;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Reads the texts of temporal columns. A zero or impossible date throws.
 *
 * @param zone where a DATETIME or DATE is meant, and where a TIMESTAMP is shown
 */
record Times(ZoneId zone) {
  private static final int DATE_LENGTH = "2000-01-01".length();
  private static final int LAST_EARLY_YEAR = 1900;
  private static final Pattern TIME = Pattern.compile("(-?)(\\d+):(\\d\\d):(\\d\\d(?:\\.\\d+)?)");

  Instant instant(String text) {
    return hasOffset(text) ? IsoTimes.instant(iso(text)) : local(text).atZone(zone).toInstant();
  }

  ZonedDateTime zoned(String text) {
    return instant(text).atZone(zone);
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

  Calendar calendar(String text) {
    return calendar(zoned(text));
  }

  java.sql.Timestamp timestamp(String text) {
    ZonedDateTime time = zoned(text);
    var timestamp = new java.sql.Timestamp(calendar(time).getTimeInMillis());
    timestamp.setNanos(time.getNano());
    return timestamp;
  }

  /**
   * Keeps an early time's digits, as JDBC does. The old classes count by the Julian calendar before
   * 1582 and have other offsets until 1900, so they would show the same instant as another time.
   */
  private Calendar calendar(ZonedDateTime time) {
    if (time.getYear() > LAST_EARLY_YEAR) {
      return GregorianCalendar.from(time);
    }
    var calendar = new GregorianCalendar(TimeZone.getTimeZone(zone));
    calendar.setLenient(false);
    calendar.set(
        time.getYear(),
        time.getMonthValue() - 1,
        time.getDayOfMonth(),
        time.getHour(),
        time.getMinute(),
        time.getSecond());
    calendar.set(Calendar.MILLISECOND, time.get(ChronoField.MILLI_OF_SECOND));
    calendar.setTimeInMillis(calendar.getTimeInMillis()); // throws now for a day that it lacks
    return calendar;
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
