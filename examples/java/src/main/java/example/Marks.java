package example;

import io.github.binlogd.Change;
import io.github.binlogd.spring.BinlogdProperties;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;

/** Keeps the mark of the last change that each subscriber has applied, for each table. */
@Component
class Marks {
  private static final String ROW = " WHERE consumer = ? AND db = ? AND tbl = ?";

  private record Applied(String mark, String stream) {}

  private final JdbcTemplate jdbc;

  Marks(JdbcTemplate jdbc, BinlogdProperties settings) {
    boolean isConcurrent = settings.concurrency() != null && settings.concurrency() > 1;
    boolean isPartitioned = settings.partitions() != null && !settings.partitions().isEmpty();
    if (isConcurrent || isPartitioned) {
      throw new IllegalStateException(
          "with one mark for each table, a change that is overtaken would pass for a repeat;"
              + " remove binlogd.concurrency and binlogd.partitions, or keep a mark for each row");
    }
    this.jdbc = jdbc;
  }

  /**
   * Records a change in the caller's transaction, and returns false if it is a repeat.
   *
   * @param consumer tells the subscriber's marks from those of others, and must never change
   */
  @Transactional(propagation = Propagation.MANDATORY)
  public boolean advance(String consumer, Change change) {
    Applied last = lock(consumer, change);
    boolean isNew = change.mark().compareTo(last.mark()) > 0;
    // Only a repeat shows that a new stream joins up with the old one.
    if (isNew && !change.stream().equals(last.stream())) {
      throw new IllegalStateException(
          "the stream was made anew and repeats no change that was applied, so some may be missing;"
              + " have them replayed, or if none is, set applied_marks.stream to "
              + change.stream());
    }
    jdbc.update(
        "UPDATE applied_marks SET mark = ?, stream = ?" + ROW,
        isNew ? change.mark() : last.mark(),
        change.stream(),
        consumer,
        change.db(),
        change.table());
    return isNew;
  }

  /** The lock also holds off an instance that woke from a pause with a change that is taken. */
  private Applied lock(String consumer, Change change) {
    jdbc.update(
        "INSERT INTO applied_marks VALUES (?, ?, ?, '', ?) ON DUPLICATE KEY UPDATE mark = mark",
        consumer,
        change.db(),
        change.table(),
        change.stream());
    return jdbc.queryForObject(
        "SELECT mark, stream FROM applied_marks" + ROW + " FOR UPDATE",
        (row, number) -> new Applied(row.getString("mark"), row.getString("stream")),
        consumer,
        change.db(),
        change.table());
  }
}
