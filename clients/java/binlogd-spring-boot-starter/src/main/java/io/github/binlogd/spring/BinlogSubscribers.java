package io.github.binlogd.spring;

import io.github.binlogd.BinlogConsumer;
import io.github.binlogd.Change;
import io.github.binlogd.Notice;
import io.github.binlogd.Status;
import io.github.binlogd.Status.State;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The application's subscribers. This bean tells how they are doing, and lets tests feed them. */
public final class BinlogSubscribers {
  private final List<Durable> durables;
  private final Link link;

  BinlogSubscribers(List<Durable> durables, Link link) {
    this.durables = durables;
    this.link = link;
  }

  /** Returns the status of each durable's consumer, by the durable's name. */
  public Map<String, Status> status() {
    Map<String, Status> all = new LinkedHashMap<>();
    durables.forEach(durable -> all.put(durable.name(), status(durable)));
    return all;
  }

  /** Calls the subscribers of each durable without any server, as {@link BinlogConsumer} does. */
  public void deliver(List<Change> changes) {
    durables.forEach(durable -> durable.consumer().deliver(changes));
  }

  /** As {@link #deliver(List)}, for a notice. */
  public void deliver(Notice notice) {
    durables.forEach(durable -> durable.consumer().deliver(notice));
  }

  /** A consumer cannot know why it has no connection, or that it is about to get a new one. */
  Status status(Durable durable) {
    Status status = durable.status();
    Optional<String> problem = link.problem();
    if (problem.isEmpty() || durable.needsAPerson()) {
      return status;
    }
    return new Status(State.WAITING, problem, status.pending(), status.copiesReady());
  }

  List<Durable> durables() {
    return durables;
  }

  void start() {
    link.open(nats -> durables.forEach(durable -> durable.start(nats)));
  }

  void stop() {
    link.close(
        () -> {
          durables.forEach(Durable::stop);
          durables.forEach(Durable::close);
        });
  }
}
