package io.github.binlogd;

import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * One change to one row or table, and its place in the stream.
 *
 * <p>In the maps, a value is null, a String, a Boolean, a Long, a BigInteger where a Long is too
 * small, a BigDecimal, or a List or Map of these.
 */
public interface Change {
  /** Returns an opaque id, which is the same whichever replica published the change. */
  String id();

  Op op();

  String db();

  /** Returns the table's name, which is empty for DDL about a whole database. */
  String table();

  /** Returns the transaction. A read has none, and nor does a source without GTIDs. */
  Optional<String> gtid();

  /** Returns when the source committed the change, or when a snapshot read the row. */
  Instant time();

  /** Returns the key of the new row, or of the removed one. It is empty if the table has none. */
  Map<String, Object> key();

  /** Returns the columns that an update has changed. */
  List<String> changed();

  /** Tells whether this is the last event of its transaction, among those of all tables. */
  boolean commit();

  /** Tells whether the new row lacks columns, which the source did not log. */
  boolean partial();

  /** Returns what DDL did: create, alter, rename or drop. */
  Optional<String> action();

  /** Returns the statement of DDL or a truncate. */
  Optional<String> sql();

  /** Returns the old name of a renamed table. */
  Optional<TableName> from();

  /** Returns the columns of the old row that the source logged. It is empty if there is no row. */
  Map<String, Object> before();

  /** Returns the columns of the new row that the source logged. It is empty if there is no row. */
  Map<String, Object> after();

  /**
   * Reads the old row of an update or a delete as a {@link TableHandler} gets it.
   *
   * @throws RowMappingException if there is no such row, or it does not fit the type
   */
  <T> T before(Class<T> type);

  /**
   * Reads the new row of an insert, an update or a read as a {@link TableHandler} gets it. A column
   * that an update logged only in the old row has its old value.
   *
   * @throws RowMappingException if there is no such row, or it does not fit the type
   */
  <T> T after(Class<T> type);

  /** Identifies the stream. It changes when the stream is made anew, which restarts sequences. */
  String stream();

  /** Returns a number that grows, with holes, from one event of a {@link #stream} to the next. */
  long sequence();

  /** Returns the partition, which is zero if binlogd has no {@code nats.partitions}. */
  int partition();

  /**
   * Returns 68 ASCII characters that sort after those of the earlier changes to the same table. A
   * change that comes again has no greater mark than before. It is empty for a read.
   */
  String mark();
}
