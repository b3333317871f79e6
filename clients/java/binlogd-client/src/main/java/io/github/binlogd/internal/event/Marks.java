package io.github.binlogd.internal.event;

import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Works out {@link Change#mark}. */
final class Marks {
  /** A change's id is its transaction, its table, its number there, and a part if it has parts. */
  private static final Pattern ID =
      Pattern.compile("(?:[^/]*[:-])?(\\d{1,20})/[^/]*/(\\d{1,20})(?:\\.(\\d{1,5}))?");

  private static final Pattern MICROSECONDS = Pattern.compile("\\d{1,20}");

  private Marks() {}

  static String of(String id, Instant committed, String clock) {
    Matcher parts = ID.matcher(id);
    String time =
        clock.isEmpty()
            ? Long.toString(ChronoUnit.MICROS.between(Instant.EPOCH, committed))
            : clock;
    if (!parts.matches() || !MICROSECONDS.matcher(time).matches()) {
      return "";
    }
    String part = Objects.requireNonNullElse(parts.group(3), "0");
    return String.join(
        "-",
        padded(time, 20),
        padded(parts.group(1), 20),
        padded(parts.group(2), 20),
        padded(part, 5));
  }

  private static String padded(String digits, int width) {
    return "0".repeat(width - digits.length()) + digits;
  }
}
