package io.github.binlogd.internal.copy;

import java.time.Instant;
import java.time.temporal.ChronoField;
import java.util.HexFormat;

/** Names places in a stream. Those in a stream that was made anew sort after all before. */
final class CopyMarks {
  private CopyMarks() {}

  static String of(String stream, long sequence) {
    return HexFormat.of().toHexDigits(createdMicros(stream)) + HexFormat.of().toHexDigits(sequence);
  }

  private static long createdMicros(String stream) {
    int at = stream.indexOf('@');
    if (at < 0) {
      return 0; // it is a test's
    }
    Instant created = Instant.parse(stream.substring(at + 1));
    return created.getEpochSecond() * 1_000_000 + created.getLong(ChronoField.MICRO_OF_SECOND);
  }
}
