package io.github.binlogd.spring;

import io.nats.client.Connection;
import io.nats.client.ConnectionListener;
import io.nats.client.ErrorListener;
import io.nats.client.Nats;
import io.nats.client.Options;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a connection in the background, for as long as it is open. The NATS client reconnects by
 * itself, but gives up at the first connect, and when its login is refused twice.
 */
final class OwnLink implements Link {
  private static final Logger log = LoggerFactory.getLogger(OwnLink.class);
  private static final Duration PAUSE = Duration.ofSeconds(1);
  private static final Pattern LOGIN = Pattern.compile("[^\\s/\\[]*@");

  private final Options options;
  private final String servers;
  private final AtomicReference<String> problem = new AtomicReference<>();
  private volatile boolean open;
  private volatile Connection connection;
  private Thread thread;

  OwnLink(Options base) {
    var listener = new Listener();
    options =
        new Options.Builder(base).errorListener(listener).connectionListener(listener).build();
    servers = base.getServers().stream().map(OwnLink::address).collect(Collectors.joining(", "));
  }

  @Override
  public void open(Consumer<Connection> onConnected) {
    open = true;
    thread = new Thread(() -> keepConnected(onConnected), "binlogd-nats");
    // This is what keeps an application without a web server running.
    thread.setDaemon(false);
    thread.start();
  }

  @Override
  public void close(Runnable lastUse) {
    open = false;
    thread.interrupt();
    despiteInterrupts(thread::join);
    lastUse.run();
    if (connection != null) {
      despiteInterrupts(connection::close);
    }
    connection = null;
  }

  private interface Wait {
    void run() throws InterruptedException;
  }

  /** A close that gave up halfway would leave consumers calling beans that are closed. */
  private static void despiteInterrupts(Wait wait) {
    boolean interrupted = Thread.interrupted();
    while (true) {
      try {
        wait.run();
        break;
      } catch (InterruptedException e) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  @Override
  public Optional<String> problem() {
    Connection current = connection;
    if (!open || (current != null && current.getStatus() == Connection.Status.CONNECTED)) {
      return Optional.empty();
    }
    String cause = problem.get();
    return Optional.of("no connection to NATS at " + servers + (cause == null ? "" : ": " + cause));
  }

  private void keepConnected(Consumer<Connection> onConnected) {
    try {
      // The client can swallow an interrupt, so the flag decides.
      while (open) {
        if (connection == null || connection.getStatus() == Connection.Status.CLOSED) {
          connect().ifPresent(onConnected);
        }
        Thread.sleep(PAUSE.toMillis());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private Optional<Connection> connect() throws InterruptedException {
    try {
      connection = Nats.connect(options);
      return Optional.of(connection);
    } catch (IOException e) {
      // The listener hears of the cause, which this exception mostly lacks.
      if (problem.get() == null) {
        report(e.toString());
      }
      return Optional.empty();
    }
  }

  /** Logs a cause once, however many attempts meet it. */
  private void report(String cause) {
    String redacted = LOGIN.matcher(cause).replaceAll("");
    if (open && !redacted.equals(problem.getAndSet(redacted))) {
      log.warn("NATS at {}: {}", servers, redacted);
    }
  }

  private static String address(URI server) {
    return server.getHost() + ":" + server.getPort();
  }

  private final class Listener implements ErrorListener, ConnectionListener {
    @Override
    public void errorOccurred(Connection source, String error) {
      report(error);
    }

    @Override
    public void exceptionOccurred(Connection source, Exception exception) {
      // A server that refuses a login hangs up, and the refusal says more than the broken socket.
      String refusal = source.getLastError();
      boolean refused = refusal != null && !refusal.isEmpty();
      report(refused ? refusal : exception.toString());
    }

    @Override
    @SuppressWarnings("deprecation") // It is still the one method that a listener must have.
    public void connectionEvent(Connection source, Events event) {
      if (event == Events.CONNECTED || event == Events.RECONNECTED) {
        problem.set(null);
        log.info("Connected to NATS at {}", servers);
      }
    }
  }
}
