package io.github.binlogd.internal.durable;

import io.github.binlogd.Op;
import io.github.binlogd.internal.event.Subjects;
import io.github.binlogd.internal.event.TablePattern;
import io.github.binlogd.internal.event.Topic;
import io.github.binlogd.internal.nats.Wire;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A set of claims, and the subject filters that follow from it. */
public record Claims(Set<Claim> all) {
  /** The order of UTF-8. An instance takes filters in any other order for different ones. */
  private static final Comparator<String> BY_CODE_POINT =
      Comparator.comparing(text -> text.codePoints().toArray(), Arrays::compare);

  private static final Pattern ESCAPED_BY_GO = Pattern.compile("[<>&\\x{2028}\\x{2029}]");

  private static final String ANY = "*";

  public Claims {
    all = Set.copyOf(all);
  }

  /** Returns nothing for a text that is not a list of claims. */
  static Optional<Claims> decode(String json) {
    try {
      return Wire.read(json, String[].class)
          .map(
              texts -> new Claims(Stream.of(texts).map(Claims::parse).collect(Collectors.toSet())));
    } catch (IllegalArgumentException e) {
      return Optional.empty();
    }
  }

  /** Spells them as the Go library does, which would otherwise store them again. */
  String encode() {
    String json = Wire.write(all.stream().map(Claim::toString).sorted(BY_CODE_POINT).toList());
    return ESCAPED_BY_GO
        .matcher(json)
        .replaceAll(match -> "\\\\u" + HexFormat.of().toHexDigits(match.group().charAt(0)));
  }

  public boolean cover(Topic topic) {
    return all.stream().anyMatch(claim -> claim.covers(topic));
  }

  Claims plus(Claims others) {
    return new Claims(Stream.concat(all.stream(), others.all.stream()).collect(Collectors.toSet()));
  }

  Claims only(Predicate<Claim> keep) {
    return new Claims(all.stream().filter(keep).collect(Collectors.toSet()));
  }

  /** Returns filters that let through all that is claimed. */
  List<String> filters(DurableSettings settings) {
    List<String> filters = new ArrayList<>();
    for (String table : tables()) {
      String prefix = "binlog." + settings.env() + "." + table;
      if (settings.partitions().isEmpty()) {
        filters.add(prefix + ".>");
      }
      settings.partitions().forEach(partition -> filters.add(prefix + ".*." + partition));
    }
    filters.sort(BY_CODE_POINT);
    filters.addAll(noticeFilters(settings));
    return filters;
  }

  /** Returns filters for the claimed notices and backfills, and for the events of all tables. */
  public List<String> filtersWithAllEvents(DurableSettings settings) {
    List<String> filters = noticeFilters(settings);
    filters.add("binlog." + settings.env() + ".>");
    return filters;
  }

  private List<String> noticeFilters(DurableSettings settings) {
    List<String> tables = only(claim -> claim.op().equals(Topic.NOTICE)).tables();
    // They come in the order of the filters for the same tables' events.
    tables.sort(Comparator.comparing(table -> table + ".>", BY_CODE_POINT));
    String prefix = "binlogd." + settings.env() + ".";
    List<String> filters = new ArrayList<>();
    for (String table : tables) {
      filters.add(prefix + Topic.NOTICE + "." + table);
      filters.add(prefix + Topic.BACKFILL + "." + settings.name() + "." + table);
    }
    return filters;
  }

  /**
   * Returns the claimed tables as pairs of a subject's tokens. NATS refuses filters that overlap,
   * so a wildcard takes the place of the names under it.
   */
  private List<String> tables() {
    Map<String, Set<String>> byDb = new HashMap<>();
    for (Claim claim : all) {
      Set<String> tables =
          byDb.computeIfAbsent(token(claim.pattern().literalDb()), db -> new HashSet<>());
      tables.add(token(claim.pattern().literalTable()));
      if (claim.op().equals(Topic.op(Op.DDL))) {
        tables.add(Subjects.token("")); // statements about the database itself
      }
    }
    if (byDb.containsKey(ANY)) {
      byDb = Map.of(ANY, Set.of(ANY));
    }
    List<String> pairs = new ArrayList<>();
    byDb.forEach(
        (db, tables) ->
            (tables.contains(ANY) ? Set.of(ANY) : tables)
                .forEach(table -> pairs.add(db + "." + table)));
    return pairs;
  }

  private static String token(Optional<String> literal) {
    return literal.map(Subjects::token).orElse(ANY);
  }

  private static Claim parse(String text) {
    int space = text == null ? -1 : text.indexOf(' ');
    if (space < 0) {
      throw new IllegalArgumentException("not a claim");
    }
    return new Claim(text.substring(0, space), TablePattern.parse(text.substring(space + 1)));
  }
}
