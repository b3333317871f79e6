package io.github.binlogd.internal.dispatch;

import io.github.binlogd.internal.flow.Moment;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

/** The jobs that a turn is trying. It is thread-safe. */
public final class RunningJobs {
  private final Map<Job, Entry> entries = new ConcurrentHashMap<>();

  private volatile Optional<Entry> givenUp = Optional.empty();

  /**
   * A job with all its attempts.
   *
   * @param batch how many events a batch of several has, or else zero
   * @param transaction is empty unless the job is a whole one
   */
  public record Entry(
      long sequence, int batch, String transaction, Moment began, boolean hasFailed) {
    static Entry of(Job job) {
      int size = job.items().size();
      return job.receiver().grouping() instanceof Grouping.Transaction
          ? new Entry(job.sequence(), 0, job.first().transaction(), Moment.now(), false)
          : new Entry(job.sequence(), size > 1 ? size : 0, "", Moment.now(), false);
    }

    private Entry failed() {
      return new Entry(sequence, batch, transaction, began, true);
    }
  }

  public List<Entry> all() {
    return List.copyOf(entries.values());
  }

  /** Returns the job that ends the consumer, if one does. */
  public Optional<Entry> givenUp() {
    return givenUp;
  }

  void begin(Job job) {
    entries.put(job, Entry.of(job));
  }

  void fail(Job job) {
    entries.computeIfPresent(job, (same, entry) -> entry.failed());
  }

  void giveUp(Job job) {
    Entry entry = entries.get(job);
    if (entry != null) { // or else it was taken apart, and a part is the cause
      givenUp = Optional.of(entry);
    }
  }

  void end(Job job) {
    entries.remove(job);
  }
}
