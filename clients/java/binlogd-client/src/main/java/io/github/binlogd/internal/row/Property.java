package io.github.binlogd.internal.row;

import com.fasterxml.jackson.annotation.JsonAlias;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.JsonDeserializer;
import com.fasterxml.jackson.databind.JsonMappingException;
import com.fasterxml.jackson.databind.deser.AbstractDeserializer;
import com.fasterxml.jackson.databind.deser.CreatorProperty;
import com.fasterxml.jackson.databind.deser.SettableBeanProperty;
import com.fasterxml.jackson.databind.deser.impl.UnsupportedTypeDeserializer;
import io.github.binlogd.MayBeAbsent;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/**
 * A component of a record, or a setter or field of a bean, that takes a column.
 *
 * @param names those of {@code JsonProperty} and {@code JsonAlias}
 * @param ownNames those of its setter and its field
 * @param named whether it takes only the former, and not the latter with other underscores
 */
record Property(
    SettableBeanProperty slot,
    ColumnReader reader,
    List<String> names,
    List<String> ownNames,
    boolean named,
    boolean mayBeAbsent) {
  static Property of(
      RowMapper mapper, JavaType row, SettableBeanProperty slot, List<String> ownNames)
      throws JsonMappingException {
    JavaType type = slot.getType();
    JsonDeserializer<Object> deserializer =
        slot.hasValueTypeDeserializer()
            ? mapper.context(null).findRootValueDeserializer(type)
            : slot.getValueDeserializer();
    if (type.getRawClass().getName().startsWith("tools.jackson.")) {
      throw RowMapper.unusable(
          row,
          slot.getName()
              + " is a type of Jackson 3; use a record, a Map, a String or Jackson 2's JsonNode");
    }
    if (deserializer instanceof AbstractDeserializer
        || deserializer instanceof UnsupportedTypeDeserializer) {
      throw RowMapper.unusable(
          row,
          "no column can be read into %s %s; change its type, or give it @JsonDeserialize or @JsonIgnore"
              .formatted(type.toCanonical(), slot.getName()));
    }
    boolean annotated = slot.getAnnotation(MayBeAbsent.class) != null;
    if (annotated && type.isPrimitive()) {
      throw RowMapper.unusable(
          row, slot.getName() + " is @MayBeAbsent, so it cannot be a primitive");
    }
    boolean mayBeAbsent =
        annotated
            || (!type.isPrimitive() && row.getRawClass().isAnnotationPresent(MayBeAbsent.class));

    List<String> names = new ArrayList<>(List.of(slot.getName()));
    JsonAlias aliases = slot.getAnnotation(JsonAlias.class);
    if (aliases != null) {
      names.addAll(List.of(aliases.value()));
    }
    JsonProperty explicit = slot.getAnnotation(JsonProperty.class);
    String target =
        "%s %s.%s"
            .formatted(
                type.getRawClass().getSimpleName(),
                row.getRawClass().getSimpleName(),
                slot.getName());
    return new Property(
        slot,
        new ColumnReader(mapper, deserializer, target),
        names,
        ownNames,
        explicit != null && !explicit.value().isEmpty(),
        mayBeAbsent);
  }

  boolean takes(String column) {
    return names.stream().anyMatch(column::equalsIgnoreCase)
        || (!named && ownNames.stream().map(Property::loosely).anyMatch(loosely(column)::equals));
  }

  /** Returns a name without its case and underscores. */
  private static String loosely(String name) {
    return name.replace("_", "").toLowerCase(Locale.ROOT);
  }

  boolean isArgument() {
    return slot instanceof CreatorProperty;
  }
}
