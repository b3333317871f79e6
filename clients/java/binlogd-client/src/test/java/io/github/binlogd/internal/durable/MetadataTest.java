package io.github.binlogd.internal.durable;

import static org.assertj.core.api.Assertions.assertThat;

import io.github.binlogd.Gap;
import io.github.binlogd.internal.nats.ConsumerConfig;
import io.github.binlogd.internal.nats.Wire;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

/** The texts here are shared with other libraries. */
class MetadataTest {
  private static final DurableSettings SETTINGS = settings(List.of());

  private static DurableSettings settings(List<Integer> partitions) {
    return new DurableSettings("e", "d", partitions, Optional.empty(), Duration.ofSeconds(10));
  }

  private static Claims claims(String... texts) {
    return Claims.decode(Wire.write(texts)).orElseThrow();
  }

  private static ConsumerConfig durableWith(String key, String value) {
    return new ConsumerConfig(Wire.object()).withMetadata(key, value);
  }

  @Test
  void filtersDoNotOverlap() {
    assertThat(claims("insert a.t", "ddl a.t", "insert b.t", "ddl b.x*").filters(SETTINGS))
        .containsExactly("binlog.e.a.%.>", "binlog.e.a.t.>", "binlog.e.b.*.>");
    assertThat(claims("insert a.t", "insert b*.t").filters(settings(List.of(2, 10))))
        .containsExactly("binlog.e.*.*.*.10", "binlog.e.*.*.*.2");
  }

  @Test
  void filtersAreInTheOrderOfUtf8AndNoticesFollow() {
    assertThat(claims("insert a.😀", "insert a.Ａ", "notice a.t", "notice a.t-2").filters(SETTINGS))
        .containsExactly(
            "binlog.e.a.t-2.>",
            "binlog.e.a.t.>",
            "binlog.e.a.Ａ.>",
            "binlog.e.a.😀.>",
            "binlogd.e.notice.a.t-2",
            "binlogd.e.backfill.d.a.t-2",
            "binlogd.e.notice.a.t",
            "binlogd.e.backfill.d.a.t");
  }

  @Test
  void claimsKeepUnknownOperations() {
    assertThat(claims("merge a.b&c", "insert a.t").encode())
        .isEqualTo("[\"insert a.t\",\"merge a.b\\u0026c\"]");
    assertThat(Claims.decode("")).isEmpty();
    assertThat(Claims.decode("[\"insert\"]")).isEmpty();
  }

  @Test
  void aBookmarkIsWrittenAsItWasRead() {
    String json =
        """
        {"id":"K","began":3,"sequence":1200,"time":"2026-12-25T16:56:49.12Z","acks":0,"provisional":true,\
        "gap":{"cause":"stream_recreated","stream":"S@x","first":901,"last":0,"after":"0001-01-01T00:00:00Z",\
        "before":"2026-12-25T16:56:50Z","found":"2026-12-25T16:56:51.000000001Z","accepted":false}}""";
    Bookmark bookmark = Bookmark.of(durableWith("binlogd.bookmark", json)).orElseThrow();
    assertThat(Wire.write(bookmark)).isEqualTo(json);
    assertThat(bookmark.gap().toGap().cause()).isEqualTo(Gap.Cause.STREAM_RECREATED);
    assertThat(Wire.write(bookmark.firm().withGap(null))).doesNotContain("provisional", "gap");
  }

  @Test
  void distrustWantsEveryTableAndDropsSnapshots() {
    String json =
        """
        {"listed":["a.*"],"tables":{"a.`t.1`":{},"a.u":{"wanted":true,"new":true,"snapshot":"s","since":"m","again":true}}}""";
    ConsumerConfig durable = durableWith("binlogd.copies", json);
    assertThat(Ledger.of(durable).encode()).isEqualTo(json);
    assertThat(Ledger.distrust(durable).metadata("binlogd.copies"))
        .isEqualTo(
            "{\"tables\":{\"a.`t.1`\":{\"wanted\":true},\"a.u\":{\"wanted\":true,\"new\":true}}}");
  }

  @Test
  void aTableThatGoesStaleDuringItsSnapshotStaysWanted() {
    CopiedTable begun = CopiedTable.UNCOPIED.begin("s", "m");
    assertThat(begun.end(true)).isEqualTo(CopiedTable.WHOLE);
    assertThat(begun.end(false)).isEqualTo(CopiedTable.UNCOPIED);
    assertThat(begun.want().end(true)).isEqualTo(CopiedTable.WHOLE.want());
  }

  @Test
  void anUpdateKeepsWhatTheLibraryDoesNotKnow() {
    ConsumerConfig stored =
        Wire.read(
                "{\"future\":[1],\"filter_subject\":\"x\",\"metadata\":{\"team\":\"a\"}}",
                ConsumerConfig.class)
            .orElseThrow();
    assertThat(Wire.write(new DurableRules(SETTINGS).withClaims(stored, claims("insert a.t"))))
        .contains("\"future\":[1]", "\"team\":\"a\"")
        .doesNotContain("\"x\"");
  }
}
