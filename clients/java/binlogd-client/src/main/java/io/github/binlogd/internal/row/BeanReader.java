package io.github.binlogd.internal.row;

import com.fasterxml.jackson.annotation.JsonUnwrapped;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.JsonMappingException;
import com.fasterxml.jackson.databind.deser.BeanDeserializer;
import com.fasterxml.jackson.databind.deser.SettableBeanProperty;
import com.fasterxml.jackson.databind.deser.ValueInstantiator;
import com.fasterxml.jackson.databind.deser.impl.FieldProperty;
import com.fasterxml.jackson.databind.deser.impl.MethodProperty;
import com.fasterxml.jackson.databind.introspect.BeanPropertyDefinition;
import com.fasterxml.jackson.databind.util.ClassUtil;
import io.github.binlogd.RowMappingException;
import io.github.binlogd.TableName;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentMap;
import java.util.stream.Stream;

/** Reads a row into a record or a bean. Jackson finds the properties, and this fills every one. */
final class BeanReader implements RowReader<Object> {
  private static final int NO_PROPERTY = -1;

  /** Bounds what is remembered of the columns of tables that come and go. */
  private static final int MAX_COLUMNS = 16_384;

  private final RowMapper mapper;
  private final JavaType type;
  private final ValueInstantiator instantiator;
  private final List<Property> properties = new ArrayList<>();

  /** The constructor's arguments before any is read, which those with JsonIgnore keep. */
  private final Object[] blankArguments;

  private final ConcurrentMap<String, Integer> propertyOfColumn = new ConcurrentHashMap<>();

  BeanReader(RowMapper mapper, JavaType type) throws JsonMappingException {
    this.mapper = mapper;
    this.type = type;
    DeserializationContext context = mapper.context(null);
    BeanDeserializer bean = beanDeserializer(context, type);
    instantiator = bean.getValueInstantiator();

    SettableBeanProperty[] parameters = instantiator.getFromObjectArguments(context.getConfig());
    blankArguments =
        parameters == null ? new Object[0] : Stream.of(parameters).map(BeanReader::blank).toArray();

    // Jackson lists a property once more for each of its aliases.
    Map<String, SettableBeanProperty> named = new LinkedHashMap<>();
    bean.creatorProperties().forEachRemaining(slot -> named.putIfAbsent(slot.getName(), slot));
    bean.properties().forEachRemaining(slot -> named.putIfAbsent(slot.getName(), slot));
    List<SettableBeanProperty> slots = List.copyOf(named.values());
    for (SettableBeanProperty slot : slots) {
      if (!slot.isIgnorable() && slots.stream().noneMatch(setter -> sets(setter, slot))) {
        List<String> ownNames =
            slots.stream()
                .filter(other -> other.equals(slot) || sets(slot, other))
                .map(SettableBeanProperty::getName)
                .toList();
        properties.add(Property.of(mapper, type, slot, ownNames));
      }
    }
    if (properties.isEmpty()) {
      throw RowMapper.unusable(type, "it has no component, setter or field that is not final");
    }
  }

  private static BeanDeserializer beanDeserializer(DeserializationContext context, JavaType type)
      throws JsonMappingException {
    if (!(context.findRootValueDeserializer(type) instanceof BeanDeserializer bean)
        || !(bean.getValueInstantiator().canCreateFromObjectWith()
            || bean.getValueInstantiator().canCreateUsingDefault())) {
      throw RowMapper.unusable(
          type,
          "use a record, a Map<String, Object>, or a class that is not inner and has a constructor without parameters or a @JsonCreator");
    }
    for (BeanPropertyDefinition property : context.getConfig().introspect(type).findProperties()) {
      if (property.couldDeserialize() && property.getMutator().hasAnnotation(JsonUnwrapped.class)) {
        throw RowMapper.unusable(
            type,
            property.getName()
                + " is @JsonUnwrapped; give each column a property of the row's own");
      }
    }
    return bean;
  }

  private static Object blank(SettableBeanProperty parameter) {
    Class<?> type = parameter.getType().getRawClass();
    return type.isPrimitive() ? ClassUtil.defaultValue(type) : null;
  }

  /**
   * Jackson takes the field {@code eTag} and {@code setETag} for two properties, and so it does
   * {@code isDeleted} and {@code setDeleted}.
   */
  private static boolean sets(SettableBeanProperty setter, SettableBeanProperty field) {
    String name = field.getName();
    return setter instanceof MethodProperty
        && field instanceof FieldProperty
        && (name.equalsIgnoreCase(setter.getName())
            || name.equalsIgnoreCase("is" + setter.getName()));
  }

  @Override
  public Object read(List<Json> images, TableName table) {
    Object[] values = new Object[properties.size()];
    String[] columns = new String[properties.size()]; // where each value came from
    for (Json image : images) {
      try (JsonParser parser = image.object()) {
        readColumns(parser, table, values, columns);
      } catch (IOException quotesValues) {
        throw Json.notAnObject();
      }
      if (!Arrays.asList(columns).contains(null)) {
        break;
      }
    }
    for (int i = 0; i < columns.length; i++) {
      Property property = properties.get(i);
      if (columns[i] == null && !property.mayBeAbsent()) {
        throw new RowMappingException(
            ("a row of %s has no column for %s; name its column with @JsonProperty, mark it @MayBeAbsent if some rows"
                    + " lack it, or mark it @JsonIgnore if it is no column")
                .formatted(table, property.reader().target()));
      }
    }
    try {
      return create(values, columns);
    } catch (IOException e) {
      // The root is what the application's own constructor or setter threw.
      throw new RowMappingException(
          "%s refuses a row of %s".formatted(type.getRawClass().getSimpleName(), table),
          ClassUtil.getRootCause(e));
    }
  }

  private void readColumns(JsonParser parser, TableName table, Object[] values, String[] columns)
      throws IOException {
    DeserializationContext context = mapper.context(parser);
    for (String column = parser.nextFieldName(); column != null; column = parser.nextFieldName()) {
      parser.nextToken();
      int i = propertyOf(column);
      if (i == NO_PROPERTY || column.equals(columns[i])) {
        parser.skipChildren();
        continue;
      }
      ColumnReader reader = properties.get(i).reader();
      if (columns[i] != null) {
        throw new RowMappingException(
            "columns %s and %s of %s both match %s; name one with @JsonProperty"
                .formatted(columns[i], column, table, reader.target()));
      }
      columns[i] = column;
      values[i] = reader.read(parser, context, table, column);
    }
  }

  private int propertyOf(String column) {
    Integer known = propertyOfColumn.get(column);
    if (known != null) {
      return known;
    }
    List<Property> takers = properties.stream().filter(property -> property.takes(column)).toList();
    // A property that names the column goes before one that only resembles it.
    if (takers.stream().anyMatch(Property::named)) {
      takers = takers.stream().filter(Property::named).toList();
    }
    if (takers.size() > 1) {
      throw new RowMappingException(
          "both %s and %s match the column %s; name the column of each with @JsonProperty"
              .formatted(takers.get(0).reader().target(), takers.get(1).reader().target(), column));
    }
    int found = takers.isEmpty() ? NO_PROPERTY : properties.indexOf(takers.get(0));
    if (propertyOfColumn.size() < MAX_COLUMNS) {
      propertyOfColumn.put(column, found);
    }
    return found;
  }

  private Object create(Object[] values, String[] columns) throws IOException {
    DeserializationContext context = mapper.context(null);
    Object[] arguments = blankArguments.clone();
    for (int i = 0; i < values.length; i++) {
      Property property = properties.get(i);
      if (property.isArgument()) {
        Object value = columns[i] == null ? property.reader().nullValue(context) : values[i];
        arguments[property.slot().getCreatorIndex()] = value;
      }
    }
    Object row =
        instantiator.canCreateFromObjectWith()
            ? instantiator.createFromObjectWith(context, arguments)
            : instantiator.createUsingDefault(context);
    for (int i = 0; i < values.length; i++) {
      Property property = properties.get(i);
      if (!property.isArgument() && columns[i] != null) {
        property.slot().set(row, values[i]);
      }
    }
    return row;
  }
}
