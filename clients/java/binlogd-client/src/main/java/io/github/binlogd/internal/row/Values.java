package io.github.binlogd.internal.row;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.databind.module.SimpleModule;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.Year;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.util.Base64;
import java.util.Calendar;
import java.util.Date;
import java.util.function.Function;

/** Teaches Jackson the ways in which binlogd writes the values of columns. */
final class Values extends SimpleModule {
  private static final String ZERO_DATES = "; a String takes zero and impossible dates";

  Values(ZoneId zone) {
    addNumbers();
    addTimes(new Times(zone));
    addText(char.class, Character.class, "one character", Values::character);
    add(Object.class, "JSON", Json::readValue);
    add(
        String.class,
        "text",
        parser -> parser.currentToken().isStructStart() ? Json.readText(parser) : parser.getText());
    add(byte[].class, "binary; a text needs a String, and a BIT a long", Values::binary);
    setDeserializerModifier(new Labels());
  }

  private void addNumbers() {
    addText(boolean.class, Boolean.class, "0 or 1; use an int", Values::truth);
    addText(byte.class, Byte.class, "an integer within a byte; use a wider type", Byte::valueOf);
    addText(
        short.class, Short.class, "an integer within a short; use a wider type", Short::valueOf);
    addText(
        int.class,
        Integer.class,
        "an integer within an int; INT UNSIGNED needs a long",
        Integer::valueOf);
    addText(
        long.class,
        Long.class,
        "an integer within a long; BIGINT UNSIGNED needs a BigInteger, and DECIMAL a BigDecimal",
        Long::valueOf);
    addText(BigInteger.class, "an integer; DECIMAL needs a BigDecimal", BigInteger::new);
    addText(BigDecimal.class, "a number", BigDecimal::new);
    addText(
        float.class,
        Float.class,
        "a number within a float; use a double or a BigDecimal",
        text -> inRange(text, Float.valueOf(text)));
    addText(
        double.class,
        Double.class,
        "a number within a double; use a BigDecimal",
        text -> inRange(text, Double.valueOf(text)));
  }

  private void addTimes(Times times) {
    String moment = "a valid TIMESTAMP, DATETIME or DATE" + ZERO_DATES;
    addText(Instant.class, moment, times::instant);
    addText(ZonedDateTime.class, moment, times::zoned);
    addText(OffsetDateTime.class, moment, text -> times.zoned(text).toOffsetDateTime());
    addText(LocalDateTime.class, moment, times::local);
    addText(Date.class, moment, text -> times.calendar(text).getTime());
    addText(Calendar.class, moment, times::calendar);
    addText(java.sql.Timestamp.class, moment, times::timestamp);

    String date = "a valid DATE" + ZERO_DATES;
    addText(LocalDate.class, date, LocalDate::parse);
    addText(java.sql.Date.class, date, text -> java.sql.Date.valueOf(LocalDate.parse(text)));

    String timeOfDay = "a time of day; a Duration takes every TIME";
    addText(LocalTime.class, timeOfDay, LocalTime::parse);
    addText(java.sql.Time.class, timeOfDay, Times::sqlTime);
    addText(Duration.class, "a TIME", Times::duration);
    addText(Year.class, "a YEAR other than 0000; use an int", Times::year);
  }

  private <T> void add(Class<T> type, String expected, Scalar.Reader<T> reader) {
    addDeserializer(type, new Scalar<>(type, expected, reader));
  }

  private <T> void addText(Class<T> type, String expected, Function<String, T> parse) {
    add(type, expected, Scalar.ofText(parse));
  }

  private <T> void addText(
      Class<T> primitive, Class<T> wrapper, String expected, Function<String, T> parse) {
    addText(primitive, expected, parse);
    addText(wrapper, expected, parse);
  }

  private static byte[] binary(JsonParser parser) throws IOException {
    if (!parser.hasToken(JsonToken.VALUE_STRING)) {
      throw new IllegalArgumentException();
    }
    return Base64.getDecoder().decode(parser.getText());
  }

  private static boolean truth(String text) {
    return switch (text) {
      case "1", "true" -> true;
      case "0", "false" -> false;
      default -> throw new IllegalArgumentException();
    };
  }

  private static char character(String text) {
    if (text.length() != 1) {
      throw new IllegalArgumentException();
    }
    return text.charAt(0);
  }

  /** Lets a number lose digits, but not become infinite or zero. */
  private static <T extends Number> T inRange(String text, T rounded) {
    boolean zero = new BigDecimal(text).signum() == 0;
    if (!Double.isFinite(rounded.doubleValue()) || zero != (rounded.doubleValue() == 0)) {
      throw new ArithmeticException();
    }
    return rounded;
  }
}
