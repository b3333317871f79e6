package io.github.binlogd.internal.read;

import io.github.binlogd.internal.durable.Durable;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.flow.TransientException;
import io.github.binlogd.internal.nats.StoredMessage;
import io.github.binlogd.internal.nats.StreamInfo;
import java.time.Duration;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps an instance's reader from turn to turn, and does without one for a while after a failure.
 */
public final class ReadAhead implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ReadAhead.class);

  private static final Duration PAUSE = Duration.ofSeconds(1);

  private final Durable durable;
  private Reader reader;
  private Moment retryAt = Moment.now();
  private String loggedProblem = "";

  public ReadAhead(Durable durable) {
    this.durable = durable;
  }

  public boolean isAvailable() {
    return retryAt.hasPassed();
  }

  /** Returns a reader that stands just after the head. The rest is as for a new {@link Reader}. */
  public Reader after(
      StoredMessage head, List<String> filters, int expected, boolean tolerant, StreamInfo stream) {
    if (reader != null && !tolerant && reader.seek(head, filters)) {
      return reader;
    }
    // One place must stay free for the lock, or no new instance could add its tables.
    if (reader == null && stream.spareConsumers() < 2) {
      throw new TransientException(
          "the stream's max_consumers leaves no room; raise it by one for each instance");
    }
    close();
    reader = new Reader(durable, head, filters, expected, tolerant);
    return reader;
  }

  /** Notes a failure that a new reader may well have too. */
  public void pause(TransientException failure) {
    retryAt = Moment.after(PAUSE);
    // The messages differ by the reader's random name.
    String problem = failure.getMessage().replaceAll("~\\w+", "");
    if (!problem.equals(loggedProblem)) {
      loggedProblem = problem;
      LOG.warn(
          "{}: cannot read ahead, and so handles one event at a time, which is slow: {}",
          durable.name(),
          failure.getMessage());
    }
  }

  /** Drops a reader that has nothing to do, since it counts towards max_consumers. */
  public void closeIfIdle() {
    if (reader != null && reader.isIdleFor(PAUSE)) {
      close();
    }
  }

  /** Drops the present reader. */
  @Override
  public void close() {
    if (reader != null) {
      reader.close();
      reader = null;
    }
  }
}
