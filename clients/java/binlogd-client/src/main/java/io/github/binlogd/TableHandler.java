package io.github.binlogd;

/**
 * Takes the changes of some tables one at a time. Override the methods that you need; the events of
 * the others are passed over.
 *
 * @param <T> a record, a bean or a {@code Map<String, Object>} that a row is read into
 */
public non-sealed interface TableHandler<T> extends Handler {
  default void onInsert(Change change, T row) throws Exception {}

  default void onUpdate(Change change, T before, T after) throws Exception {}

  default void onDelete(Change change, T row) throws Exception {}

  /** Takes a row of a snapshot, which it may have seen before. */
  default void onRead(Change change, T row) throws Exception {}

  default void onTruncate(Change change) throws Exception {}

  /** Also takes statements about the tables' database. A rename goes by the new name. */
  default void onDdl(Change change) throws Exception {}

  /** Takes word of rows that changed without events, and of snapshots that begin and end. */
  default void onNotice(Notice notice) throws Exception {}
}
