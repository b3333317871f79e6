package io.github.binlogd.internal.row;

import com.fasterxml.jackson.annotation.JsonAutoDetect;
import com.fasterxml.jackson.annotation.PropertyAccessor;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.JsonMappingException;
import com.fasterxml.jackson.databind.MapperFeature;
import com.fasterxml.jackson.databind.Module;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.cfg.CoercionAction;
import com.fasterxml.jackson.databind.cfg.CoercionInputShape;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.deser.DefaultDeserializationContext;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.datatype.jdk8.Jdk8Module;
import java.lang.reflect.Type;
import java.time.ZoneId;
import java.util.List;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentMap;

/** Makes and keeps the readers of row types. It is thread-safe. */
public final class RowMapper {
  private final ObjectMapper mapper;
  private final ConcurrentMap<Type, RowReader<?>> readers = new ConcurrentHashMap<>();

  /** The application's modules come last, so that they can replace any way of reading. */
  public RowMapper(ZoneId zone, List<Module> modules) {
    mapper =
        JsonMapper.builder()
            .annotationIntrospector(new Annotations())
            // A field that Jackson could not see would stay null without a word.
            .visibility(PropertyAccessor.FIELD, JsonAutoDetect.Visibility.ANY)
            .disable(
                MapperFeature.USE_GETTERS_AS_SETTERS, MapperFeature.ALLOW_FINAL_FIELDS_AS_MUTATORS)
            .enable(MapperFeature.PROPAGATE_TRANSIENT_MARKER)
            .disable(
                DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES,
                DeserializationFeature.ACCEPT_FLOAT_AS_INT)
            .enable(
                DeserializationFeature.FAIL_ON_NULL_FOR_PRIMITIVES,
                DeserializationFeature.FAIL_ON_NUMBERS_FOR_ENUMS,
                DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
            .disable(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES)
            .withCoercionConfigDefaults(
                coercion ->
                    coercion.setCoercion(CoercionInputShape.EmptyString, CoercionAction.Fail))
            .addModules(new Jdk8Module(), new Values(zone))
            .addModules(modules)
            .build();
  }

  /**
   * Returns the reader of a record, a bean or a map.
   *
   * @throws IllegalArgumentException if rows cannot be read into the type
   */
  @SuppressWarnings({
    "unchecked",
    "TypeParameterUnusedInFormals"
  }) // each is kept under its own type
  public <T> RowReader<T> reader(Type type) {
    return (RowReader<T>) readers.computeIfAbsent(type, this::newReader);
  }

  private RowReader<?> newReader(Type type) {
    JavaType row = mapper.constructType(type);
    try {
      return row.isMapLikeType() ? new MapReader(this, row) : new BeanReader(this, row);
    } catch (JsonMappingException e) {
      throw unusable(row, e.getOriginalMessage());
    }
  }

  static IllegalArgumentException unusable(JavaType row, String reason) {
    return new IllegalArgumentException(
        "rows cannot be read into " + row.toCanonical() + ": " + reason);
  }

  /** Returns what one thread needs to call deserializers on a parser. */
  DeserializationContext context(JsonParser parser) {
    if (parser != null) {
      parser.setCodec(mapper);
    }
    DefaultDeserializationContext blueprint =
        (DefaultDeserializationContext) mapper.getDeserializationContext();
    return blueprint.createInstance(mapper.getDeserializationConfig(), parser, null);
  }
}
