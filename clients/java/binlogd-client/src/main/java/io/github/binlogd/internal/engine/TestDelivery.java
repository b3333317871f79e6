package io.github.binlogd.internal.engine;

import io.github.binlogd.BinlogException;
import io.github.binlogd.Change;
import io.github.binlogd.Notice;
import io.github.binlogd.internal.copy.CopyContext;
import io.github.binlogd.internal.copy.MemoryLedger;
import io.github.binlogd.internal.dispatch.Caller;
import io.github.binlogd.internal.dispatch.Dispatcher;
import io.github.binlogd.internal.dispatch.Item;
import io.github.binlogd.internal.dispatch.Job;
import io.github.binlogd.internal.dispatch.NoticeReceiver;
import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.event.Topic;
import io.github.binlogd.internal.event.UnreadableException;
import io.github.binlogd.internal.flow.CallFailure;
import io.github.binlogd.internal.flow.Calls;
import io.github.binlogd.internal.flow.Signal;
import io.github.binlogd.internal.route.Routes;
import io.github.binlogd.internal.row.RowMapper;
import java.util.List;
import java.util.Optional;

/** Passes a test's changes to the handlers, on the caller's thread and without any server. */
public final class TestDelivery {
  private static final String STREAM = "test";

  private final RowMapper mapper;
  private final Routes routes;
  private final Caller caller;
  private final Calls calls = new Calls(new Signal());
  private long sequence;

  /**
   * Makes a delivery.
   *
   * @throws IllegalArgumentException as {@link Routes} does
   */
  public TestDelivery(Settings settings) {
    mapper = settings.mapper();
    routes =
        new Routes(
            settings.subscriptions(),
            mapper,
            new CopyContext(settings.name(), new MemoryLedger(), 1, Runnable::run));
    caller =
        new Caller(
            (event, object) -> {
              throw new UnreadableException("its rows are in an object store");
            },
            settings.listeners());
  }

  public Routes routes() {
    return routes;
  }

  public synchronized void deliver(List<Change> changes) {
    var dispatcher = new Dispatcher(this::runOnce, 1, Runnable::run, new Signal(), () -> false);
    dispatcher.dispatch(
        () -> {
          for (Change change : changes) {
            Item item = Item.of(place(change));
            routes
                .find(item.event().topic())
                .ifPresentOrElse(
                    receiver -> dispatcher.add(receiver, item), () -> dispatcher.pass(item));
          }
          dispatcher.endTransaction();
        });
  }

  public synchronized void deliver(Notice notice) {
    if (routes.find(new Topic(notice.table(), Topic.NOTICE, 0)).orElse(null)
        instanceof NoticeReceiver receiver) {
      try {
        receiver.receive(place(notice), STREAM, calls);
      } catch (CallFailure e) {
        throw unchecked(e);
      }
    }
  }

  private Event place(Change change) {
    if (!(change instanceof Event event)) {
      throw new IllegalArgumentException(
          "a "
              + change.getClass().getName()
              + " cannot be delivered; make changes with io.github.binlogd.test");
    }
    sequence++;
    return event.placedAt(STREAM, sequence, mapper);
  }

  private Notice place(Notice n) {
    sequence++;
    return new Notice(
        n.id(),
        n.kind(),
        n.table(),
        n.time(),
        n.reason(),
        n.action(),
        n.where(),
        n.set(),
        n.snapshot(),
        n.consumer(),
        n.from(),
        n.to(),
        n.complete(),
        sequence);
  }

  private void runOnce(Job job) {
    Optional<CallFailure> failure = caller.attempt(job, 1, calls).failure();
    if (failure.isPresent()) {
      throw unchecked(failure.get());
    }
  }

  private static RuntimeException unchecked(CallFailure failure) {
    if (failure.getCause() instanceof Error error) {
      throw error;
    }
    return failure.getCause() instanceof RuntimeException thrown
        ? thrown
        : new BinlogException("a handler has failed: " + failure.getMessage(), failure.getCause());
  }
}
