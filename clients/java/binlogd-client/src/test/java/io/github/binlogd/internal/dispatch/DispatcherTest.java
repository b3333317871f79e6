package io.github.binlogd.internal.dispatch;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.binlogd.BinlogException;
import io.github.binlogd.GiveUpHandler;
import io.github.binlogd.TableName;
import io.github.binlogd.internal.event.Envelope;
import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.event.Topic;
import io.github.binlogd.internal.flow.CallFailure;
import io.github.binlogd.internal.flow.Calls;
import io.github.binlogd.internal.flow.Signal;
import io.github.binlogd.internal.flow.StatusBoard;
import io.github.binlogd.internal.flow.TransientException;
import io.github.binlogd.internal.row.RowMapper;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.function.LongConsumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class DispatcherTest {
  private final ExecutorService workers = Executors.newCachedThreadPool();
  private final Signal windDown = new Signal();
  private final List<Long> finished = new CopyOnWriteArrayList<>();
  private final RowMapper mapper = new RowMapper(ZoneOffset.UTC, List.of());

  private record Taker(Grouping grouping, LongConsumer action) implements Receiver {
    @Override
    public void receive(List<Event> events, Calls calls) throws CallFailure {
      calls.run(() -> events.forEach(event -> action.accept(event.sequence())));
    }
  }

  @AfterEach
  void stopWorkers() {
    workers.shutdownNow();
  }

  private Item item(long sequence, String op, String members) {
    var envelope =
        new Envelope(
            new Topic(new TableName("a", "t"), op, 0), "g/t/" + sequence, "", "s", sequence);
    return Item.parse(
        ("{" + members.replace('\'', '"') + "}").getBytes(StandardCharsets.UTF_8),
        envelope,
        mapper);
  }

  private Item row(long sequence, int key) {
    return item(sequence, "insert", "'key': {'id': " + key + "}");
  }

  private Dispatcher dispatcher(RetryPolicy policy) {
    return dispatcher(policy, 4, () -> false);
  }

  private Dispatcher dispatcher(RetryPolicy policy, int concurrency, BooleanSupplier isOver) {
    var caller = new Caller((event, object) -> event, List.of());
    var retrier =
        new Retrier("d", caller, policy, new StatusBoard(false), new Calls(new Signal()), windDown);
    return new Dispatcher(job -> retrier.finish(job, 0), concurrency, workers, windDown, isOver);
  }

  private Receiver failingAt(long poison, Grouping grouping) {
    return new Taker(
        grouping,
        sequence -> {
          if (sequence == poison) {
            throw new StackOverflowError();
          }
          finished.add(sequence);
        });
  }

  @Test
  void onlyTheChangesOfOneRowHaveAKey() {
    assertThat(RowKey.of(item(1, "insert", "'key': {'id': 'ΟΔΟΣ'}")))
        .isPresent()
        .isEqualTo(RowKey.of(item(2, "delete", "'key': {'id': 'οδοσ'}")));
    assertThat(RowKey.of(item(1, "update", "'key': {'id': 1}, 'changed': ['note']")))
        .isEqualTo(RowKey.of(row(2, 1)));
    assertThat(RowKey.of(item(1, "update", "'key': {'id': 1}, 'changed': ['id']"))).isEmpty();
    assertThat(RowKey.of(item(1, "insert", "'object': {'bucket': 'b', 'name': 'n'}"))).isEmpty();
    assertThat(RowKey.of(item(1, "insert", "broken"))).isEmpty();
    assertThat(RowKey.of(item(1, "truncate", ""))).isEmpty();
    assertThat(RowKey.of(item(1, Topic.NOTICE, ""))).isEmpty();
  }

  @Test
  void aFailureInThePoolHoldsBackItsRowAndTheDurable() {
    Dispatcher dispatcher = dispatcher(new RetryPolicy(OptionalInt.of(1), Optional.empty()));
    Receiver receiver = failingAt(2, Grouping.SINGLE);
    List<Item> items = List.of(row(1, 1), row(2, 2), row(3, 2));
    assertThatThrownBy(
            () -> dispatcher.dispatch(() -> items.forEach(item -> dispatcher.add(receiver, item))))
        .isInstanceOf(BinlogException.class)
        .hasMessageContaining("gave up on event 2");
    assertThat(finished).containsExactly(1L);
    assertThat(dispatcher.firstUnfinished()).isEqualTo(2);
  }

  @Test
  void aBatchThatIsTakenApartKeepsItsProgress() {
    Dispatcher dispatcher = dispatcher(new RetryPolicy(OptionalInt.of(1), Optional.empty()));
    Receiver receiver = failingAt(2, new Grouping.Batch(10, Duration.ZERO));
    List<Item> items = List.of(row(1, 1), row(2, 2), row(3, 3));
    assertThatThrownBy(
            () -> dispatcher.dispatch(() -> items.forEach(item -> dispatcher.add(receiver, item))))
        .isInstanceOf(BinlogException.class);
    assertThat(dispatcher.firstUnfinished()).isEqualTo(2);
  }

  @Test
  void aFailureDuringAStopIsNotGivenUp() {
    GiveUpHandler skip = (change, failure) -> finished.add(change.sequence());
    Dispatcher dispatcher = dispatcher(new RetryPolicy(OptionalInt.of(1), Optional.of(skip)));
    windDown.raise();
    assertThatThrownBy(
            () ->
                dispatcher.dispatch(() -> dispatcher.add(failingAt(1, Grouping.SINGLE), row(1, 1))))
        .isInstanceOf(TransientException.class);
    assertThat(finished).isEmpty();
    assertThat(dispatcher.firstUnfinished()).isEqualTo(1);
  }

  static Stream<Arguments> waits() {
    var batch = new Grouping.Batch(10, Duration.ZERO);
    var transaction = new Grouping.Transaction(1000);
    return Stream.of(
        Arguments.of("for room in the pool", 2, Grouping.SINGLE, Grouping.SINGLE, "insert"),
        Arguments.of("as a barrier", 8, Grouping.SINGLE, Grouping.SINGLE, "truncate"),
        Arguments.of("for a batch", 1, batch, Grouping.SINGLE, "insert"),
        Arguments.of("for a batch, with a pool", 8, batch, Grouping.SINGLE, "insert"),
        Arguments.of("as a transaction", 8, Grouping.SINGLE, transaction, "insert"),
        Arguments.of("as a transaction for a batch", 1, batch, transaction, "insert"),
        Arguments.of("as a batch", 8, Grouping.SINGLE, batch, "insert"),
        Arguments.of(
            "as a batch behind another", 1, batch, new Grouping.Batch(5, Duration.ZERO), "insert"));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("waits")
  void anEventThatWaitsThroughAStopDoesNotBegin(
      String how, int concurrency, Grouping earlier, Grouping later, String laterOp) {
    var policy = new RetryPolicy(OptionalInt.empty(), Optional.empty());
    Dispatcher dispatcher = dispatcher(policy, concurrency, windDown::isRaised);
    var released = new CompletableFuture<Void>();
    LongConsumer action =
        sequence -> {
          released.join();
          finishAndStop(sequence);
        };
    dispatcher.dispatch(
        () -> {
          dispatcher.add(new Taker(earlier, action), row(1, 1));
          dispatcher.add(new Taker(earlier, action), row(2, 2));
          released.complete(null);
          dispatcher.add(
              new Taker(later, action), item(3, laterOp, "'key': {'id': 3}, 'commit': true"));
        });
    assertThat(finished).as(how).containsExactlyInAnyOrder(1L, 2L);
  }

  @Test
  void aStopBeginsABatchThatSparesRepeats() {
    Dispatcher dispatcher = dispatcher(new RetryPolicy(OptionalInt.empty(), Optional.empty()));
    Receiver outer = new Taker(new Grouping.Batch(10, Duration.ZERO), this::finishAndStop);
    Receiver inner = new Taker(new Grouping.Batch(10, Duration.ZERO), finished::add);
    dispatcher.dispatch(
        () -> {
          dispatcher.add(outer, row(1, 1));
          dispatcher.add(inner, row(2, 2));
          dispatcher.add(outer, row(3, 3));
        });
    assertThat(finished).containsExactly(1L, 3L, 2L);
  }

  @Test
  void aStopBeginsNoMorePartsOfABatch() {
    Dispatcher dispatcher = dispatcher(new RetryPolicy(OptionalInt.of(1), Optional.empty()));
    var hasFailed = new AtomicBoolean();
    LongConsumer action =
        sequence -> {
          if (!hasFailed.getAndSet(true)) {
            throw new IllegalStateException("busy");
          }
          finishAndStop(sequence);
        };
    Receiver receiver = new Taker(new Grouping.Batch(10, Duration.ZERO), action);
    List<Item> items = List.of(row(1, 1), row(2, 2));
    assertThatThrownBy(
            () -> dispatcher.dispatch(() -> items.forEach(item -> dispatcher.add(receiver, item))))
        .isInstanceOf(TransientException.class);
    assertThat(finished).containsExactly(1L);
    assertThat(dispatcher.firstUnfinished()).isEqualTo(2);
  }

  static Stream<Arguments> besideATransaction() {
    return Stream.of(
        Arguments.of(new Grouping.Batch(10, Duration.ZERO), List.of()),
        Arguments.of(Grouping.SINGLE, List.of(2L)));
  }

  @ParameterizedTest
  @MethodSource("besideATransaction")
  void aStopWithinAnOpenTransactionBeginsNothing(Grouping other, List<Long> begun) {
    var policy = new RetryPolicy(OptionalInt.empty(), Optional.empty());
    Dispatcher dispatcher = dispatcher(policy, 8, windDown::isRaised);
    var released = new CompletableFuture<Void>();
    LongConsumer action =
        sequence -> {
          released.join();
          finished.add(sequence);
        };
    Receiver receiver = new Taker(other, action);
    String fields = "'gtid': 'g:1', 'key': {'id': 1}";
    dispatcher.dispatch(
        () -> {
          dispatcher.add(
              new Taker(new Grouping.Transaction(1000), action), item(1, "update", fields));
          dispatcher.add(receiver, item(2, "update", fields));
          dispatcher.add(receiver, item(3, "update", fields));
          windDown.raise();
          released.complete(null);
        });
    assertThat(finished).isEqualTo(begun);
  }

  private void finishAndStop(long sequence) {
    finished.add(sequence);
    windDown.raise();
  }

  @Test
  void aTransactionWithoutItsEndIsNotRun() {
    Dispatcher dispatcher = dispatcher(new RetryPolicy(OptionalInt.empty(), Optional.empty()));
    Receiver receiver = new Taker(new Grouping.Transaction(1000), finished::add);
    dispatcher.dispatch(
        () -> {
          dispatcher.add(receiver, item(1, "insert", "'gtid': 'g:1'"));
          dispatcher.add(receiver, item(2, "insert", "'gtid': 'g:2'"));
        });
    assertThat(finished).containsExactly(1L);
    assertThat(dispatcher.firstUnfinished()).isEqualTo(2);
  }
}
