package io.github.binlogd.internal.row;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.JsonDeserializer;
import com.fasterxml.jackson.databind.JsonMappingException;
import com.fasterxml.jackson.databind.node.NullNode;
import com.fasterxml.jackson.databind.type.LogicalType;
import io.github.binlogd.RowMappingException;
import io.github.binlogd.TableName;
import java.io.IOException;
import java.util.Map;

/**
 * Reads the value of a column into one type.
 *
 * @param target names the place of the value in the row type, for messages
 */
record ColumnReader(RowMapper mapper, JsonDeserializer<Object> deserializer, String target) {
  Object read(JsonParser parser, DeserializationContext context, TableName table, String column) {
    try {
      if (parser.hasToken(JsonToken.VALUE_STRING) && isDocument(parser)) {
        return readDocument(parser.getText());
      }
      return deserialize(parser, context);
    } catch (IOException | RuntimeException quotesValue) {
      String reason =
          quotesValue instanceof Misfit misfit
              ? misfit.getOriginalMessage()
              : "reading it fails with " + quotesValue.getClass().getSimpleName();
      throw new RowMappingException(
          "the value of column %s of %s does not fit %s: %s%s"
              .formatted(column, table, target, place(quotesValue), reason));
    }
  }

  /** Names the property inside a document. The keys of a map are data, and are left out. */
  private static String place(Exception failure) {
    if (!(failure instanceof JsonMappingException inside) || inside.getPath().isEmpty()) {
      return "";
    }
    JsonMappingException.Reference last = inside.getPath().get(inside.getPath().size() - 1);
    boolean property = last.getFieldName() != null && !(last.getFrom() instanceof Map);
    return property ? "at " + last.getFieldName() + ", " : "in an element, ";
  }

  /** MariaDB's JSON, and JSON that is kept in a TEXT column, arrive as strings. */
  private boolean isDocument(JsonParser parser) throws IOException {
    LogicalType type = deserializer.logicalType();
    if (type == LogicalType.POJO) {
      // A class can also be made from a plain string.
      String text = parser.getText().strip();
      return text.startsWith("{") || text.equals("null");
    }
    return type == LogicalType.Map || type == LogicalType.Collection || type == LogicalType.Array;
  }

  private Object readDocument(String text) throws IOException {
    try (JsonParser parser = Json.of(text).parser()) {
      if (parser.nextToken() == null) {
        throw new Misfit(parser, "it is an empty text, not JSON; use a String");
      }
      Object document = deserialize(parser, mapper.context(parser));
      if (parser.nextToken() != null) {
        throw new Misfit(parser, "it has text after the JSON document; use a String");
      }
      return document;
    }
  }

  /** Returns what stands for NULL: null, or an empty Optional. */
  Object nullValue(DeserializationContext context) throws JsonMappingException {
    Object value = deserializer.getNullValue(context);
    return value instanceof NullNode ? null : value;
  }

  private Object deserialize(JsonParser parser, DeserializationContext context) throws IOException {
    if (parser.hasToken(JsonToken.VALUE_NULL)) {
      return nullValue(context);
    }
    return deserializer.deserialize(parser, context);
  }
}
