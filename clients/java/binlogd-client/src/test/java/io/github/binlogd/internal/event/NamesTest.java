package io.github.binlogd.internal.event;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.binlogd.TableName;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class NamesTest {
  @ParameterizedTest
  @CsvSource({
    "line.items, line%2Eitems",
    "'a b+*>%', a%20b+%2A%3E%25",
    "订单😀, 订单😀",
    "a\u00a0\u2028b, a%C2%A0%E2%80%A8b",
    "'', %"
  })
  void encodesATokenAndReadsItBack(String name, String token) {
    assertThat(Subjects.token(name)).isEqualTo(token);
    TableName table = new TableName("shop", name);
    assertThat(Subjects.parse("binlog.prod.shop." + token + ".merge.3"))
        .contains(new Topic(table, "merge", 3));
    assertThat(Subjects.parse("binlogd.prod.notice.shop." + token))
        .contains(new Topic(table, Topic.NOTICE, 0));
    assertThat(Subjects.parse("binlogd.prod.backfill.search.shop." + token))
        .contains(new Topic(table, Topic.BACKFILL, 0));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "binlogd.prod.position",
        "binlogd.prod.other.a.b",
        "binlog.prod.a.b.insert.x",
        "other.prod.a.b.insert"
      })
  void passesOverOtherSubjects(String subject) {
    assertThat(Subjects.parse(subject)).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({
    "' shop.orders ', shop.orders, shop, orders, true",
    "shop.orders, shop.orders, shop, Orders, false",
    "shop.orders, shop.orders, shop, orders2, false",
    "shop.orders, shop.orders, shop, '', true",
    "`shop`.o**s, shop.o*s, shop, os, true",
    "shop.ab*ba, shop.ab*ba, shop, aba, false",
    "*.*_*_log, *.*_*_log, a, x_1_log, true",
    "*.*, *.*, mysql, user, false",
    "mysql.*, mysql.*, mysql, user, true",
    "shop.a`.b``*`*, shop.`a.b``*`*, shop, a.b`*c, true",
    "shop.`a b`, shop.`a b`, shop, a b, true"
  })
  void matchesAndSpellsAPattern(
      String text, String canonical, String db, String table, boolean matches) {
    TablePattern pattern = TablePattern.parse(text);
    assertThat(pattern).hasToString(canonical).isEqualTo(TablePattern.parse(canonical));
    assertThat(pattern.matches(new TableName(db, table))).isEqualTo(matches);
  }

  @ParameterizedTest
  @CsvSource({
    "orders, orders.*",
    "a.b.c, more than one dot",
    "shop., empty",
    "'', empty",
    "shop.order_%, only wildcard",
    "'a.b,a.c', only wildcard",
    "“a.b”, only wildcard",
    "a.`b, not closed",
    "a.`b``, not closed"
  })
  void namesWhatIsWrongWithAPattern(String text, String remedy) {
    assertThatThrownBy(() -> TablePattern.parse(text))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(remedy);
  }

  @ParameterizedTest
  @CsvSource({
    "shop.orders, shop.orders, true",
    "shop.orders, shop.Orders, false",
    "shop.orders, shop.orders2, false",
    "*.orders, shop.*, true",
    "shop.a*, shop.*z, true",
    "shop.a*, shop.b*, false",
    "shop.*a, shop.*b, false",
    "shop.a*c, shop.ab*d, false",
    "shop.orders*, shop.orders, true",
    "shop.`orders`, `shop`.orders, true",
    "shop.`a*`, shop.ab, false",
    "shop.`a``b`, shop.ab, false",
    "`a.b`.c, a.`b.c`, false",
    "*.user, mysql.user, false",
    "a*.t, *b.t, true",
    "ab.c, a.bc, false"
  })
  void patternsOverlapIfSomeTableMatchesBoth(String a, String b, boolean overlap) {
    assertThat(TablePattern.parse(a).overlaps(TablePattern.parse(b))).isEqualTo(overlap);
    assertThat(TablePattern.parse(b).overlaps(TablePattern.parse(a))).isEqualTo(overlap);
  }
}
