package io.github.binlogd.driver;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.binlogd.Change;
import io.github.binlogd.Gap;
import io.github.binlogd.Op;
import io.github.binlogd.TableName;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.util.List;
import java.util.Locale;

/** Passes calls on to the test, as test/libraries/wire describes. */
final class Calls {
  static final ObjectMapper JSON = new ObjectMapper();

  private final String instance;
  private final InetSocketAddress test;

  Calls(Config config) {
    URI address = URI.create("tcp://" + config.test());
    this.instance = config.instance();
    this.test = new InetSocketAddress(address.getHost(), address.getPort());
  }

  static ObjectNode of(String kind) {
    return JSON.createObjectNode().put("kind", kind);
  }

  static ObjectNode of(String kind, TableName table) {
    return of(kind).put("table", table.table());
  }

  static ObjectNode of(String kind, List<ObjectNode> changes) {
    return of(kind).putPOJO("changes", changes);
  }

  /** Waits for the test's answer. An interrupt closes the channel, which the test sees. */
  @SuppressWarnings("SystemExitOutsideMain") // as an application may
  void make(ObjectNode call) throws IOException {
    try (SocketChannel channel = SocketChannel.open(test)) {
      String line = JSON.writeValueAsString(call.put("instance", instance)) + "\n";
      Channels.newOutputStream(channel).write(line.getBytes(UTF_8));
      String answer = new BufferedReader(Channels.newReader(channel, UTF_8)).readLine();
      if ("exit".equals(answer)) {
        System.exit(3);
      }
      if (!"ok".equals(answer)) {
        throw new IOException(answer);
      }
    }
  }

  /** As {@link #make}, for a method that declares no exception. */
  void tell(ObjectNode call) {
    try {
      make(call);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static ObjectNode describe(Change change) {
    return describe(change.op(), change, null, null);
  }

  static ObjectNode describe(Op op, Change change, Row before, Row after) {
    return JSON.createObjectNode()
        .put("id", change.id())
        .put("op", op.name().toLowerCase(Locale.ROOT))
        .put("db", change.db())
        .put("table", change.table())
        .put("gtid", change.gtid().orElse(""))
        .put("time", change.time().toString())
        .putPOJO("key", change.key())
        .putPOJO("changed", change.changed())
        .put("commit", change.commit())
        .put("action", change.action().orElse(""))
        .put("sql", change.sql().orElse(""))
        .put("from", change.from().map(TableName::table).orElse(""))
        .put("stream", change.stream())
        .put("mark", change.mark())
        .put("sequence", change.sequence())
        .put("partition", change.partition())
        .putPOJO("before", before)
        .putPOJO("after", after);
  }

  static ObjectNode describe(Gap gap) {
    return JSON.createObjectNode()
        .put("cause", gap.cause().name().toLowerCase(Locale.ROOT))
        .put("stream", gap.stream())
        .put("first", gap.first())
        .put("last", gap.last())
        .put("after", gap.after().toString())
        .put("before", gap.before().toString());
  }

  /** Joins the messages of a failure and its causes, as Go does. */
  static String text(Throwable failure) {
    Throwable cause = failure.getCause();
    return cause == null ? failure.getMessage() : failure.getMessage() + ": " + text(cause);
  }
}
