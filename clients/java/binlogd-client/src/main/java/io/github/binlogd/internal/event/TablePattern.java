package io.github.binlogd.internal.event;

import io.github.binlogd.TableName;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/**
 * Selects tables as db.table, where * stands for any run of characters and backticks quote. Its
 * text is the same as in the Go library, since both store it in a durable's claims.
 */
public final class TablePattern {
  /** These are matched only by a pattern that spells their name out. */
  private static final Set<String> SYSTEM_SCHEMAS =
      Set.of("mysql", "sys", "information_schema", "performance_schema");

  private final Glob db;
  private final Glob table;

  private TablePattern(Glob db, Glob table) {
    this.db = db;
    this.table = table;
  }

  public static TablePattern exactly(TableName name) {
    return new TablePattern(new Glob(List.of(name.db())), new Glob(List.of(name.table())));
  }

  /**
   * Reads a pattern.
   *
   * @throws IllegalArgumentException with the cause and the remedy
   */
  public static TablePattern parse(String text) {
    List<Glob> names = names(text);
    if (names.contains(new Glob(List.of("")))) {
      throw wrong(text, "a name is empty; write db.table, with * for any");
    }
    if (names.size() == 1) {
      throw wrong(
          text,
          "write db.table, such as %1$s.* for a database or *.%1$s for a table"
              .formatted(names.get(0)));
    }
    if (names.size() > 2) {
      throw wrong(text, "more than one dot; put a name that holds a dot in backticks");
    }
    return new TablePattern(names.get(0), names.get(1));
  }

  /** Splits a pattern at the dots outside backticks. */
  private static List<Glob> names(String text) {
    List<Glob> names = new ArrayList<>();
    List<String> pieces = new ArrayList<>();
    StringBuilder piece = new StringBuilder();
    boolean quoted = false;
    int[] characters = (text.strip() + ".").codePoints().toArray();
    for (int i = 0; i < characters.length; i++) {
      int c = characters[i];
      if (c == 0) {
        throw wrong(text, "a name cannot hold NUL");
      } else if (quoted && c == '`' && characters[i + 1] == '`') {
        piece.append('`');
        i++;
      } else if (c == '`') {
        quoted = !quoted;
      } else if (quoted) {
        piece.appendCodePoint(c);
      } else if (c == '*') {
        if (pieces.isEmpty() || !piece.isEmpty()) {
          pieces.add(piece.toString());
        }
        piece.setLength(0);
      } else if (c == '.') {
        pieces.add(piece.toString());
        names.add(new Glob(List.copyOf(pieces)));
        pieces.clear();
        piece.setLength(0);
      } else if (Glob.needsQuoting(c)) {
        throw wrong(
            text,
            "unexpected '%c'; the only wildcard is *, and a name that holds that character goes in backticks"
                .formatted(c));
      } else {
        piece.appendCodePoint(c);
      }
    }
    if (quoted) {
      throw wrong(text, "a backtick is not closed");
    }
    return names;
  }

  private static IllegalArgumentException wrong(String text, String reason) {
    return new IllegalArgumentException("pattern \"" + text + "\": " + reason);
  }

  /** Tells whether it selects a table, or for a whole database, whether it could select one. */
  public boolean matches(TableName name) {
    if (SYSTEM_SCHEMAS.contains(name.db()) && db.literal().isEmpty()) {
      return false;
    }
    return db.matches(name.db()) && (name.table().isEmpty() || table.matches(name.table()));
  }

  /** Tells whether some table could match both. */
  public boolean overlaps(TablePattern other) {
    Optional<String> named = db.literal().or(other.db::literal);
    if (named.isPresent()) {
      TableName database = new TableName(named.get(), "");
      return matches(database) && other.matches(database) && table.overlaps(other.table);
    }
    return db.overlaps(other.db) && table.overlaps(other.table);
  }

  /** Tells whether it matches every table that the other does. */
  public boolean covers(TablePattern other) {
    return matches(new TableName(other.db.sample(), other.table.sample()));
  }

  /** Returns the database's name, unless that has a wildcard. */
  public Optional<String> literalDb() {
    return db.literal();
  }

  /** Returns the table's name, unless that has a wildcard. */
  public Optional<String> literalTable() {
    return table.literal();
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof TablePattern pattern
        && db.equals(pattern.db)
        && table.equals(pattern.table);
  }

  @Override
  public int hashCode() {
    return Objects.hash(db, table);
  }

  @Override
  public String toString() {
    return db + "." + table;
  }
}
