package io.github.binlogd;

import java.util.List;
import java.util.Map;

/**
 * Keeps a copy of some tables, such as a search index or a cache. The library asks binlogd for the
 * rows that exist, applies every change, and reads a table again whenever rows may have changed
 * without events.
 *
 * <p>Each row of the copy keeps the mark with which it was last written. These marks are 32 ASCII
 * characters, and sort as text. Every method may be called again with what it has had.
 *
 * @param <T> as in {@link TableHandler}
 */
public non-sealed interface CopyHandler<T> extends Handler {
  /** Writes each row in place of any with the same key. No key comes twice in a call. */
  void upsert(TableName table, List<T> rows, String mark) throws Exception;

  /** Removes the rows with these keys, as far as there are any. */
  void delete(TableName table, List<Map<String, Object>> keys) throws Exception;

  /** Removes the table's rows whose marks sort before this one. */
  void sweep(TableName table, String mark) throws Exception;

  /**
   * Does what a foreign key has done to the rows that match {@code where}: gives them the values in
   * {@code set} and leaves their marks, or removes them if {@code set} is empty. Unless this is
   * overridden, each cascade has the whole table read again.
   */
  default void cascade(TableName table, Map<String, Object> where, Map<String, Object> set)
      throws Exception {}

  /** As {@link TableHandler#onDdl}. */
  default void onDdl(Change change) throws Exception {}

  /** Is called once after each start, when every table has been copied whole by any instance. */
  default void onReady() {}

  /**
   * Is called at once, and then every minute, for a copied table that binlogd has stopped
   * publishing. Its rows stay as they are until binlogd selects it again.
   *
   * @return true to do without the table instead, after removing its rows
   */
  default boolean onUnselected(TableName table) {
    return false;
  }

  /** Bounds the rows of one call. */
  default int maxChanges() {
    return 1000;
  }
}
