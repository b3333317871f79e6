package io.github.binlogd.spring;

import static io.github.binlogd.spring.Apps.APP;
import static io.github.binlogd.spring.Apps.insert;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.binlogd.Change;
import io.github.binlogd.TableHandler;
import io.github.binlogd.spring.Apps.Order;
import io.github.binlogd.spring.Apps.Recorder;
import java.io.IOException;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.aop.support.AopUtils;
import org.springframework.context.annotation.Bean;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.embedded.EmbeddedDatabaseBuilder;
import org.springframework.jdbc.datasource.embedded.EmbeddedDatabaseType;
import org.springframework.jdbc.support.JdbcTransactionManager;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.transaction.annotation.RollbackOn;
import org.springframework.transaction.annotation.Transactional;

class TransactionsTest {
  static class Database {
    @Bean
    DataSource dataSource() {
      return new EmbeddedDatabaseBuilder()
          .setType(EmbeddedDatabaseType.H2)
          .generateUniqueName(true)
          .build();
    }

    @Bean
    JdbcTemplate jdbc(DataSource dataSource) {
      var jdbc = new JdbcTemplate(dataSource);
      jdbc.execute("CREATE TABLE applied (id BIGINT)");
      return jdbc;
    }

    @Bean
    JdbcTransactionManager transactions(DataSource dataSource) {
      return new JdbcTransactionManager(dataSource);
    }
  }

  @EnableTransactionManagement
  static class JdkProxies {}

  @EnableTransactionManagement(proxyTargetClass = true)
  static class CglibProxies {}

  @EnableTransactionManagement(rollbackOn = RollbackOn.ALL_EXCEPTIONS)
  static class AlwaysRollBack {}

  @BinlogSubscriber("shop.orders")
  static class Safe implements TableHandler<Order> {
    private final JdbcTemplate jdbc;

    Safe(JdbcTemplate jdbc) {
      this.jdbc = jdbc;
    }

    @Override
    @Transactional(rollbackFor = Exception.class)
    public void onInsert(Change change, Order order) throws IOException {
      jdbc.update("INSERT INTO applied VALUES (?)", order.id());
      if (order.id() == 13) {
        throw new IOException("unlucky");
      }
    }
  }

  @ParameterizedTest
  @ValueSource(classes = {JdkProxies.class, CglibProxies.class})
  void aCallCommitsOrRollsBackThroughItsProxy(Class<?> proxies) {
    APP.withUserConfiguration(Database.class, proxies, Safe.class)
        .run(
            context -> {
              assertThat(AopUtils.isJdkDynamicProxy(context.getBean(TableHandler.class)))
                  .isEqualTo(proxies.equals(JdkProxies.class));
              BinlogSubscribers subscribers = context.getBean(BinlogSubscribers.class);
              subscribers.deliver(insert(7));
              assertThatThrownBy(() -> subscribers.deliver(insert(13)))
                  .hasStackTraceContaining("unlucky");
              JdbcTemplate jdbc = context.getBean(JdbcTemplate.class);
              assertThat(jdbc.queryForList("SELECT id FROM applied", Long.class))
                  .containsExactly(7L);
            });
  }

  @Transactional
  @BinlogSubscriber("shop.orders")
  static class Checked implements TableHandler<Order> {
    @Override
    public void onInsert(Change change, Order order) throws IOException {}
  }

  @Transactional
  @BinlogSubscriber("shop.orders")
  static class Unchecked extends Recorder {
    @Override
    public void onInsert(Change change, Order order) {}
  }

  @Transactional
  @BinlogSubscriber("shop.orders")
  static class Final implements TableHandler<Order> {
    @Override
    public final void onInsert(Change change, Order order) {}
  }

  @Test
  void aCheckedExceptionThatWouldCommitIsRefused() {
    requireRefusal(
        "rollbackFor = Exception.class", Database.class, JdkProxies.class, Checked.class);
    APP.withUserConfiguration(Database.class, AlwaysRollBack.class, Checked.class)
        .run(context -> assertThat(context).hasNotFailed());
    APP.withUserConfiguration(Database.class, CglibProxies.class, Unchecked.class)
        .run(context -> assertThat(context).hasNotFailed());
  }

  @Test
  void anAnnotationWithoutEffectIsRefused() {
    requireRefusal("manages no transactions", Unchecked.class);
    requireRefusal("remove its 'final'", Database.class, CglibProxies.class, Final.class);
  }

  private static void requireRefusal(String phrase, Class<?>... beans) {
    APP.withUserConfiguration(beans)
        .run(context -> assertThat(context).getFailure().hasMessageContaining(phrase));
  }
}
