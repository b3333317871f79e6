package io.github.binlogd.internal.row;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.JsonValue;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.DecimalNode;
import com.fasterxml.jackson.databind.type.TypeFactory;
import io.github.binlogd.RowMappingException;
import io.github.binlogd.TableName;
import java.lang.reflect.Type;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.text.ParsePosition;
import java.text.SimpleDateFormat;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.Year;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.util.Calendar;
import java.util.Date;
import java.util.EnumSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TimeZone;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class ValuesTest {
  private static final ZoneId SHANGHAI = ZoneId.of("Asia/Shanghai");
  private static final RowMapper MAPPER = new RowMapper(SHANGHAI, List.of());

  record Cell<T>(T value) {}

  /** Returns the date that the old classes show with these digits. */
  private static Date parsed(String text) {
    var format = new SimpleDateFormat("yyyy-MM-dd HH:mm:ss", Locale.ROOT);
    format.setTimeZone(TimeZone.getTimeZone(SHANGHAI));
    return format.parse(text, new ParsePosition(0));
  }

  enum Status {
    NEW,
    IN_PROGRESS,
    @JsonProperty("a+")
    BEST
  }

  enum Coded {
    OPEN(1),
    SHUT(5);

    @JsonValue final int code;

    Coded(int code) {
      this.code = code;
    }
  }

  enum Created {
    ONLY;

    @JsonCreator
    static Created of(int code) {
      return code == 1 ? ONLY : null;
    }
  }

  record Address(String postCode, int floor) {}

  record Email(@JsonValue String text) {}

  private static Object read(Object type, String json) {
    TypeFactory types = TypeFactory.defaultInstance();
    JavaType value =
        type instanceof TypeReference<?> generic
            ? types.constructType(generic)
            : types.constructType((Type) type);
    RowReader<Cell<?>> reader = MAPPER.reader(types.constructParametricType(Cell.class, value));
    return reader
        .read(
            Json.of("{\"value\": " + json.replace('\'', '"') + "}"),
            new TableName("shop", "orders"))
        .value();
  }

  static Stream<Arguments> fitting() {
    Instant moment = Instant.parse("2026-12-25T08:56:49.123456Z");
    return Stream.of(
        arguments(long.class, "-9223372036854775808", Long.MIN_VALUE),
        arguments(Long.class, "'9007199254740993'", 9007199254740993L),
        arguments(Long.class, "null", null),
        arguments(BigInteger.class, "18446744073709551615", new BigInteger("18446744073709551615")),
        arguments(
            BigInteger.class, "'18446744073709551615'", new BigInteger("18446744073709551615")),
        arguments(byte.class, "-128", (byte) -128),
        arguments(BigDecimal.class, "'19.90'", new BigDecimal("19.90")),
        arguments(BigDecimal.class, "0.1", new BigDecimal("0.1")),
        arguments(double.class, "-0", -0.0),
        arguments(double.class, "'19.90'", 19.9),
        arguments(float.class, "3.4028235e38", Float.MAX_VALUE),
        arguments(boolean.class, "1", true),
        arguments(Boolean.class, "0", false),
        arguments(char.class, "'é'", 'é'),
        arguments(String.class, "''", ""),
        arguments(String.class, "18446744073709551615", "18446744073709551615"),
        arguments(String.class, "'0000-00-00'", "0000-00-00"),
        arguments(
            String.class,
            "{'a': [1.10, 0.12345678901234567890123, null]}",
            "{\"a\":[1.10,0.12345678901234567890123,null]}"),
        arguments(byte[].class, "'AP8='", new byte[] {0, -1}),
        arguments(byte[].class, "''", new byte[0]),
        arguments(UUID.class, "'AAAAAAAAAAEAAAAAAAAAAg=='", new UUID(1, 2)),
        arguments(UUID.class, "'00000000-0000-0001-0000-000000000002'", new UUID(1, 2)),
        arguments(Instant.class, "'2026-12-25T08:56:49.123456Z'", moment),
        arguments(Instant.class, "'2026-12-25T16:56:49.123456'", moment),
        arguments(Instant.class, "'2026-12-25T03:56:49.123456-05:00'", moment),
        arguments(Instant.class, "'2026-12-25'", Instant.parse("2026-12-24T16:00:00Z")),
        arguments(ZonedDateTime.class, "'2026-12-25T08:56:49.123456Z'", moment.atZone(SHANGHAI)),
        arguments(
            LocalDateTime.class,
            "'2026-12-25T08:56:49Z'",
            LocalDateTime.of(2026, 12, 25, 16, 56, 49)),
        arguments(
            LocalDateTime.class,
            "'2026-12-25 08:56:49.000000'",
            LocalDateTime.of(2026, 12, 25, 8, 56, 49)),
        // This hour did not exist in the zone, but a DATETIME has none.
        arguments(
            LocalDateTime.class, "'1991-04-14T02:30:00'", LocalDateTime.of(1991, 4, 14, 2, 30)),
        arguments(LocalDate.class, "'1000-01-01'", LocalDate.of(1000, 1, 1)),
        arguments(LocalTime.class, "'23:59:59.5'", LocalTime.of(23, 59, 59, 500_000_000)),
        arguments(Duration.class, "'-838:59:58.500'", Duration.ofHours(-839).plusMillis(1500)),
        arguments(Duration.class, "'-00:00:00.25'", Duration.ofMillis(-250)),
        arguments(Year.class, "2155", Year.of(2155)),
        arguments(Date.class, "'2026-12-25T16:56:49.123456'", Date.from(moment)),
        arguments(
            java.sql.Timestamp.class,
            "'2026-12-25T08:56:49.123456Z'",
            java.sql.Timestamp.from(moment)),
        arguments(Date.class, "'1000-01-01T00:00:00'", parsed("1000-01-01 00:00:00")),
        arguments(Date.class, "'1899-12-31T23:59:59'", parsed("1899-12-31 23:59:59")),
        arguments(
            java.sql.Timestamp.class,
            "'1000-01-01T00:00:00.000'",
            java.sql.Timestamp.from(parsed("1000-01-01 00:00:00").toInstant())),
        arguments(Status.class, "'new'", Status.NEW),
        arguments(Status.class, "'In progress'", Status.IN_PROGRESS),
        arguments(Status.class, "'a+'", Status.BEST),
        arguments(Created.class, "1", Created.ONLY),
        arguments(Created.class, "null", null),
        arguments(JsonNode.class, "null", null),
        arguments(
            java.sql.Time.class,
            "'10:00:00.123'",
            new java.sql.Time(java.sql.Timestamp.valueOf("1970-01-01 10:00:00.123").getTime())),
        arguments(Coded.class, "5", Coded.SHUT),
        arguments(Email.class, "'[a]@b'", new Email("[a]@b")),
        arguments(
            new TypeReference<EnumSet<Status>>() {},
            "['in-progress', 'new']",
            EnumSet.of(Status.NEW, Status.IN_PROGRESS)),
        arguments(new TypeReference<Set<String>>() {}, "[]", Set.of()),
        arguments(float[].class, "[1.5, -2]", new float[] {1.5f, -2}),
        arguments(
            Address.class, "{'post_code': 'N1', 'floor': 2, 'more': 1}", new Address("N1", 2)),
        arguments(
            Address.class, "'{\\'postCode\\': \\'N1\\', \\'floor\\': 2}'", new Address("N1", 2)),
        arguments(new TypeReference<List<Integer>>() {}, "' [1, 2]'", List.of(1, 2)),
        arguments(new TypeReference<Optional<Integer>>() {}, "null", Optional.empty()),
        arguments(new TypeReference<Optional<Integer>>() {}, "7", Optional.of(7)),
        arguments(
            Object.class,
            "[1, 18446744073709551615, 0.10, true]",
            List.of(1L, new BigInteger("18446744073709551615"), new BigDecimal("0.10"), true)),
        arguments(
            JsonNode.class,
            "0.12345678901234567890",
            DecimalNode.valueOf(new BigDecimal("0.12345678901234567890"))));
  }

  @ParameterizedTest
  @MethodSource("fitting")
  void readsAValueThatFits(Object type, String json, Object expected) {
    assertThat(read(type, json)).isEqualTo(expected);
  }

  static Stream<Arguments> misfits() {
    return Stream.of(
        arguments(int.class, "null", "use Integer"),
        arguments(int.class, "4294967295", "needs a long"),
        arguments(long.class, "18446744073709551615", "BigInteger"),
        arguments(Long.class, "'19.90'", "BigDecimal"),
        arguments(Long.class, "19.75", "BigDecimal"),
        arguments(Integer.class, "''", "an integer"),
        arguments(Integer.class, "'null'", "an integer"),
        arguments(Integer.class, "[123]", "an integer"),
        arguments(byte.class, "200", "wider"),
        arguments(short.class, "65535", "wider"),
        arguments(BigInteger.class, "'19.90'", "BigDecimal"),
        arguments(BigDecimal.class, "'secret'", "a number"),
        arguments(float.class, "1e300", "double"),
        arguments(float.class, "1e-300", "double"),
        arguments(double.class, "'NaN'", "a number"),
        arguments(boolean.class, "222", "use an int"),
        arguments(char.class, "'secret'", "one character"),
        arguments(byte[].class, "'a secret'", "binary"),
        arguments(byte[].class, "[1.5]", "binary"),
        arguments(UUID.class, "''", ""),
        arguments(UUID.class, "'secret'", ""),
        arguments(Instant.class, "'0000-00-00T00:00:00Z'", "String"),
        arguments(Instant.class, "1798217809", "TIMESTAMP"),
        arguments(LocalDateTime.class, "'2020-02-31T00:00:00'", "String"),
        arguments(LocalDate.class, "'2020-00-10'", "String"),
        arguments(LocalDate.class, "'2020-01-10T10:00:00'", "DATE"),
        arguments(Date.class, "'0000-00-00'", "String"),
        arguments(Calendar.class, "'2020-02-31'", "String"),
        arguments(Calendar.class, "'1582-10-10'", "String"),
        arguments(LocalTime.class, "'24:00:00'", "Duration"),
        arguments(java.sql.Time.class, "'-01:00:00'", "Duration"),
        arguments(Year.class, "'0'", "use an int"),
        arguments(Status.class, "'secret'", "Status"),
        arguments(Status.class, "''", "Status"),
        arguments(Status.class, "1", "Status"),
        arguments(Status.class, "'a-'", "Status"),
        arguments(Created.class, "222", "no constant of Created"),
        arguments(byte[].class, "255", "BIT"),
        arguments(Coded.class, "0", ""),
        arguments(Coded.class, "''", ""),
        arguments(new TypeReference<Set<Status>>() {}, "['new', 'secret']", "in an element"),
        arguments(new TypeReference<Map<String, Integer>>() {}, "{'secret': 1.5}", "an integer"),
        arguments(new TypeReference<List<Integer>>() {}, "''", "empty"),
        arguments(new TypeReference<List<Integer>>() {}, "'[1] [2]'", "after the JSON"),
        arguments(new TypeReference<List<String>>() {}, "'secret'", ""),
        arguments(Address.class, "{'floor': 'secret'}", "at floor"),
        arguments(Address.class, "{'postCode': 'secret'}", "NULL"),
        arguments(Address.class, "''", ""));
  }

  @ParameterizedTest
  @MethodSource("misfits")
  void refusesAValueThatDoesNotFitWithoutQuotingIt(Object type, String json, String remedy) {
    assertThatThrownBy(() -> read(type, json))
        .isInstanceOf(RowMappingException.class)
        .hasMessageContainingAll("column value of shop.orders", "Cell.value", remedy)
        .hasMessageNotContainingAny("secret", json)
        .hasNoCause();
  }

  @Test
  void readsATextBeyondJacksonsOwnLimit() {
    String large = "x".repeat(StreamReadConstraints.DEFAULT_MAX_STRING_LEN + 1);
    assertThat((String) read(String.class, "'" + large + "'")).hasSameSizeAs(large);
  }
}
