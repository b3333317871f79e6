package io.github.binlogd.internal.nats;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.charset.StandardCharsets;
import org.junit.jupiter.api.Test;

class StoredMessageTest {
  @Test
  void aSubjectThatWasReadByteByByteIsMended() {
    String subject = "binlog.e.größe.订单.insert";
    var garbled = new StringBuilder();
    for (byte b : subject.getBytes(StandardCharsets.UTF_8)) {
      garbled.append((char) b);
    }
    assertThat(StoredMessage.decode(garbled.toString())).isEqualTo(subject);
  }
}
