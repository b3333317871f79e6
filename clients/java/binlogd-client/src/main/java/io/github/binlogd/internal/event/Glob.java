package io.github.binlogd.internal.event;

import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * The part of a {@link TablePattern} for one name.
 *
 * @param pieces its literal texts, between which anything may stand
 */
record Glob(List<String> pieces) {
  /** Of LIKE patterns, regular expressions and lists. Taken literally, they would match nothing. */
  private static final String RESERVED = "%?\\[]{}()|^+,;\"'";

  private static final Pattern UNPRINTABLE = Pattern.compile("[\\p{Z}\\p{C}]");

  /** Unicode's Quotation_Mark, which {@link Pattern} does not know. */
  private static final Pattern QUOTE =
      Pattern.compile(
          "[\\u00AB\\u00BB\\u2018-\\u201F\\u2039\\u203A\\u2E42\\u300C-\\u300F\\u301D-\\u301F\\uFE41-\\uFE44\\uFF02\\uFF07\\uFF62\\uFF63]");

  static boolean needsQuoting(int c) {
    String text = Character.toString(c);
    return RESERVED.contains(text)
        || UNPRINTABLE.matcher(text).matches()
        || QUOTE.matcher(text).matches();
  }

  Optional<String> literal() {
    return pieces.size() == 1 ? Optional.of(pieces.get(0)) : Optional.empty();
  }

  boolean matches(String name) {
    String first = pieces.get(0);
    if (pieces.size() == 1 || !name.startsWith(first)) {
      return name.equals(first);
    }
    int position = first.length();
    for (String piece : pieces.subList(1, pieces.size() - 1)) {
      int found = name.indexOf(piece, position);
      if (found < 0) {
        return false;
      }
      position = found + piece.length();
    }
    return name.substring(position).endsWith(pieces.get(pieces.size() - 1));
  }

  /** Tells whether some name matches both. */
  boolean overlaps(Glob other) {
    if (literal().isPresent() || other.literal().isPresent()) {
      return matches(other.sample()) || other.matches(sample());
    }
    // Between the first and the last pieces, a name has room for all the others of both.
    String first = pieces.get(0);
    String otherFirst = other.pieces.get(0);
    String last = pieces.get(pieces.size() - 1);
    String otherLast = other.pieces.get(other.pieces.size() - 1);
    return (first.startsWith(otherFirst) || otherFirst.startsWith(first))
        && (last.endsWith(otherLast) || otherLast.endsWith(last));
  }

  /** Returns a name that stands for all that match, since only a wildcard can match its NULs. */
  String sample() {
    return String.join("\0", pieces);
  }

  @Override
  public String toString() {
    return pieces.stream().map(Glob::quoted).collect(Collectors.joining("*"));
  }

  private static String quoted(String piece) {
    boolean plain = piece.codePoints().noneMatch(c -> ".*`".indexOf(c) >= 0 || needsQuoting(c));
    return plain ? piece : "`" + piece.replace("`", "``") + "`";
  }
}
