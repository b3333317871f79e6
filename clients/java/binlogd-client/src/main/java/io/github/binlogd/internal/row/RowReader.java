package io.github.binlogd.internal.row;

import io.github.binlogd.TableName;
import java.util.List;

/** Reads rows into one type. It is thread-safe, and fails with {@link RowMappingException}. */
public interface RowReader<T> {
  /** Reads the first image, and takes any column that it lacks from the next. */
  T read(List<Json> images, TableName table);

  default T read(Json row, TableName table) {
    return read(List.of(row), table);
  }
}
