package io.github.binlogd.internal.route;

import io.github.binlogd.BatchHandler;
import io.github.binlogd.Op;
import io.github.binlogd.internal.dispatch.Grouping;
import io.github.binlogd.internal.dispatch.Receiver;
import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.event.Topic;
import io.github.binlogd.internal.flow.CallFailure;
import io.github.binlogd.internal.flow.Calls;
import io.github.binlogd.internal.row.RowMapper;
import io.github.binlogd.internal.row.RowReader;
import java.lang.reflect.Type;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** Calls a {@link BatchHandler}. */
final class BatchReceiver<T> implements Receiver {
  static final List<String> OPS =
      Stream.of(Op.INSERT, Op.UPDATE, Op.DELETE, Op.READ, Op.TRUNCATE).map(Topic::op).toList();

  private static final Duration LONGEST_WAIT = Duration.ofDays(1);

  private final BatchHandler<T> handler;
  private final RowReader<T> reader;
  private final Grouping.Batch limits;

  BatchReceiver(BatchHandler<T> handler, Type rowType, RowMapper mapper) {
    this.handler = handler;
    this.reader = mapper.reader(rowType);
    this.limits = new Grouping.Batch(handler.maxChanges(), handler.maxWait());
    if (limits.maxChanges() < 1) {
      throw new IllegalArgumentException("maxChanges must be at least 1");
    }
    if (limits.maxWait() == null
        || limits.maxWait().isNegative()
        || limits.maxWait().compareTo(LONGEST_WAIT) > 0) {
      throw new IllegalArgumentException("maxWait must be from zero to a day");
    }
  }

  @Override
  public Grouping grouping() {
    return limits;
  }

  @Override
  public void receive(List<Event> events, Calls calls) throws CallFailure {
    calls.run(() -> handler.onBatch(events.stream().map(event -> event.rows(reader)).toList()));
  }
}
