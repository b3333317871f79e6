package example;

import io.github.binlogd.Change;
import io.github.binlogd.TableHandler;
import io.github.binlogd.spring.BinlogSubscriber;
import java.math.BigDecimal;
import java.math.BigInteger;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

/**
 * Adding an amount twice would be wrong, so this applies each change exactly once: the transaction
 * that changes a total also records the change's mark.
 */
@BinlogSubscriber("shop.orders")
@Transactional(rollbackFor = Exception.class)
class CustomerTotals implements TableHandler<CustomerTotals.Order> {
  private static final String NAME = "customer-totals";

  /** A BIGINT UNSIGNED can exceed a long. */
  record Order(BigInteger customerId, BigDecimal total) {}

  private final JdbcTemplate jdbc;
  private final Marks marks;

  CustomerTotals(JdbcTemplate jdbc, Marks marks) {
    this.jdbc = jdbc;
    this.marks = marks;
  }

  @Override
  public void onInsert(Change change, Order order) {
    if (marks.advance(NAME, change)) {
      add(order.customerId(), order.total());
    }
  }

  @Override
  public void onUpdate(Change change, Order before, Order after) {
    if (marks.advance(NAME, change)) {
      add(before.customerId(), before.total().negate());
      add(after.customerId(), after.total());
    }
  }

  @Override
  public void onDelete(Change change, Order order) {
    if (marks.advance(NAME, change)) {
      add(order.customerId(), order.total().negate());
    }
  }

  @Override
  public void onTruncate(Change change) {
    if (marks.advance(NAME, change)) {
      jdbc.update("DELETE FROM customer_totals"); // TRUNCATE would commit
    }
  }

  private void add(BigInteger customer, BigDecimal amount) {
    jdbc.update(
        "INSERT INTO customer_totals VALUES (?, ?) ON DUPLICATE KEY UPDATE total = total + ?",
        new BigDecimal(customer),
        amount,
        amount);
  }
}
