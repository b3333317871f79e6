package io.github.binlogd.internal.dispatch;

import io.github.binlogd.Attempt;
import io.github.binlogd.AttemptListener;
import io.github.binlogd.BinlogException;
import io.github.binlogd.internal.event.Event;
import io.github.binlogd.internal.event.UnreadableException;
import io.github.binlogd.internal.flow.CallFailure;
import io.github.binlogd.internal.flow.Calls;
import io.github.binlogd.internal.flow.Moment;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Makes one attempt at a job, and tells the program's listeners of it. It is thread-safe. */
public final class Caller {
  private static final Logger LOG = LoggerFactory.getLogger(Caller.class);

  private final LargeEvents largeEvents;
  private final List<AttemptListener> listeners;

  /**
   * What came of an attempt.
   *
   * @param events the job's, with the rows of the large ones that could be fetched
   */
  public record Outcome(List<Event> events, Optional<CallFailure> failure) {}

  public Caller(LargeEvents largeEvents, List<AttemptListener> listeners) {
    this.largeEvents = largeEvents;
    this.listeners = listeners;
  }

  public Outcome attempt(Job job, int number, Calls calls) {
    calls.requireAllowed();
    List<Event> events = new ArrayList<>(job.items().size());
    Optional<CallFailure> failure = load(job, events).map(CallFailure::new);
    Moment began = Moment.now();
    if (failure.isEmpty()) {
      try {
        job.receiver().receive(events, calls);
      } catch (CallFailure e) {
        failure = Optional.of(e);
      }
    }
    if (!listeners.isEmpty()) {
      report(events, number, failure.map(CallFailure::getCause), began.elapsed());
    }
    return new Outcome(events, failure);
  }

  /**
   * Adds all the job's events to the list, and returns the first fault. A replica of the object
   * store can miss an object that has just been stored, so each attempt fetches anew.
   */
  private Optional<BinlogException> load(Job job, List<Event> events) {
    Optional<BinlogException> fault = Optional.empty();
    long bytes = job.bytes();
    for (Item item : job.items()) {
      Event event = item.event();
      fault = fault.or(item::fault);
      if (fault.isEmpty() && event.object().isPresent()) {
        try {
          event = largeEvents.fetch(event, event.object().get());
          bytes += event.size();
          job.requireRoomFor(bytes);
        } catch (UnreadableException e) {
          fault = Optional.of(e);
        }
      }
      events.add(event);
    }
    return fault;
  }

  private void report(
      List<Event> events, int number, Optional<Throwable> failure, Duration duration) {
    Instant now = Instant.now();
    for (Event event : events) {
      if (event.topic().knownOp().isEmpty()) {
        continue; // a notice or a backfill is no change
      }
      boolean hasLag = event.time().isAfter(Instant.EPOCH) && event.time().isBefore(now);
      var attempt =
          new Attempt(
              number,
              failure,
              duration,
              hasLag ? Duration.between(event.time(), now) : Duration.ZERO);
      listeners.forEach(listener -> tell(listener, event, attempt));
    }
  }

  private static void tell(AttemptListener listener, Event event, Attempt attempt) {
    try {
      listener.onAttempt(event, attempt);
    } catch (Throwable e) {
      LOG.error("an AttemptListener has failed", e);
    }
    Thread.interrupted(); // as after any call of the program's code
  }
}
