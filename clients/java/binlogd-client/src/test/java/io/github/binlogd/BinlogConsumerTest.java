package io.github.binlogd;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.binlogd.test.History;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class BinlogConsumerTest {
  record Order(long id, String status) {}

  private final List<String> calls = new ArrayList<>();

  private class Inserts implements TableHandler<Order> {
    @Override
    public void onInsert(Change change, Order order) throws Exception {
      calls.add("insert " + order.id());
    }
  }

  private class Copy implements CopyHandler<Order> {
    @Override
    public void upsert(TableName table, List<Order> rows, String mark) {
      calls.add(
          "upsert "
              + rows.stream().map(row -> row.id() + row.status()).toList()
              + " at "
              + Long.parseLong(mark, 16));
    }

    @Override
    public void delete(TableName table, List<Map<String, Object>> keys) {
      calls.add("delete " + keys);
    }

    @Override
    public void sweep(TableName table, String mark) {
      calls.add("sweep before " + Long.parseLong(mark, 16));
    }
  }

  private static BinlogConsumer.Builder builder(Handler handler) {
    return BinlogConsumer.builder("prod", "billing")
        .subscribe(Subscription.of(handler, "shop.orders"));
  }

  private static String order(int id, String status) {
    return "{\"id\": %d, \"status\": \"%s\"}".formatted(id, status);
  }

  private static void assertRefused(BinlogConsumer.Builder builder, String complaint) {
    assertThatIllegalArgumentException()
        .isThrownBy(builder::build)
        .withMessageContaining(complaint);
  }

  @Test
  void wrongSettingsAreRefused() {
    var handler = new Inserts();
    assertRefused(BinlogConsumer.builder("a.b", "billing"), "env is \"a.b\"");
    assertRefused(BinlogConsumer.builder("prod", null), "name is");
    assertRefused(BinlogConsumer.builder("prod", "billing"), "at least one subscription");
    assertRefused(builder(handler).domain("a.b"), "domain is");
    assertRefused(builder(handler).ackWait(Duration.ofMillis(999)), "ackWait");
    assertRefused(builder(handler).concurrency(0), "concurrency");
    assertRefused(builder(handler).maxAttempts(0), "maxAttempts");
    assertRefused(builder(handler).onGiveUp((change, failure) -> {}), "set maxAttempts");
    assertRefused(builder(handler).partitions(1, -1), "numbered from 0");
    assertRefused(builder(handler).since(Instant.MAX), "since");
    assertRefused(builder(handler).subscribe(Subscription.of(handler, "orders")), "[orders]");
    assertRefused(builder(handler).subscribe(Subscription.of(handler)), "no pattern");
  }

  @Test
  void handlersThatExcludeEachOtherAreRefused() {
    TransactionHandler transactions = changes -> {};
    assertRefused(builder(new Copy()).partitions(0), "all partitions");
    assertRefused(builder(transactions).partitions(0), "all partitions");
    assertRefused(
        builder(new Copy()).subscribe(Subscription.of(transactions, "a.b")), "cannot share");
  }

  @Test
  @SuppressWarnings({"UnusedMethod", "UnusedVariable"}) // which is the mistake
  void aMethodThatWouldNeverBeCalledIsRefused() {
    class Nothing implements TableHandler<Order> {}
    class OneRow extends Inserts {
      void onUpdate(Change change, Order after) {}
    }
    class BesideAnInheritedOne extends Inserts {
      void onInsert(Order order) {}
    }
    class WrongCascade extends Copy {
      void cascade(TableName table, Map<String, Object> where) {}
    }
    assertRefused(builder(new Nothing()), "overrides no method");
    assertRefused(
        builder(new OneRow()),
        "onUpdate(Change, Order) does not override TableHandler.onUpdate(Change, T, T)");
    assertRefused(builder(new BesideAnInheritedOne()), "onInsert(Order) does not override");
    assertRefused(builder(new WrongCascade()), "does not override CopyHandler.cascade");
  }

  interface TakesDeletes extends TableHandler<Order> {
    void note(String call);

    @Override
    default void onDelete(Change change, Order order) {
      note("delete " + order.id());
    }
  }

  @Test
  void aChangeGoesToTheFirstHandlerThatHasOrInheritsAMethodForIt() {
    class Heir extends Inserts implements TakesDeletes {
      @Override
      public void note(String call) {
        calls.add(call);
      }
    }
    var rest =
        Subscription.batch(
            "shop.*", Order.class, changes -> calls.add("batch of " + changes.size()));
    History history =
        new History()
            .insert("shop.orders", order(1, "a"))
            .update("shop.orders", order(1, "a"), order(1, "b"))
            .insert("shop.returns", order(2, "a"))
            .insert("other.orders", order(3, "a"))
            .delete("shop.orders", order(1, "b"));
    assertRefused(builder(new Heir()).subscribe(rest), "both want each insert");
    builder(new Heir()).subscribe(rest).allowOverlaps().build().deliver(history.changes());
    assertThat(calls).containsExactly("insert 1", "batch of 2", "delete 1");
  }

  @Test
  void noHandlerMayStarveACopy() {
    Subscription wider = Subscription.of(new Copy(), "shop.*");
    assertRefused(builder(new Inserts()).subscribe(wider).allowOverlaps(), "both want each insert");
    assertRefused(
        builder(new Copy()).subscribe(Subscription.of(new Copy(), "shop.orders")).allowOverlaps(),
        "both want");
    builder(new Copy())
        .subscribe(wider)
        .allowOverlaps()
        .build()
        .deliver(new History().truncate("shop.other").changes());
    assertThat(calls).containsExactly("sweep before 1");
  }

  @Test
  void aTransactionEndsAtAnotherTablesChange() {
    TransactionHandler handler =
        changes -> calls.add(changes.stream().map(Change::sequence).toList().toString());
    History history =
        new History()
            .insert("shop.orders", order(1, "a"))
            .insert("shop.orders", order(2, "a"))
            .insert("shop.other", order(3, "a"))
            .commit()
            .insert("shop.orders", order(4, "a"));
    builder(handler).build().deliver(history.changes());
    assertThat(calls).containsExactly("[1, 2]", "[4]");
  }

  @Test
  void theFirstFailureEndsADeliveryAndIsToldToEveryListener() {
    var failure = new IOException("the disk is full");
    class Failing extends Inserts {
      @Override
      public void onInsert(Change change, Order order) throws IOException {
        throw failure;
      }
    }
    List<Attempt> attempts = new ArrayList<>();
    AttemptListener listener = (change, attempt) -> attempts.add(attempt);
    BinlogConsumer consumer =
        builder(new Failing()).onAttempt(listener).onAttempt(listener).build();
    List<Change> changes =
        new History()
            .insert("shop.orders", order(1, "a"))
            .insert("shop.orders", order(2, "a"))
            .changes();
    assertThatThrownBy(() -> consumer.deliver(changes))
        .isInstanceOf(BinlogException.class)
        .hasCause(failure)
        .hasMessageNotContaining("disk");
    assertThat(attempts)
        .extracting(Attempt::failure)
        .containsExactly(Optional.of(failure), Optional.of(failure));
  }

  @Test
  void aCopyGetsTheLastWordOnEachKey() {
    History history =
        new History()
            .insert("shop.orders", order(1, "a"))
            .update("shop.orders", order(1, "a"), order(2, "b"))
            .delete("shop.orders", order(3, "a"))
            .insert("shop.orders", order(3, "c"))
            .truncate("shop.orders");
    builder(new Copy()).build().deliver(history.changes());
    assertThat(calls).containsExactly("delete [{id=1}]", "upsert [2b, 3c] at 1", "sweep before 5");
  }

  @Test
  void aCopyIsSweptOnlyAfterAWholeSnapshotOfItsOwn() {
    BinlogConsumer consumer = builder(new Copy()).build();
    Stream.of(
            "'snapshot_end', 'snapshot': 'unbegun', 'complete': true",
            "'snapshot_begin', 'snapshot': 'range', 'from': ['1']",
            "'snapshot_end', 'snapshot': 'range', 'complete': true",
            "'snapshot_begin', 'snapshot': 'theirs', 'for': 'search'",
            "'snapshot_end', 'snapshot': 'theirs', 'complete': true",
            "'snapshot_begin', 'snapshot': 'failed'",
            "'snapshot_end', 'snapshot': 'failed', 'complete': false",
            "'snapshot_begin', 'snapshot': 'cut'",
            "'stale', 'reason': 'unselected'",
            "'snapshot_end', 'snapshot': 'cut', 'complete': true",
            "'snapshot_begin', 'snapshot': 'ours', 'for': 'billing'",
            "'snapshot_end', 'snapshot': 'ours', 'for': 'billing', 'complete': true")
        .map(
            members ->
                History.notice("shop.orders", ("{'notice': " + members + "}").replace('\'', '"')))
        .forEach(consumer::deliver);
    assertThat(calls).containsExactly("sweep before 11");
  }

  @Test
  void aConsumerThatWasNeverStartedCloses() {
    BinlogConsumer consumer = builder(new Copy()).build();
    assertThat(consumer.status())
        .isEqualTo(new Status(Status.State.NEW, Optional.empty(), OptionalLong.empty(), false));
    consumer.close();
    consumer.close();
    assertThat(consumer.status().state()).isEqualTo(Status.State.STOPPED);
  }
}
