package io.github.binlogd.internal.durable;

import com.fasterxml.jackson.databind.node.ObjectNode;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.flow.Signal;
import io.github.binlogd.internal.flow.TransientException;
import io.github.binlogd.internal.nats.ApiException;
import io.github.binlogd.internal.nats.ConsumerConfig;
import io.github.binlogd.internal.nats.JetStreamApi;
import io.github.binlogd.internal.nats.StreamInfo;
import io.github.binlogd.internal.nats.Wire;
import java.time.Duration;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The lock that all instances share.
 *
 * <p>NATS cannot compare and swap a consumer, so two instances that changed the durable at once
 * would undo each other's changes. But it refuses to create a consumer twice with different
 * settings, so a consumer that nobody reads can be the lock.
 */
final class DurableLock {
  private static final Logger LOG = LoggerFactory.getLogger(DurableLock.class);

  /** How long the lock lasts after an instance has died while holding it. */
  private static final Duration LIFE = Duration.ofSeconds(10);

  private static final Duration PAUSE = Duration.ofMillis(200);

  private final JetStreamApi api;
  private final String name;
  private final Signal stop;

  DurableLock(JetStreamApi api, String durable, Signal stop) {
    this.api = api;
    this.name = durable + "~lock";
    this.stop = stop;
  }

  /**
   * Does the work under the lock, through an API whose deadline lies well before the lock's end.
   *
   * @throws LockedException if another instance holds it
   */
  void run(StreamInfo stream, Consumer<JetStreamApi> work) {
    JetStreamApi bounded = api.within(LIFE.dividedBy(2));
    take(bounded, stream);
    try {
      work.accept(bounded);
    } finally {
      release(bounded);
    }
  }

  /** Repeats what needs the lock while another instance holds it. */
  void await(Runnable work) {
    Moment end = Moment.after(LIFE);
    while (true) {
      try {
        work.run();
        return;
      } catch (LockedException e) {
        if (end.hasPassed() || !stop.sleep(PAUSE)) {
          throw e;
        }
      }
    }
  }

  private void take(JetStreamApi bounded, StreamInfo stream) {
    ObjectNode lock =
        Wire.object()
            .put("name", name)
            .put("description", RandomNames.next())
            .put("deliver_policy", "new")
            .put("ack_policy", "explicit")
            .put("inactive_threshold", LIFE.toNanos())
            // On one server alone, it would not expire while that is down.
            .put("num_replicas", stream.config().numReplicas());
    try {
      bounded.create(new ConsumerConfig(lock));
    } catch (ApiException e) {
      throw e.code() == ApiException.CONSUMER_EXISTS ? new LockedException() : e;
    }
  }

  /** Past the deadline this sends nothing, so the lock stays while an update may be on its way. */
  private void release(JetStreamApi bounded) {
    try {
      bounded.delete(name);
    } catch (TransientException e) {
      LOG.debug("{} is left to expire: {}", name, e.getMessage());
    }
  }
}
