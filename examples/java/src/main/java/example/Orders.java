package example;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.nats.client.Connection;
import io.nats.client.Nats;
import io.nats.client.Options;
import java.io.IOException;
import java.math.BigInteger;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublisher;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;

/** Keeps a search index in step with the table shop.orders. */
public final class Orders implements TableConsumer.Handlers<Orders.Order> {
  /** The id is a BIGINT UNSIGNED, which can exceed a long. The total is a DECIMAL. */
  public record Order(BigInteger id, String total, String note) {}

  private static final String NATS_URL = System.getenv().getOrDefault("NATS_URL", "nats://127.0.0.1:4222");
  private static final String ENV = System.getenv().getOrDefault("BINLOGD_ENV", "dev");
  private static final String INDEX_URL = System.getenv().getOrDefault("INDEX_URL", "http://127.0.0.1:8080");

  private final HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
  private final ObjectMapper json = new ObjectMapper();

  @Override
  public void onInsert(Order order) throws Exception {
    put(order);
  }

  @Override
  public void onUpdate(Order before, Order after) throws Exception {
    if (!before.id().equals(after.id())) {
      onDelete(before);
    }
    put(after);
  }

  @Override
  public void onDelete(Order order) throws Exception {
    send("DELETE", "/orders/" + order.id(), BodyPublishers.noBody());
  }

  @Override
  public void onTruncate() throws Exception {
    send("DELETE", "/orders", BodyPublishers.noBody());
  }

  private void put(Order order) throws IOException, InterruptedException {
    send("PUT", "/orders/" + order.id(), BodyPublishers.ofByteArray(json.writeValueAsBytes(order)));
  }

  private void send(String method, String path, BodyPublisher body) throws IOException, InterruptedException {
    var request = HttpRequest.newBuilder(URI.create(INDEX_URL + path))
        .method(method, body)
        .header("Content-Type", "application/json")
        .timeout(Duration.ofSeconds(60))
        .build();
    int status = http.send(request, BodyHandlers.discarding()).statusCode();
    // A delete can be repeated, or name a row that the index never had.
    boolean gone = method.equals("DELETE") && status == 404;
    if (status / 100 != 2 && !gone) {
      throw new IOException("the index answered " + status);
    }
  }

  public static void main(String[] args) throws Exception {
    // The timeout also bounds JetStream's requests, and its default of 2 s is short for a JVM that is starting.
    var options = Options.builder().server(NATS_URL).maxReconnects(-1).connectionTimeout(Duration.ofSeconds(10)).build();
    try (Connection nc = Nats.connect(options)) {
      var consumer = new TableConsumer<>(nc, System.getenv("NATS_DOMAIN"), Order.class, new Orders());
      Thread main = Thread.currentThread();
      // The JVM ends when its hooks have, so this one waits for the change in hand.
      Runtime.getRuntime().addShutdownHook(new Thread(() -> {
        consumer.stop();
        System.err.println("stopping after the change in hand");
        try {
          main.join();
        } catch (InterruptedException e) {
          Thread.currentThread().interrupt();
        }
      }));
      consumer.run(ENV, "shop.orders", "orders-java");
    }
  }
}
