package io.github.binlogd.internal.durable;

import io.github.binlogd.internal.nats.ConsumerConfig;
import io.github.binlogd.internal.nats.Wire;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/** The orders of operators to pass over an event, or over the transaction that it begins. */
public final class Skips {
  public static final Skips NONE = new Skips(List.of());

  private final List<Skip> all;

  /**
   * One order.
   *
   * @param apart if set, it passes over nothing, and has the batch that begins at its sequence
   *     tried one event at a time
   * @param id is null in such an order
   * @param transaction is null unless the order is for a whole one
   * @param through a sequence by which that has ended
   */
  record Skip(long sequence, boolean apart, String id, String transaction, long through) {}

  private Skips(List<Skip> all) {
    this.all = all;
  }

  public static Skips of(ConsumerConfig durable) {
    return Wire.read(durable.metadata("binlogd.skips"), Skip[].class)
        .map(stored -> new Skips(Arrays.stream(stored).filter(Objects::nonNull).toList()))
        .orElse(NONE);
  }

  /** Tells whether an order passes over the event with this sequence, and names it. */
  public boolean beginAt(long sequence) {
    return all.stream().anyMatch(skip -> skip.sequence == sequence && !skip.apart);
  }

  /** Tells whether the batch that begins at a sequence is to be tried one event at a time. */
  public boolean takeApart(long sequence) {
    return all.stream().anyMatch(skip -> skip.sequence == sequence && skip.apart);
  }

  /** Tells whether an order of any kind names a sequence, and is not among those that are known. */
  public boolean haveNewAt(long sequence, Skips known) {
    return all.stream().anyMatch(skip -> skip.sequence == sequence && !known.all.contains(skip));
  }

  /**
   * Tells whether an event is to be passed over.
   *
   * @param transaction is empty unless the event's handler takes whole ones
   */
  public boolean cover(long sequence, String id, String transaction) {
    for (Skip skip : all) {
      boolean isWithin = skip.sequence < sequence && sequence <= skip.through;
      if ((skip.sequence == sequence && id.equals(skip.id))
          || (isWithin && transaction.equals(skip.transaction))) {
        return true;
      }
    }
    return false;
  }
}
