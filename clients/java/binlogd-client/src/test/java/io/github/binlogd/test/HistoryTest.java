package io.github.binlogd.test;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.entry;

import io.github.binlogd.Change;
import io.github.binlogd.Notice;
import io.github.binlogd.Op;
import io.github.binlogd.TableName;
import java.math.BigDecimal;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class HistoryTest {
  @Test
  void makesTransactionsAsBinlogdDoes() {
    List<Change> changes =
        new History()
            .insert("shop.orders", "{\"id\": 7, \"total\": 1.10}")
            .update("shop.orders", "{\"id\": 7, \"total\": 1.10}", "{\"id\": 8, \"total\": 1.10}")
            .read("shop.orders", "{\"id\": 1}")
            .key("code")
            .delete("shop.`line.items`", "{\"code\": \"a\"}")
            .truncate("shop.orders")
            .changes();

    assertThat(changes)
        .extracting(Change::op)
        .containsExactly(Op.INSERT, Op.UPDATE, Op.READ, Op.DELETE, Op.TRUNCATE);
    assertThat(changes).extracting(Change::commit).containsExactly(false, true, false, false, true);
    assertThat(changes)
        .extracting(change -> change.key().toString())
        .containsExactly("{id=7}", "{id=8}", "{id=1}", "{code=a}", "{}");
    assertThat(changes.get(0).after()).containsEntry("total", new BigDecimal("1.10"));
    assertThat(changes.get(1).changed()).containsExactly("id");
    assertThat(changes.get(2).mark()).isEmpty();
    assertThat(changes.get(3).table()).isEqualTo("line.items");
    assertThat(Stream.of(0, 1, 4).map(i -> changes.get(i).mark()))
        .isSorted()
        .doesNotHaveDuplicates()
        .doesNotContain("");
  }

  @Test
  void makesANotice() {
    Notice notice =
        History.notice("shop.items", "{\"notice\": \"cascade\", \"where\": {\"basket\": 1}}");
    assertThat(notice.table()).isEqualTo(new TableName("shop", "items"));
    assertThat(notice.where()).containsExactly(entry("basket", 1L));
  }

  @Test
  void refusesAMistypedRowOrTable() {
    assertThatThrownBy(() -> new History().insert("shop.orders", "{id: 7}"))
        .hasMessageContaining("JSON object");
    assertThatThrownBy(() -> new History().truncate("shop.*")).hasMessageContaining("wildcard");
  }

  @Test
  void aLaterHistoryIsNoRepeatOfAnEarlierOne() {
    List<Change> earlier =
        new History().truncate("shop.orders").commit().truncate("shop.orders").changes();
    List<Change> later = new History().truncate("shop.orders").changes();
    assertThat(later.get(0).mark()).isGreaterThan(earlier.get(1).mark());
  }
}
