package example;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import io.nats.client.Connection;
import io.nats.client.ConsumerContext;
import io.nats.client.JetStreamApiException;
import io.nats.client.JetStreamOptions;
import io.nats.client.JetStreamStatusCheckedException;
import io.nats.client.Message;
import io.nats.client.ObjectStoreOptions;
import io.nats.client.api.AckPolicy;
import io.nats.client.api.ConsumerConfiguration;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** A durable consumer of one table's changes. Copy it as it is. */
public final class TableConsumer<Row> {
  /** A handler that throws gets the change again, before any later one. */
  public interface Handlers<Row> {
    /** Also gets a snapshot's rows, so it must upsert. */
    void onInsert(Row row) throws Exception;

    void onUpdate(Row before, Row after) throws Exception;

    void onDelete(Row row) throws Exception;

    void onTruncate() throws Exception;
  }

  record Event<Row>(String op, Row before, Row after, Pointer object) {}

  record Pointer(String bucket, String name) {}

  private static final Duration ACK_WAIT = Duration.ofSeconds(10);

  private final Connection nc;
  private final JetStreamOptions jetStream;
  private final Handlers<Row> handlers;
  private final ObjectReader reader;
  private volatile boolean stopped;

  public TableConsumer(Connection nc, Class<Row> row, Handlers<Row> handlers) {
    this(nc, null, row, handlers);
  }

  /** The domain is JetStream's, if NATS is a leaf node. It may be null or empty. */
  public TableConsumer(Connection nc, String domain, Class<Row> row, Handlers<Row> handlers) {
    this.nc = nc;
    this.jetStream = JetStreamOptions.builder().domain(domain).build();
    this.handlers = handlers;
    // A LONGTEXT can be longer than Jackson allows by default.
    var limits = StreamReadConstraints.builder().maxStringLength(Integer.MAX_VALUE).build();
    var json = new ObjectMapper(JsonFactory.builder().streamReadConstraints(limits).build());
    this.reader = json.readerFor(json.getTypeFactory().constructParametricType(Event.class, row))
        .without(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES);
  }

  /** Handles changes until {@link #stop}, and finishes the one in hand. */
  public void run(String env, String table, String durable)
      throws IOException, JetStreamApiException, InterruptedException {
    ConsumerContext consumer = nc.getStreamContext("BINLOG_" + env, jetStream).createOrUpdateConsumer(
        ConsumerConfiguration.builder()
            .durable(durable)
            .filterSubject("binlog." + env + "." + table + ".>")
            .ackPolicy(AckPolicy.Explicit)
            .ackWait(ACK_WAIT)
            .maxAckPending(1) // one change at a time over all instances, which keeps the order
            .build());
    ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
    try {
      while (!stopped) {
        try {
          Message msg = consumer.next(Duration.ofSeconds(2));
          if (msg != null) {
            handle(msg, timer);
          }
        } catch (IOException | JetStreamApiException | JetStreamStatusCheckedException | TimeoutException e) {
          System.err.println("NATS: " + e);
          Thread.sleep(1000);
        }
      }
    } finally {
      timer.shutdownNow();
    }
  }

  /** May be called from any thread. */
  public void stop() {
    stopped = true;
  }

  private void handle(Message msg, ScheduledExecutorService timer) throws InterruptedException, TimeoutException {
    var claim = new Claim(msg);
    long period = ACK_WAIT.toMillis() / 5;
    var working = timer.scheduleWithFixedDelay(claim::renew, period, period, TimeUnit.MILLISECONDS);
    boolean failed = false;
    try {
      dispatch(load(msg));
    } catch (InterruptedException e) {
      throw e;
    } catch (Exception e) {
      System.err.println("message " + msg.metaData().streamSequence() + " failed: " + e);
      failed = true;
    } finally {
      working.cancel(false);
    }
    // A late ack would release the next change while another instance repeats this one.
    if (!claim.renew()) {
      System.err.println("message " + msg.metaData().streamSequence() + " will come again");
    } else if (failed) {
      msg.nakWithDelay(Duration.ofSeconds(Math.min(msg.metaData().deliveredCount(), 30)));
    } else {
      msg.ackSync(Duration.ofSeconds(5));
    }
  }

  /** Keeps other instances from taking over from a slow handler. */
  private final class Claim {
    private final Message msg;
    private long renewed = System.nanoTime();

    Claim(Message msg) {
      this.msg = msg;
    }

    synchronized boolean renew() {
      if (nc.getStatus() != Connection.Status.CONNECTED || System.nanoTime() - renewed >= ACK_WAIT.toNanos()) {
        System.err.println("message " + msg.metaData().streamSequence() + " cannot be held");
        return false;
      }
      renewed = System.nanoTime();
      msg.inProgress();
      return true;
    }
  }

  private void dispatch(Event<Row> event) throws Exception {
    switch (event.op()) {
      case "insert", "read" -> handlers.onInsert(event.after());
      case "update" -> handlers.onUpdate(event.before(), event.after());
      case "delete" -> handlers.onDelete(event.before());
      case "truncate" -> handlers.onTruncate();
      case "ddl" -> {}
      default -> throw new IOException("unknown op " + event.op() + "; is nats.format binlogd?");
    }
  }

  /** Returns the whole event, from the object store if it was too large for a message. */
  private Event<Row> load(Message msg) throws Exception {
    Event<Row> event = reader.readValue(msg.getData());
    if (event.object() == null) {
      return event;
    }
    var data = new ByteArrayOutputStream();
    nc.objectStore(event.object().bucket(), ObjectStoreOptions.builder(jetStream).build()).get(event.object().name(), data);
    return reader.readValue(data.toByteArray());
  }
}
