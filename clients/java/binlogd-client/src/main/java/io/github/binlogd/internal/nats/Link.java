package io.github.binlogd.internal.nats;

import io.github.binlogd.internal.flow.TransientException;
import io.nats.client.Connection;
import io.nats.client.Message;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;

/** The program's connection, used only while it is up. */
public final class Link {
  private final Connection connection;

  public Link(Connection connection) {
    this.connection = connection;
  }

  public boolean isUp() {
    return connection.getStatus() == Connection.Status.CONNECTED;
  }

  public boolean isClosed() {
    return connection.getStatus() == Connection.Status.CLOSED;
  }

  public long reconnects() {
    return connection.getStatistics().getReconnects();
  }

  public long maxPayload() {
    return connection.getMaxPayload();
  }

  /** Returns the server's last complaint, which is the only sign of a missing permission. */
  public Optional<String> lastError() {
    return Optional.ofNullable(connection.getLastError()).filter(error -> !error.isEmpty());
  }

  public void publish(String subject, String body) {
    run(() -> connection.publish(subject, body.getBytes(StandardCharsets.UTF_8)));
  }

  void publish(String subject, String replyTo, String body) {
    run(() -> connection.publish(subject, replyTo, body.getBytes(StandardCharsets.UTF_8)));
  }

  public String request(String subject, String body, Duration timeout) {
    if (timeout.isZero()) {
      throw new TransientException("no time was left for a request to " + subject);
    }
    return await(subject, send(subject, body, timeout), timeout);
  }

  /** What came of a {@link #probe}. */
  public enum Probe {
    ANSWERED,
    DENIED,
    UNANSWERED
  }

  /** Sends a request to find out whether the user may, without a long wait if it may not. */
  public Probe probe(String subject, String body, Duration timeout) {
    boolean denied = false;
    try {
      CompletableFuture<Message> answer = send(subject, body, timeout);
      connection.flush(timeout); // the server reports a denial before it answers this
      denied = lastError().filter(error -> error.contains('"' + subject + '"')).isPresent();
      // The last error can be from before the permission was given.
      await(subject, answer, denied ? timeout.dividedBy(10) : timeout);
      return Probe.ANSWERED;
    } catch (TransientException
        | IllegalStateException
        | TimeoutException
        | InterruptedException e) {
      return denied ? Probe.DENIED : Probe.UNANSWERED;
    }
  }

  Connection connection() {
    return connection;
  }

  /** Uses the client, which tells of a closed connection or a full queue by a wrong state. */
  <T> T call(Supplier<T> use) {
    if (!isUp()) {
      throw new TransientException("the connection to NATS is down");
    }
    try {
      return use.get();
    } catch (IllegalStateException e) {
      throw new TransientException("cannot send to NATS: " + e.getMessage(), e);
    }
  }

  private void run(Runnable use) {
    call(
        () -> {
          use.run();
          return true;
        });
  }

  private CompletableFuture<Message> send(String subject, String body, Duration timeout) {
    return call(
        () ->
            connection.requestWithTimeout(subject, body.getBytes(StandardCharsets.UTF_8), timeout));
  }

  private static String await(String subject, CompletableFuture<Message> answer, Duration timeout) {
    try {
      byte[] data = answer.get(timeout.toNanos(), TimeUnit.NANOSECONDS).getData();
      return data == null ? "" : new String(data, StandardCharsets.UTF_8);
    } catch (TimeoutException
        | ExecutionException
        | CancellationException
        | InterruptedException e) {
      answer.cancel(false);
      throw new TransientException("no answer on " + subject, e);
    }
  }
}
