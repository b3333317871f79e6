package io.github.binlogd.internal.event;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.binlogd.TableName;
import java.net.URLDecoder;
import java.util.Optional;

/** Builds and reads the names that binlogd uses in NATS. */
public final class Subjects {
  /** Stands for the table in an event about a whole database. */
  private static final String NO_TABLE = "%";

  private Subjects() {}

  public static String stream(String env) {
    return "BINLOG_" + env;
  }

  /** Encodes a name as one token, which is never a wildcard. */
  public static String token(String name) {
    if (name.isEmpty()) {
      return NO_TABLE;
    }
    StringBuilder token = new StringBuilder();
    for (int c : name.codePoints().toArray()) {
      if (".*>%".indexOf(c) < 0 && !Character.isSpaceChar(c) && !Character.isISOControl(c)) {
        token.appendCodePoint(c);
        continue;
      }
      for (byte b : Character.toString(c).getBytes(UTF_8)) {
        token.append("%%%02X".formatted(b));
      }
    }
    return token.toString();
  }

  /** Reads the subject of an event, a notice or a backfill. Any other gives nothing. */
  public static Optional<Topic> parse(String subject) {
    String[] tokens = subject.split("\\.", -1);
    int count = tokens.length;
    if (count != 5 && count != 6) {
      return Optional.empty();
    }
    try {
      if (tokens[0].equals("binlog")) {
        int partition = count == 6 ? Integer.parseInt(tokens[5]) : 0;
        return Optional.of(new Topic(table(tokens[2], tokens[3]), tokens[4], partition));
      }
      if (tokens[0].equals("binlogd")
          && tokens[2].equals(count == 5 ? Topic.NOTICE : Topic.BACKFILL)) {
        return Optional.of(new Topic(table(tokens[count - 2], tokens[count - 1]), tokens[2], 0));
      }
      return Optional.empty();
    } catch (IllegalArgumentException notOurs) {
      return Optional.empty();
    }
  }

  private static TableName table(String db, String table) {
    return new TableName(name(db), name(table));
  }

  private static String name(String token) {
    // URLDecoder is made for forms, in which a plus is a space.
    return token.equals(NO_TABLE) ? "" : URLDecoder.decode(token.replace("+", "%2B"), UTF_8);
  }

  /** Names a table for a log or an error, with its control characters encoded. */
  public static String describe(TableName name) {
    return name.table().isEmpty() ? token(name.db()) : token(name.db()) + "." + token(name.table());
  }

  public static String describe(Topic topic) {
    return topic.op() + " of " + describe(topic.table());
  }
}
