package io.github.binlogd.internal.row;

import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.BeanDescription;
import com.fasterxml.jackson.databind.DeserializationConfig;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.JsonDeserializer;
import com.fasterxml.jackson.databind.deser.BeanDeserializerModifier;
import com.fasterxml.jackson.databind.deser.std.DelegatingDeserializer;
import com.fasterxml.jackson.databind.deser.std.EnumDeserializer;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Reads the label {@code in progress} of an ENUM or a SET as the constant {@code IN_PROGRESS}. An
 * enum with a {@code JsonValue} or a {@code JsonCreator} is left to those.
 */
final class Labels extends BeanDeserializerModifier {
  @Override
  public JsonDeserializer<?> modifyEnumDeserializer(
      DeserializationConfig config,
      JavaType type,
      BeanDescription description,
      JsonDeserializer<?> standard) {
    if (!(standard instanceof EnumDeserializer) || description.findJsonValueAccessor() != null) {
      return new NeverNull(standard);
    }
    Class<?> enumClass = type.getRawClass();
    Map<String, Enum<?>> constants = new HashMap<>();
    for (Object each : enumClass.getEnumConstants()) {
      Enum<?> constant = (Enum<?>) each;
      constants.put(label(constant), constant);
    }
    // A column has few labels, and each spelling that fits is searched for only once.
    Map<String, Enum<?>> found = new ConcurrentHashMap<>(constants);
    return new Scalar<>(
        enumClass,
        "the label of a constant of " + enumClass.getSimpleName() + "; add one, or use a String",
        Scalar.ofText(label -> found.computeIfAbsent(label, key -> findSimilar(constants, key))));
  }

  /** A creator often answers an unknown code with null. */
  private static final class NeverNull extends DelegatingDeserializer {
    NeverNull(JsonDeserializer<?> delegate) {
      super(delegate);
    }

    @Override
    protected JsonDeserializer<?> newDelegatingInstance(JsonDeserializer<?> delegate) {
      return new NeverNull(delegate);
    }

    @Override
    public Object deserialize(JsonParser parser, DeserializationContext context)
        throws IOException {
      Object constant = super.deserialize(parser, context);
      if (constant == null) {
        throw new Misfit(
            parser, "no constant of " + handledType().getSimpleName() + " stands for it");
      }
      return constant;
    }
  }

  private static String label(Enum<?> constant) {
    try {
      JsonProperty named =
          constant.getDeclaringClass().getField(constant.name()).getAnnotation(JsonProperty.class);
      return named == null ? constant.name() : named.value();
    } catch (NoSuchFieldException e) {
      throw new AssertionError("every constant is a field", e);
    }
  }

  private static Enum<?> findSimilar(Map<String, Enum<?>> constants, String label) {
    String name = label.replace(' ', '_').replace('-', '_');
    List<String> similar = constants.keySet().stream().filter(name::equalsIgnoreCase).toList();
    if (similar.size() != 1) {
      throw new IllegalArgumentException();
    }
    return constants.get(similar.get(0));
  }
}
