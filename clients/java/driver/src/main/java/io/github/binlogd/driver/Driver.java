package io.github.binlogd.driver;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.binlogd.BinlogConsumer;
import io.github.binlogd.GapException;
import io.github.binlogd.Status;
import io.nats.client.Connection;
import io.nats.client.Nats;
import io.nats.client.Options;
import java.io.File;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.ExecutionException;

/** Runs the library for the scenarios, as test/libraries/wire describes. */
public final class Driver {
  private Driver() {}

  public static void main(String[] args) throws IOException, InterruptedException {
    Config config = Calls.JSON.readValue(new File(args[0]), Config.class);
    BinlogConsumer consumer = build(config);
    Connection nats = connect(config.nats());
    Thread main = Thread.currentThread();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(consumer, main)));
    int code = 0;
    try {
      consumer.start(nats).get();
    } catch (ExecutionException e) {
      report(e.getCause());
      code = 1;
    }
    nats.close();
    // Unlike exit, this works while the hook runs, and keeps the signal out of the exit code.
    Runtime.getRuntime().halt(code);
  }

  private static void stop(BinlogConsumer consumer, Thread main) {
    consumer.close();
    Status.State state = consumer.status().state();
    if (state != Status.State.STOPPED && state != Status.State.FAILED) {
      return; // a handler was left behind
    }
    try {
      main.join();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  static Connection connect(String url) throws IOException, InterruptedException {
    return Nats.connect(
        Options.builder()
            .server(url)
            .connectionTimeout(Duration.ofSeconds(30))
            .maxReconnects(-1)
            .reconnectWait(Duration.ofMillis(100))
            .build());
  }

  private static BinlogConsumer build(Config config) {
    Calls calls = new Calls(config);
    BinlogConsumer.Builder builder =
        BinlogConsumer.builder(config.env(), config.name()).allowOverlaps();
    for (Config.Wanted wanted : config.subscriptions()) {
      builder.subscribe(new Handlers(calls, wanted).subscription());
    }
    if (!config.domain().isEmpty()) {
      builder.domain(config.domain());
    }
    if (config.partitions() != null) {
      builder.partitions(config.partitions().stream().mapToInt(Integer::intValue).toArray());
    }
    if (config.since() != null) {
      builder.since(Instant.parse(config.since()));
    }
    if (config.ackWaitMillis() > 0) {
      builder.ackWait(Duration.ofMillis(config.ackWaitMillis()));
    }
    if (config.concurrency() > 0) {
      builder.concurrency(config.concurrency());
    }
    if (config.maxAttempts() > 0) {
      builder.maxAttempts(config.maxAttempts());
    }
    addListeners(builder, config, calls);
    return builder.build();
  }

  private static void addListeners(BinlogConsumer.Builder builder, Config config, Calls calls) {
    if (config.onGiveUp()) {
      builder.onGiveUp(
          (change, last) ->
              calls.make(
                  Calls.of("give up", List.of(Calls.describe(change)))
                      .put("text", Calls.text(last))));
    }
    if (config.onGap()) {
      builder.onGap(gap -> calls.make(Calls.of("gap").putPOJO("gap", Calls.describe(gap))));
    }
    if (config.onAttempt()) {
      builder.onAttempt(
          (change, attempt) ->
              calls.tell(
                  Calls.of("attempt", List.of(Calls.describe(change)))
                      .put("attempt", attempt.number())
                      .put("text", attempt.failure().map(Calls::text).orElse(""))));
    }
  }

  private static void report(Throwable cause) throws IOException {
    ObjectNode failure = Calls.JSON.createObjectNode().put("text", Calls.text(cause));
    if (cause instanceof GapException e) {
      failure.set("gap", Calls.describe(e.gap()));
    }
    System.out.println("failure: " + Calls.JSON.writeValueAsString(failure));
  }
}
