package io.github.binlogd.spring;

import static io.github.binlogd.spring.Apps.APP;
import static io.github.binlogd.spring.Apps.insert;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.binlogd.AttemptListener;
import io.github.binlogd.BatchHandler;
import io.github.binlogd.Change;
import io.github.binlogd.GapHandler;
import io.github.binlogd.GiveUpHandler;
import io.github.binlogd.RowChange;
import io.github.binlogd.TableHandler;
import io.github.binlogd.TransactionHandler;
import io.github.binlogd.spring.Apps.Order;
import io.github.binlogd.spring.Apps.Orders;
import io.github.binlogd.spring.Apps.Recorder;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.boot.LazyInitializationBeanFactoryPostProcessor;
import org.springframework.context.annotation.Bean;
import org.springframework.scheduling.annotation.Async;

class SubscribersTest {
  static class FromMethods {
    final List<Change> committed = new ArrayList<>();

    @Bean
    @BinlogSubscriber({"shop.items", "${db}.ord*"})
    Recorder recorder() {
      return new Recorder();
    }

    @Bean
    @BinlogSubscriber(value = "shop.orders", durable = "${spring.application.name}-audit")
    TransactionHandler audit() {
      return committed::addAll;
    }
  }

  @Test
  void beanMethodsWithPlaceholdersGetADurableEach() {
    APP.withUserConfiguration(FromMethods.class)
        .withPropertyValues("db=shop")
        .run(
            context -> {
              BinlogSubscribers subscribers = context.getBean(BinlogSubscribers.class);
              subscribers.deliver(insert(7));
              assertThat(subscribers.status()).containsOnlyKeys("billing", "billing-audit");
              assertThat(context.getBean(Recorder.class).ids).containsExactly(7L);
              assertThat(context.getBean(FromMethods.class).committed).hasSize(1);
            });
  }

  @Test
  void listenersAndCustomizersAreUsed() {
    List<String> calls = new ArrayList<>();
    APP.withUserConfiguration(Orders.class)
        .withBean(AttemptListener.class, () -> (change, attempt) -> calls.add(change.table()))
        .withBean(BinlogConsumerCustomizer.class, () -> (durable, builder) -> calls.add(durable))
        .run(context -> context.getBean(BinlogSubscribers.class).deliver(insert(7)));
    assertThat(calls).containsExactly("billing", "orders");
  }

  @Test
  void aGiveUpHandlerNeedsMaxAttempts() {
    var app =
        APP.withUserConfiguration(Orders.class)
            .withBean(GiveUpHandler.class, () -> (change, failure) -> {});
    app.run(context -> assertThat(context).getFailure().hasMessageContaining("never be called"));
    app.withPropertyValues("binlogd.max-attempts=3")
        .run(context -> assertThat(context).hasNotFailed());
  }

  @Test
  void aGapHandlerBeanAnswersForOnlyOneDurable() {
    var app = APP.withBean(GapHandler.class, () -> gap -> {}).withPropertyValues("db=shop");
    app.withUserConfiguration(Orders.class).run(context -> assertThat(context).hasNotFailed());
    app.withUserConfiguration(FromMethods.class)
        .run(
            context ->
                assertThat(context)
                    .getFailure()
                    .hasMessageContainingAll("[billing, billing-audit]", "onGap"));
  }

  @BinlogSubscriber("shop.*")
  static class Deletes implements TableHandler<Order> {
    @Override
    public void onDelete(Change change, Order order) {}
  }

  @Test
  void subscribersOfOtherOperationsShareATable() {
    APP.withUserConfiguration(Deletes.class, Orders.class)
        .run(
            context -> {
              context.getBean(BinlogSubscribers.class).deliver(insert(7));
              assertThat(context.getBean(Orders.class).ids).containsExactly(7L);
            });
  }

  @BinlogSubscriber("shop.items")
  static class NoHandler {}

  @BinlogSubscriber("items")
  static class NoDatabase extends Recorder {}

  @BinlogSubscriber({})
  static class NoTables extends Recorder {}

  @BinlogSubscriber("${nowhere}.items")
  static class NoValue extends Recorder {}

  @BinlogSubscriber(value = "shop.items", durable = "a.b")
  static class BadDurable extends Recorder {}

  @Async
  @BinlogSubscriber("shop.items")
  static class Hasty extends Recorder {}

  static class OnAMethod {
    @BinlogSubscriber("shop.items")
    void onItem(Change change) {}
  }

  @BinlogSubscriber("sh*.*s")
  static class Bulk implements BatchHandler<Order> {
    @Override
    public void onBatch(List<RowChange<Order>> changes) {}
  }

  static Stream<Arguments> mistakes() {
    return Stream.of(
        mistake(NoHandler.class, "NoHandler", "must implement TableHandler"),
        mistake(NoDatabase.class, "NoDatabase", "items"),
        mistake(NoTables.class, "NoTables"),
        mistake(NoValue.class, "NoValue", "nowhere"),
        mistake(BadDurable.class, "BadDurable", "a.b"),
        mistake(Hasty.class, "Hasty", "@Async in onInsert"),
        mistake(OnAMethod.class, "OnAMethod.onItem", "no @Bean method"),
        mistake(Recorder.class, "Recorder", "would get no changes"),
        mistake(Bulk.class, "Orders (shop.orders)", "Bulk (sh*.*s)", "each insert", "durable = "));
  }

  private static Arguments mistake(Class<?> bean, String... phrases) {
    return Arguments.of(bean, phrases);
  }

  @ParameterizedTest
  @MethodSource("mistakes")
  void aMistakeFailsTheStartEvenIfBeansAreLazy(Class<?> bean, String[] phrases) {
    APP.withUserConfiguration(Orders.class, bean)
        .withInitializer(
            context ->
                context.addBeanFactoryPostProcessor(
                    new LazyInitializationBeanFactoryPostProcessor()))
        .run(context -> assertThat(context).getFailure().hasMessageContainingAll(phrases));
  }
}
