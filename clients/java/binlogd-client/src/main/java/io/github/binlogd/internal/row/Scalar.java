package io.github.binlogd.internal.row;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.JsonDeserializer;
import com.fasterxml.jackson.databind.util.ClassUtil;
import java.io.IOException;
import java.util.function.Function;

/** Reads one type of value strictly, where Jackson would wrap, truncate or give null. */
final class Scalar<T> extends JsonDeserializer<T> {
  /** Reads the value at a parser. Any unchecked exception means that it does not fit. */
  interface Reader<T> {
    T read(JsonParser parser) throws IOException;
  }

  private final Class<?> type;
  private final String expected;
  private final Reader<T> reader;

  /** {@code expected} completes the sentence "it is not …". */
  Scalar(Class<?> type, String expected, Reader<T> reader) {
    this.type = type;
    this.expected = expected;
    this.reader = reader;
  }

  /** Makes a reader from a function of a string or of a number's digits, which it treats alike. */
  static <T> Reader<T> ofText(Function<String, T> parse) {
    return parser -> {
      if (parser.currentToken().isStructStart()) {
        throw new IllegalArgumentException();
      }
      return parse.apply(parser.getText());
    };
  }

  @Override
  public T deserialize(JsonParser parser, DeserializationContext context) throws IOException {
    try {
      return reader.read(parser);
    } catch (RuntimeException quotesValue) {
      throw new Misfit(parser, "it is not " + expected);
    }
  }

  @Override
  public T getNullValue(DeserializationContext context) throws Misfit {
    if (type.isPrimitive()) {
      String wrapper = ClassUtil.wrapperType(type).getSimpleName();
      throw new Misfit(context.getParser(), "it is NULL; use " + wrapper + " in place of " + type);
    }
    return null;
  }

  @Override
  public Class<?> handledType() {
    return type;
  }
}
