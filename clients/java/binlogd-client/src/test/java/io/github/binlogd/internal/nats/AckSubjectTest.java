package io.github.binlogd.internal.nats;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Instant;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class AckSubjectTest {
  @ParameterizedTest
  @ValueSource(
      strings = {
        "$JS.ACK.S.D.2.70.5.1798217809000000123.9",
        "$JS.ACK._.hash.S.D.2.70.5.1798217809000000123.9",
        "$JS.ACK.hub.hash.S.D.2.70.5.1798217809000000123.9.more"
      })
  void readsEachForm(String subject) {
    assertThat(AckSubject.parse(subject))
        .isEqualTo(new AckSubject(70, 5, Instant.ofEpochSecond(1798217809, 123), 9));
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "$JS.ACK.S.D.2.70.5.1", "$JS.ACK.hub.S.D.2.70.5.1.9"})
  void refusesAnyOther(String subject) {
    assertThatThrownBy(() -> AckSubject.parse(subject)).hasMessageContaining("unknown reply");
  }
}
