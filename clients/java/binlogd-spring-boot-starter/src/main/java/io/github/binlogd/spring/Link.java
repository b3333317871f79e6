package io.github.binlogd.spring;

import io.nats.client.Connection;
import java.util.Optional;
import java.util.function.Consumer;

/** Where the consumers get their connection to NATS. */
interface Link {
  /** Returns without waiting for NATS. Each connection that is passed on replaces a closed one. */
  void open(Consumer<Connection> onConnected);

  /** Runs {@code lastUse} once no further connection will be passed on, and then disconnects. */
  default void close(Runnable lastUse) {
    lastUse.run();
  }

  /** Returns why there is no connection, if that is known. */
  default Optional<String> problem() {
    return Optional.empty();
  }

  /** A connection that the application opens and closes. */
  record Borrowed(Connection connection) implements Link {
    @Override
    public void open(Consumer<Connection> onConnected) {
      onConnected.accept(connection);
    }
  }

  /** Never connects. */
  record None() implements Link {
    @Override
    public void open(Consumer<Connection> onConnected) {}
  }
}
