package example;

import io.github.binlogd.GapHandler;
import io.nats.client.Connection;
import io.nats.client.Nats;
import io.nats.client.Options;
import java.io.IOException;
import java.time.Duration;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** The next version also has a connection of its own, and accepts gaps. */
@Configuration
class Wiring {
  @Bean
  Connection nats(@Value("${own.nats.url}") String url) throws IOException, InterruptedException {
    Options.Builder options = Options.builder().server(url).maxReconnects(-1);
    return Nats.connect(options.connectionTimeout(Duration.ofSeconds(10)).build());
  }

  @Bean
  GapHandler gaps() {
    return gap -> System.out.println("accepted a gap: " + gap.cause());
  }
}
