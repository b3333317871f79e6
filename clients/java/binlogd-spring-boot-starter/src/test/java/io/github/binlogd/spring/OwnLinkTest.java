package io.github.binlogd.spring;

import static org.assertj.core.api.Assertions.assertThat;

import io.nats.client.Options;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class OwnLinkTest {
  @Test
  void anInterruptedCloseStillStopsTheConsumers() throws IOException {
    try (var silent = new ServerSocket(0, 1, InetAddress.getByAddress(new byte[] {127, 0, 0, 1}))) {
      var link =
          new OwnLink(Options.builder().server("127.0.0.1:" + silent.getLocalPort()).build());
      link.open(nats -> {});
      var stopped = new AtomicBoolean();
      Socket connecting = silent.accept();
      Thread.currentThread().interrupt();
      link.close(() -> stopped.set(true));
      connecting.close();
      assertThat(Thread.interrupted()).isTrue();
      assertThat(stopped).isTrue();
    }
  }
}
