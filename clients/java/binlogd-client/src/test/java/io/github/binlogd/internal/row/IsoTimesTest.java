package io.github.binlogd.internal.row;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.DateTimeException;
import java.time.Instant;
import java.time.LocalDateTime;
import java.util.List;
import org.junit.jupiter.api.Test;

class IsoTimesTest {
  @Test
  void everyLengthIsReadAsTheJdkReadsIt() {
    String longest = "1987-12-25T16:56:49.123456789";
    for (int end = longest.indexOf('.'); end <= longest.length(); end++) {
      String text = longest.substring(0, end);
      assertThat(IsoTimes.local(text)).isEqualTo(LocalDateTime.parse(text));
      assertThat(IsoTimes.instant(text + "Z")).isEqualTo(Instant.parse(text + "Z"));
      assertThat(IsoTimes.instant(text + "+02:00")).isEqualTo(Instant.parse(text + "+02:00"));
    }
  }

  @Test
  void anImpossibleTimeIsRefused() {
    for (String text :
        List.of("0000-00-00T00:00:00", "2027-02-29T00:00:00", "2027-01-0xT00:00:00", "")) {
      assertThatThrownBy(() -> IsoTimes.local(text)).isInstanceOf(DateTimeException.class);
      assertThatThrownBy(() -> IsoTimes.instant(text + "Z")).isInstanceOf(DateTimeException.class);
    }
  }
}
