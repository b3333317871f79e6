package io.github.binlogd.internal.durable;

import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;
import io.github.binlogd.TableName;
import io.github.binlogd.internal.event.TablePattern;
import io.github.binlogd.internal.nats.ConsumerConfig;
import io.github.binlogd.internal.nats.Wire;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;

/**
 * Says how far a durable's copies can be trusted. It is stored before the durable moves past the
 * message that changed it, and messages that come again leave it as they did the first time.
 */
public final class Ledger {
  private static final String KEY = "binlogd.copies";

  /** The patterns whose tables all have entries. */
  private final Set<String> listed = new LinkedHashSet<>();

  private final Map<TableName, CopiedTable> tables = new LinkedHashMap<>();

  /** Takes a ledger that it cannot read for an empty one, which has everything copied again. */
  public static Ledger of(ConsumerConfig durable) {
    try {
      return Wire.read(durable.metadata(KEY), Stored.class).map(Ledger::of).orElseGet(Ledger::new);
    } catch (IllegalArgumentException | NoSuchElementException notATable) {
      return new Ledger();
    }
  }

  private static Ledger of(Stored stored) {
    var ledger = new Ledger();
    ledger.listed.addAll(stored.listed());
    stored
        .tables()
        .forEach(
            (name, entry) -> {
              TablePattern pattern = TablePattern.parse(name);
              ledger.put(
                  new TableName(
                      pattern.literalDb().orElseThrow(), pattern.literalTable().orElseThrow()),
                  entry);
            });
    return ledger;
  }

  static boolean isIn(ConsumerConfig durable) {
    return !durable.metadata(KEY).isEmpty();
  }

  /** Is for when messages were missed. They may have been rows of a snapshot, or new tables. */
  static ConsumerConfig distrust(ConsumerConfig durable) {
    if (!isIn(durable)) {
      return durable;
    }
    Ledger ledger = of(durable);
    ledger.listed.clear();
    ledger.tables.replaceAll((table, entry) -> entry.end(false).want());
    return ledger.storeIn(durable);
  }

  public ConsumerConfig storeIn(ConsumerConfig durable) {
    return durable.withMetadata(KEY, encode());
  }

  public String encode() {
    Map<String, CopiedTable> byName = new TreeMap<>();
    tables.forEach((table, entry) -> byName.put(TablePattern.exactly(table).toString(), entry));
    return Wire.write(new Stored(List.copyOf(listed), byName));
  }

  public boolean isListed(TablePattern pattern) {
    return listed.contains(pattern.toString());
  }

  /** Notes the tables that a pattern matches at the source, unless another instance was quicker. */
  public void list(TablePattern pattern, List<TableName> matches) {
    if (listed.add(pattern.toString())) {
      matches.forEach(table -> put(table, entry(table).orElse(CopiedTable.UNCOPIED).want()));
    }
  }

  public Map<TableName, CopiedTable> tables() {
    return Collections.unmodifiableMap(tables);
  }

  public Optional<CopiedTable> entry(TableName table) {
    return Optional.ofNullable(tables.get(table));
  }

  public void put(TableName table, CopiedTable entry) {
    tables.put(table, entry);
  }

  public void forget(TableName table) {
    tables.remove(table);
  }

  /** Its tables go by the patterns that name just them. */
  @JsonInclude(JsonInclude.Include.NON_EMPTY)
  record Stored(
      @JsonSetter(nulls = Nulls.AS_EMPTY) List<String> listed,
      @JsonSetter(nulls = Nulls.AS_EMPTY, contentNulls = Nulls.FAIL)
          Map<String, CopiedTable> tables) {}
}
