package io.github.binlogd.internal.row;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.JavaType;
import com.fasterxml.jackson.databind.JsonMappingException;
import io.github.binlogd.TableName;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Reads a row into a map from the columns' own names. */
final class MapReader implements RowReader<Map<String, Object>> {
  private final RowMapper mapper;
  private final ColumnReader values;

  MapReader(RowMapper mapper, JavaType type) throws JsonMappingException {
    if (!type.isTypeOrSuperTypeOf(LinkedHashMap.class)
        || !type.getKeyType().isTypeOrSuperTypeOf(String.class)) {
      throw RowMapper.unusable(type, "use Map<String, Object>");
    }
    JavaType value = type.getContentType();
    this.mapper = mapper;
    this.values =
        new ColumnReader(
            mapper, mapper.context(null).findRootValueDeserializer(value), value.toCanonical());
  }

  @Override
  public Map<String, Object> read(List<Json> images, TableName table) {
    Map<String, Object> row = new LinkedHashMap<>();
    for (Json image : images) {
      try (JsonParser parser = image.object()) {
        DeserializationContext context = mapper.context(parser);
        for (String column = parser.nextFieldName();
            column != null;
            column = parser.nextFieldName()) {
          parser.nextToken();
          if (row.containsKey(column)) {
            parser.skipChildren();
          } else {
            row.put(column, values.read(parser, context, table, column));
          }
        }
      } catch (IOException quotesValues) {
        throw Json.notAnObject();
      }
    }
    return row;
  }
}
