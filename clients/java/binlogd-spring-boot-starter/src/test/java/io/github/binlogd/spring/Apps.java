package io.github.binlogd.spring;

import io.github.binlogd.Change;
import io.github.binlogd.TableHandler;
import io.github.binlogd.test.History;
import java.util.ArrayList;
import java.util.List;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;

/**
 * What the tests' applications are made of. A runner's context is never ready, so never connects.
 */
final class Apps {
  static final ApplicationContextRunner BARE =
      new ApplicationContextRunner()
          .withConfiguration(AutoConfigurations.of(BinlogdAutoConfiguration.class));
  static final ApplicationContextRunner APP =
      BARE.withPropertyValues("binlogd.env=dev", "spring.application.name=billing");

  private Apps() {}

  static List<Change> insert(long id) {
    return new History().insert("shop.orders", "{\"id\": " + id + "}").commit().changes();
  }

  record Order(long id) {}

  static class Recorder implements TableHandler<Order> {
    final List<Long> ids = new ArrayList<>();

    @Override
    public void onInsert(Change change, Order order) {
      ids.add(order.id());
    }
  }

  @BinlogSubscriber("shop.orders")
  static class Orders extends Recorder {}
}
