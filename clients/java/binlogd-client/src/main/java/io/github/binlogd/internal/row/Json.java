package io.github.binlogd.internal.row;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import io.github.binlogd.RowMappingException;
import java.io.IOException;
import java.io.StringWriter;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A JSON value that is left as its bytes, which it shares with the message that it came in. */
public final class Json {
  /** A row can be as large as the source allows, so only the depth keeps Jackson's limit. */
  private static final JsonFactory FACTORY =
      JsonFactory.builder()
          .disable(JsonFactory.Feature.CHARSET_DETECTION)
          .streamReadConstraints(
              StreamReadConstraints.builder()
                  .maxStringLength(Integer.MAX_VALUE)
                  .maxNameLength(Integer.MAX_VALUE)
                  .build())
          .build();

  private final byte[] bytes;
  private final int start;
  private final int end;

  private Json(byte[] bytes, int start, int end) {
    this.bytes = bytes;
    this.start = start;
    this.end = end;
  }

  /** Wraps bytes that nobody changes afterwards. They are checked only when they are read. */
  public static Json of(byte[] bytes) {
    return new Json(bytes, 0, bytes.length);
  }

  public static Json of(String text) {
    return of(text.getBytes(UTF_8));
  }

  public JsonParser parser() throws IOException {
    return FACTORY.createParser(bytes, start, end - start);
  }

  /** Returns the value at which this one's {@link #parser} stands, and moves to its last token. */
  public Json slice(JsonParser parser) throws IOException {
    int first = (int) parser.currentTokenLocation().getByteOffset();
    parser.skipChildren().finishToken();
    return new Json(bytes, start + first, start + (int) parser.currentLocation().getByteOffset());
  }

  /** Returns an object's members, in their order. */
  public Map<String, Json> members() {
    Map<String, Json> members = new LinkedHashMap<>();
    try (JsonParser parser = object()) {
      for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
        parser.nextToken();
        members.put(name, slice(parser));
      }
    } catch (IOException quotesValues) {
      throw notAnObject();
    }
    return members;
  }

  /** Returns an object's members, with values as {@link io.github.binlogd.Change} describes. */
  public Map<String, Object> toMap() {
    try (JsonParser parser = object()) {
      return readObject(parser);
    } catch (IOException quotesValues) {
      throw notAnObject();
    }
  }

  /** Returns a parser that stands at the start of this object. */
  JsonParser object() throws IOException {
    JsonParser parser = parser();
    if (parser.nextToken() != JsonToken.START_OBJECT) {
      parser.close();
      throw notAnObject();
    }
    return parser;
  }

  static RowMappingException notAnObject() {
    return new RowMappingException("a row is not a JSON object");
  }

  /** Reads the value at a parser, with numbers that are exact and whose class is predictable. */
  static Object readValue(JsonParser parser) throws IOException {
    return switch (parser.currentToken()) {
      case START_OBJECT -> readObject(parser);
      case START_ARRAY -> readArray(parser);
      case VALUE_NUMBER_INT -> readInteger(parser);
      case VALUE_NUMBER_FLOAT -> parser.getDecimalValue();
      case VALUE_TRUE, VALUE_FALSE -> parser.getBooleanValue();
      case VALUE_NULL -> null;
      default -> parser.getText();
    };
  }

  private static Number readInteger(JsonParser parser) throws IOException {
    if (parser.getNumberType() == JsonParser.NumberType.BIG_INTEGER) {
      return parser.getBigIntegerValue();
    }
    return parser.getLongValue();
  }

  private static Map<String, Object> readObject(JsonParser parser) throws IOException {
    Map<String, Object> members = new LinkedHashMap<>();
    for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
      parser.nextToken();
      members.put(name, readValue(parser));
    }
    return members;
  }

  private static List<Object> readArray(JsonParser parser) throws IOException {
    List<Object> elements = new ArrayList<>();
    while (parser.nextToken() != JsonToken.END_ARRAY) {
      elements.add(readValue(parser));
    }
    return elements;
  }

  /** Writes the object or array at a parser as text, with its numbers spelled as they were. */
  static String readText(JsonParser parser) throws IOException {
    StringWriter text = new StringWriter();
    try (JsonGenerator generator = FACTORY.createGenerator(text)) {
      generator.copyCurrentEvent(parser);
      while (!generator.getOutputContext().inRoot()) {
        if (parser.nextToken().isNumeric()) {
          generator.writeNumber(parser.getText());
        } else {
          generator.copyCurrentEvent(parser);
        }
      }
    }
    return text.toString();
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof Json json
        && Arrays.equals(bytes, start, end, json.bytes, json.start, json.end);
  }

  @Override
  public int hashCode() {
    return ByteBuffer.wrap(bytes, start, end - start).hashCode();
  }

  @Override
  public String toString() {
    return new String(bytes, start, end - start, UTF_8);
  }
}
