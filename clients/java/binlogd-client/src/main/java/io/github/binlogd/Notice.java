package io.github.binlogd;

import java.time.Instant;
import java.util.List;
import java.util.Map;

/**
 * Tells of a table what its events do not. Texts, maps and lists that do not apply are empty.
 *
 * @param kind one of the constants here, or a kind that a later binlogd has added
 * @param reason why the table is stale, such as {@code ddl} or {@code unselected}
 * @param action what a cascade did: {@code delete} or {@code update}
 * @param where the columns that pick a cascade's rows, with values as in {@link Change}
 * @param set the values that a cascade gave those rows
 * @param snapshot the snapshot's id
 * @param consumer the consumer that a backfill is for
 * @param from the first key of a snapshot of a range
 * @param to its last key
 * @param complete at a snapshot's end, that a row in its range does not exist unless it has been
 *     read, inserted or updated since the begin
 * @param sequence as {@link Change#sequence}
 */
public record Notice(
    String id,
    String kind,
    TableName table,
    Instant time,
    String reason,
    String action,
    Map<String, Object> where,
    Map<String, Object> set,
    String snapshot,
    String consumer,
    List<String> from,
    List<String> to,
    boolean complete,
    long sequence) {
  /** Rows of the table may have changed without events. */
  public static final String STALE = "stale";

  /** A foreign key has changed the rows that match {@link #where}. */
  public static final String CASCADE = "cascade";

  public static final String SNAPSHOT_BEGIN = "snapshot_begin";
  public static final String SNAPSHOT_END = "snapshot_end";

  /** Leaves out the values, which do not belong in a log. */
  @Override
  public String toString() {
    return kind + " notice of " + table + " at sequence " + sequence;
  }
}
