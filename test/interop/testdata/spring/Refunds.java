package example;

import io.github.binlogd.Change;
import io.github.binlogd.TableHandler;
import io.github.binlogd.spring.BinlogSubscriber;
import java.time.Instant;
import org.springframework.jdbc.core.JdbcTemplate;

/** The subscriber that the example's next version adds. It shares the example's durable. */
@BinlogSubscriber("shop.refunds")
class Refunds implements TableHandler<Refunds.Refund> {
  record Refund(long id, Instant createdAt) {}

  private final JdbcTemplate jdbc;

  Refunds(JdbcTemplate jdbc) {
    this.jdbc = jdbc;
  }

  @Override
  public void onInsert(Change change, Refund refund) {
    jdbc.update(
        "REPLACE INTO seen_refunds VALUES (?, ?)", refund.id(), refund.createdAt().getEpochSecond());
  }
}
