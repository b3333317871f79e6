package io.github.binlogd.test;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.util.RawValue;
import io.github.binlogd.Change;
import io.github.binlogd.Notice;
import io.github.binlogd.Op;
import io.github.binlogd.RowMappingException;
import io.github.binlogd.TableName;
import io.github.binlogd.internal.event.Envelope;
import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.event.TablePattern;
import io.github.binlogd.internal.event.Topic;
import io.github.binlogd.internal.row.Json;
import io.github.binlogd.internal.row.RowMapper;
import java.net.URLEncoder;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Makes changes for testing handlers with {@code BinlogConsumer.deliver}, which needs no server.
 *
 * <p>Rows are JSON objects, written as binlogd writes them, so a test also shows whether they fit
 * the application's types. A table is db.table. Changes have the time of their commit, so those of
 * a later history have greater marks.
 *
 * <pre>{@code
 * List<Change> changes = new History()
 *     .insert("shop.orders", "{\"id\": 7, \"status\": \"new\"}")
 *     .commit()
 *     .delete("shop.orders", "{\"id\": 7, \"status\": \"new\"}")
 *     .changes();
 * }</pre>
 */
public final class History {
  private record Pending(
      Op op, TableName table, Map<String, Json> before, Map<String, Json> after) {}

  private final ObjectMapper writer = new ObjectMapper();
  private final RowMapper rows = new RowMapper(ZoneOffset.UTC, List.of());
  private final List<Change> changes = new ArrayList<>();
  private final List<Pending> transaction = new ArrayList<>();
  private List<String> key = List.of("id");
  private int committed;
  private Instant time = now();

  /** Names the columns of the primary key for what is committed from now on. It is id at first. */
  public History key(String... columns) {
    key = List.of(columns);
    return this;
  }

  public History insert(String table, String row) {
    return add(new Pending(Op.INSERT, name(table), Map.of(), columns(row)));
  }

  public History update(String table, String before, String after) {
    return add(new Pending(Op.UPDATE, name(table), columns(before), columns(after)));
  }

  public History delete(String table, String row) {
    return add(new Pending(Op.DELETE, name(table), columns(row), Map.of()));
  }

  public History truncate(String table) {
    return add(new Pending(Op.TRUNCATE, name(table), Map.of(), Map.of()));
  }

  /** Adds a row of a snapshot, after committing what came before. */
  public History read(String table, String row) {
    commit();
    Pending read = new Pending(Op.READ, name(table), Map.of(), columns(row));
    publish(read, "snapshot-test/" + (changes.size() + 1), writer.createObjectNode());
    return this;
  }

  /** Ends the transaction of the changes since the last commit. */
  public History commit() {
    if (transaction.isEmpty()) {
      return this;
    }
    committed++;
    time = Collections.max(List.of(time, now()));
    String gtid = "00000000-0000-0000-0000-000000000001:" + committed;
    Map<TableName, Integer> counts = new HashMap<>();
    for (int i = 0; i < transaction.size(); i++) {
      Pending change = transaction.get(i);
      int number = counts.merge(change.table(), 1, Integer::sum);
      String id = gtid + "/" + URLEncoder.encode(change.table().toString(), UTF_8) + "/" + number;
      publish(
          change,
          id,
          writer.createObjectNode().put("gtid", gtid).put("commit", i == transaction.size() - 1));
    }
    transaction.clear();
    return this;
  }

  /** Commits, and returns all the changes so far. */
  public List<Change> changes() {
    commit();
    return List.copyOf(changes);
  }

  /**
   * Makes a notice.
   *
   * @param json its members as binlogd writes them, such as {@code {"notice": "stale", "reason":
   *     "ddl"}}
   */
  public static Notice notice(String table, String json) {
    Envelope envelope =
        new Envelope(new Topic(name(table), Topic.NOTICE, 0), "notice-test", "", "test", 1);
    return Event.parse(json.getBytes(UTF_8), envelope, new RowMapper(ZoneOffset.UTC, List.of()))
        .notice();
  }

  private static Instant now() {
    return Instant.now().truncatedTo(ChronoUnit.MICROS);
  }

  private History add(Pending change) {
    transaction.add(change);
    return this;
  }

  private void publish(Pending change, String id, ObjectNode body) {
    body.put("ts", time.toString());
    Map<String, Json> row = new HashMap<>(change.before());
    row.putAll(change.after());
    Map<String, Json> keyColumns = new LinkedHashMap<>();
    key.stream()
        .filter(row::containsKey)
        .forEach(column -> keyColumns.put(column, row.get(column)));
    put(body, "key", keyColumns);
    put(body, "before", change.before());
    put(body, "after", change.after());
    if (change.op() == Op.UPDATE) {
      ArrayNode changed = body.putArray("changed");
      change.after().keySet().stream()
          .filter(column -> !change.after().get(column).equals(change.before().get(column)))
          .forEach(changed::add);
    }
    Topic topic = new Topic(change.table(), Topic.op(change.op()), 0);
    changes.add(
        Event.parse(
            body.toString().getBytes(UTF_8),
            new Envelope(topic, id, "", "test", changes.size() + 1L),
            rows));
  }

  private static void put(ObjectNode body, String name, Map<String, Json> columns) {
    if (!columns.isEmpty()) {
      ObjectNode row = body.putObject(name);
      columns.forEach((column, value) -> row.putRawValue(column, new RawValue(value.toString())));
    }
  }

  private static Map<String, Json> columns(String row) {
    try {
      return Json.of(row).members();
    } catch (RowMappingException e) {
      throw new IllegalArgumentException(
          "write a row as a JSON object, such as {\"id\": 7}, not as " + row, e);
    }
  }

  private static TableName name(String table) {
    TablePattern pattern = TablePattern.parse(table);
    if (pattern.literalDb().isEmpty() || pattern.literalTable().isEmpty()) {
      throw new IllegalArgumentException("name one table, without a wildcard: " + table);
    }
    return new TableName(pattern.literalDb().get(), pattern.literalTable().get());
  }
}
