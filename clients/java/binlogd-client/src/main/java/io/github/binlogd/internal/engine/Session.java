package io.github.binlogd.internal.engine;

import io.github.binlogd.internal.copy.BackfillSchedule;
import io.github.binlogd.internal.copy.CopyContext;
import io.github.binlogd.internal.copy.DurableLedger;
import io.github.binlogd.internal.copy.LedgerStore;
import io.github.binlogd.internal.dispatch.Caller;
import io.github.binlogd.internal.durable.Durable;
import io.github.binlogd.internal.durable.ResetSupport;
import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.event.ObjectRef;
import io.github.binlogd.internal.event.UnreadableException;
import io.github.binlogd.internal.flow.Signal;
import io.github.binlogd.internal.flow.StatusBoard;
import io.github.binlogd.internal.flow.Threads;
import io.github.binlogd.internal.gap.GapWatch;
import io.github.binlogd.internal.nats.JetStreamApi;
import io.github.binlogd.internal.nats.Link;
import io.github.binlogd.internal.nats.ObjectStores;
import io.github.binlogd.internal.read.ReadAhead;
import io.github.binlogd.internal.route.Router;
import io.github.binlogd.internal.route.Routes;

/** The parts of a running consumer that last from turn to turn. */
final class Session {
  final Settings settings;
  final Threads threads;
  final StatusBoard board;

  /** Is raised when the consumer is closed. */
  final Signal stop;

  /** Is raised one ack wait later, and interrupts the program's code. */
  final Signal overdue = new Signal();

  final Durable durable;
  final GapWatch gaps;
  final BackfillSchedule backfills = new BackfillSchedule();
  final LedgerStore ledger;
  final Routes routes;
  final Router router;
  final Caller caller;
  final ResetSupport resets;
  final ReadAhead readAhead;
  final ForeignEvents foreignEvents;
  final TurnMemory memory = new TurnMemory();

  /**
   * Makes the parts, without talking to NATS.
   *
   * @param checked the same subscriptions' routes, which tell what the durable must claim
   */
  Session(
      Settings settings,
      Routes checked,
      Link link,
      Threads threads,
      StatusBoard board,
      Signal stop) {
    this.settings = settings;
    this.threads = threads;
    this.board = board;
    this.stop = stop;
    var api = new JetStreamApi(link, settings.domain(), settings.durable().streamName());
    durable =
        new Durable(
            api, settings.durable(), checked.claims(), checked.hasOnlyCopies(), stop, board);
    gaps = new GapWatch(durable);
    ledger = new DurableLedger(durable, gaps, backfills);
    var copyContext =
        new CopyContext(settings.name(), ledger, settings.concurrency(), threads.workers());
    routes = new Routes(settings.subscriptions(), settings.mapper(), copyContext);
    router = new Router(routes);
    var stores = new ObjectStores(link, settings.domain());
    caller = new Caller((event, object) -> fetch(stores, event, object), settings.listeners());
    resets = new ResetSupport(durable);
    readAhead = new ReadAhead(durable);
    foreignEvents = new ForeignEvents(durable);
  }

  private Event fetch(ObjectStores stores, Event event, ObjectRef object) {
    byte[] body =
        stores
            .fetch(object.bucket(), object.name())
            .orElseThrow(
                () ->
                    new UnreadableException(
                        "its rows are gone from the object store " + object.bucket()));
    return Event.parse(body, event.envelope(), settings.mapper());
  }
}
