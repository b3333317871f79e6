package io.github.binlogd.internal.event;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.entry;

import io.github.binlogd.Notice;
import io.github.binlogd.RowChange;
import io.github.binlogd.TableName;
import io.github.binlogd.internal.row.Json;
import io.github.binlogd.internal.row.RowMapper;
import java.time.ZoneOffset;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class EventTest {
  private static final RowMapper MAPPER = new RowMapper(ZoneOffset.UTC, List.of());

  record Order(long id, String status) {}

  private static Event parse(String op, String clock, String body) {
    Envelope envelope =
        new Envelope(new Topic(new TableName("shop", "orders"), op, 2), "header", clock, "S@1", 9);
    return Event.parse(body.replace('\'', '"').getBytes(UTF_8), envelope, MAPPER);
  }

  @Test
  void readsAnUpdateWithPartialImages() {
    Event event =
        parse(
            "update",
            "",
            """
        {'id': '0-1-5/shop.orders/2', 'gtid': '0-1-5', 'ts': '2026-12-25T16:56:49.123456Z', 'later': [{'id': 'x'}],
         'key': {'id': 7}, 'before': {'id': 7, 'status': 'né'} , 'after':{'status': 'paid'}, 'changed': ['status'], 'commit': true}
        """);
    assertThat(event.rows(MAPPER.<Order>reader(Order.class)))
        .isEqualTo(new RowChange<>(event, new Order(7, "né"), new Order(7, "paid")));
    assertThat(event.after()).containsExactly(entry("status", "paid"));
    assertThat(event.key()).containsExactly(entry("id", 7L));
    assertThat(event.changed()).containsExactly("status");
    assertThat(event.commit()).isTrue();
    assertThat(event.transaction()).isEqualTo("0-1-5");
    assertThat(event.mark())
        .isEqualTo("00001798217809123456-00000000000000000005-00000000000000000002-00000");
    assertThat(event).hasToString("update of shop.orders at sequence 9");
  }

  @ParameterizedTest
  @CsvSource({
    "u:tag:23/a-1.b/10.2, 00000000000000000007-00000000000000000023-00000000000000000010-00002",
    "0-1-18446744073709551615/a.b/1, 00000000000000000007-18446744073709551615-00000000000000000001-00000",
    "snapshot-7/a.b/1/5, ''",
    "x/a.b/1, ''",
    "0-1-1/a.b/1., ''",
    "0-1-1/a.b/1.100000, ''"
  })
  void marksOnlyAChange(String id, String mark) {
    assertThat(parse("insert", "7", "{'id': '" + id + "'}").mark()).isEqualTo(mark);
  }

  @Test
  void namesATransactionWithoutAGtid() {
    assertThat(parse("insert", "", "{'id': 'f:1234/shop.orders/1'}").transaction())
        .isEqualTo("f:1234");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "",
        "[]",
        "secret",
        "{'id': 1}",
        "{'ts': 'secret'}",
        "{'after': 'secret'}",
        "{'after': {'a': secret}}",
        "{'id': 'a'",
        "{} {}"
      })
  void refusesWhatIsNoEvent(String body) {
    assertThatThrownBy(() -> parse("insert", "", body))
        .isInstanceOf(UnreadableException.class)
        .hasMessage("the message is not an event")
        .hasNoCause();
  }

  @Test
  void recognisesDebeziumsFormat() {
    assertThatThrownBy(() -> parse("insert", "", "{'before': null, 'after': {}, 'source': {}}"))
        .isInstanceOf(DebeziumFormatException.class);
  }

  @Test
  void readsANoticeAndABackfill() {
    Notice notice =
        parse(
                Topic.NOTICE,
                "",
                "{'notice': 'snapshot_end', 'for': 'search', 'from': ['1'], 'complete': true}")
            .notice();
    assertThat(List.of(notice.kind(), notice.consumer(), notice.from(), notice.complete()))
        .containsExactly(Notice.SNAPSHOT_END, "search", List.of("1"), true);
    Event backfill =
        parse(
            Topic.BACKFILL,
            "",
            "{'key_columns': ['id'], 'rows': [{'id': 1}, {'id': -2.50,'s':'é\\'', 'n':null}]}");
    assertThat(backfill.keyColumns()).containsExactly("id");
    assertThat(backfill.rows().get(1).members())
        .containsExactly(
            entry("id", Json.of("-2.50")),
            entry("s", Json.of("\"é\\\"\"")),
            entry("n", Json.of("null")));
  }
}
