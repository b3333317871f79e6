package io.github.binlogd.internal.event;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import io.github.binlogd.RowMappingException;
import io.github.binlogd.TableName;
import io.github.binlogd.internal.row.IsoTimes;
import io.github.binlogd.internal.row.Json;
import java.io.IOException;
import java.time.DateTimeException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;

/**
 * The members of an event, a notice or a backfill. Those that it lacks are null or empty. They are
 * set only while it is parsed.
 */
final class Body {
  /** The message that the slices are of. */
  final Json json;

  final int size;

  String id;
  String gtid;
  Instant time = Instant.EPOCH;
  Json key;
  Json before;
  Json after;
  List<String> changed = List.of();
  boolean partial;
  boolean commit;
  String action;
  String sql;
  TableName from;
  ObjectRef object;
  List<Json> rows = List.of();
  List<String> keyColumns = List.of();

  Body(byte[] bytes) {
    json = Json.of(bytes);
    size = bytes.length;
  }

  static Body parse(byte[] bytes, Topic topic) {
    Body body = new Body(bytes);
    try (JsonParser parser = body.json.parser()) {
      parser.nextToken();
      expect(parser, JsonToken.START_OBJECT);
      for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
        if (parser.nextToken() != JsonToken.VALUE_NULL || name.equals("source")) {
          body.set(name, parser, topic);
        }
      }
      parser.nextToken();
      expect(parser, null);
    } catch (IOException | DateTimeException | RowMappingException quotesValues) {
      throw notAnEvent();
    }
    return body;
  }

  private void set(String name, JsonParser parser, Topic topic) throws IOException {
    switch (name) {
      case "id" -> id = text(parser);
      case "gtid" -> gtid = text(parser);
      case "ts" -> time = IsoTimes.instant(text(parser));
      case "key" -> key = row(parser);
      case "before" -> before = row(parser);
      case "after" -> after = row(parser);
      case "changed" -> changed = list(parser, Body::text);
      case "partial" -> partial = parser.getBooleanValue();
      case "commit" -> commit = parser.getBooleanValue();
      case "action" -> action = text(parser);
      case "sql" -> sql = text(parser);
      case "rows" -> rows = list(parser, this::row);
      case "key_columns" -> keyColumns = list(parser, Body::text);
      case "object" -> {
        Map<String, Object> place = row(parser).toMap();
        object = new ObjectRef(text(place, "bucket"), text(place, "name"));
      }
      case "from" -> {
        if (topic.op().equals(Topic.NOTICE)) {
          parser.skipChildren(); // the first key of a snapshot's range
        } else {
          Map<String, Object> old = row(parser).toMap();
          from = new TableName(text(old, "db"), text(old, "table"));
        }
      }
      case "source" -> throw new DebeziumFormatException();
      default -> parser.skipChildren();
    }
  }

  private Json row(JsonParser parser) throws IOException {
    expect(parser, JsonToken.START_OBJECT);
    return json.slice(parser);
  }

  private static String text(JsonParser parser) throws IOException {
    expect(parser, JsonToken.VALUE_STRING);
    return parser.getText();
  }

  /** Returns a member that is a string, or the empty one if it is absent. */
  static String text(Map<String, Object> members, String name) {
    if (!(members.getOrDefault(name, "") instanceof String text)) {
      throw notAnEvent();
    }
    return text;
  }

  private interface Element<T> {
    T read(JsonParser parser) throws IOException;
  }

  private static <T> List<T> list(JsonParser parser, Element<T> element) throws IOException {
    expect(parser, JsonToken.START_ARRAY);
    List<T> elements = new ArrayList<>();
    while (parser.nextToken() != JsonToken.END_ARRAY) {
      elements.add(element.read(parser));
    }
    return Collections.unmodifiableList(elements);
  }

  private static void expect(JsonParser parser, JsonToken token) {
    if (parser.currentToken() != token) {
      throw notAnEvent();
    }
  }

  static UnreadableException notAnEvent() {
    return new UnreadableException("the message is not an event");
  }
}
