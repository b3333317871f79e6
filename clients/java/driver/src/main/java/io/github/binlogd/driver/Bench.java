package io.github.binlogd.driver;

import com.fasterxml.jackson.databind.JsonNode;
import io.github.binlogd.BinlogConsumer;
import io.github.binlogd.Change;
import io.github.binlogd.Subscription;
import io.github.binlogd.TableHandler;
import io.nats.client.Connection;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.LocalDateTime;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The application that internal/testbed/bench measures. It takes the flags of the Go one there,
 * drains a backlog and writes the same report. It then stays until SIGTERM.
 */
public final class Bench {
  private Bench() {}

  enum Status {
    NEW,
    PAID,
    SENT
  }

  record Order(
      long id,
      long customer,
      BigDecimal total,
      Status status,
      int quantity,
      String name,
      String note,
      JsonNode details,
      LocalDateTime placed,
      Instant updated) {}

  private static final class Counter implements TableHandler<Order> {
    private final AtomicInteger left;
    private final CompletableFuture<Long> finished = new CompletableFuture<>();

    Counter(int events) {
      left = new AtomicInteger(events);
    }

    @Override
    public void onInsert(Change change, Order order) {
      if (left.decrementAndGet() == 0) {
        finished.complete(System.nanoTime());
      }
    }
  }

  public static void main(String[] args)
      throws IOException, InterruptedException, ExecutionException {
    Map<String, String> flags = new HashMap<>();
    for (int i = 0; i < args.length; i += 2) {
      flags.put(args[i], args[i + 1]);
    }
    Connection nats = Driver.connect(flags.get("-nats"));
    try {
      if (Boolean.parseBoolean(flags.get("-warm"))) {
        drain(nats, flags, flags.get("-name") + "-warm-up");
      }
      long nanos = drain(nats, flags, flags.get("-name"));
      Path draft = Path.of(flags.get("-report") + ".draft");
      Files.writeString(draft, "{\"Elapsed\": " + nanos + "}");
      Files.move(draft, Path.of(flags.get("-report")));
      Thread.sleep(Long.MAX_VALUE);
    } finally {
      nats.close();
    }
  }

  /** Returns the nanoseconds from before the consumer is built until the last event. */
  private static long drain(Connection nats, Map<String, String> flags, String durable)
      throws InterruptedException, ExecutionException {
    Counter counter = new Counter(Integer.parseInt(flags.get("-events")));
    long began = System.nanoTime();
    try (BinlogConsumer consumer =
        BinlogConsumer.builder(flags.get("-env"), durable)
            .subscribe(Subscription.of(counter, flags.get("-db") + ".orders"))
            .build()) {
      CompletableFuture.anyOf(consumer.start(nats), counter.finished).get();
      return counter.finished.get() - began;
    }
  }
}
