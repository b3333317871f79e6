package io.github.binlogd.internal.gap;

import io.github.binlogd.Gap;
import io.github.binlogd.GapException;
import io.github.binlogd.GapHandler;
import io.github.binlogd.internal.durable.Durable;
import io.github.binlogd.internal.durable.StoredGap;
import io.github.binlogd.internal.flow.CallFailure;
import io.github.binlogd.internal.flow.Calls;
import io.github.binlogd.internal.flow.Signal;
import io.github.binlogd.internal.flow.TransientException;
import java.time.temporal.ChronoUnit;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tells the program of a gap, and lets the instances go on if it accepts that. */
public final class GapResolver {
  private static final Logger LOG = LoggerFactory.getLogger(GapResolver.class);

  private final Durable durable;
  private final GapWatch watch;
  private final Optional<GapHandler> handler;
  private final boolean mendsItself;

  /**
   * Makes a resolver.
   *
   * @param mendsItself that the consumer has only copies, and so needs no handler
   */
  public GapResolver(
      Durable durable, GapWatch watch, Optional<GapHandler> handler, boolean mendsItself) {
    this.durable = durable;
    this.watch = watch;
    this.handler = handler;
    this.mendsItself = mendsItself;
  }

  /**
   * Deals with the gap that a check has found.
   *
   * @throws GapException unless the program accepts it, or is stopping
   */
  public void resolve(Calls calls, Signal stop) {
    StoredGap stored = watch.openGap();
    Gap gap = stored.toGap();
    save(); // first, so that the gap stops the other instances and outlives this one
    if (handler.isPresent()) {
      LOG.error("{}", describe(gap));
      try {
        calls.run(() -> handler.get().onGap(gap));
      } catch (CallFailure e) {
        if (stop.isRaised()) {
          return;
        }
        throw new GapException(
            describe(gap) + " Its GapHandler failed: " + e.getMessage(), gap, e.getCause());
      }
    } else if (mendsItself) {
      LOG.warn("{} The copies' tables are read again.", describe(gap));
    } else {
      throw new GapException(describe(gap) + " " + remedy(), gap, null);
    }
    durable.distrustCopies();
    watch.accept(stored);
    save();
  }

  /** If this fails, a later save makes up for it. */
  private void save() {
    try {
      durable.awaitLock(watch::save);
    } catch (TransientException e) {
      LOG.warn(
          "{}: the other instances cannot be told of the gap yet: {}",
          durable.name(),
          e.getMessage());
    }
  }

  private String describe(Gap gap) {
    String how =
        switch (gap.cause()) {
          case REMOVED -> "expired or were purged";
          case STREAM_RECREATED -> "went when the stream was made anew";
          case DURABLE_RECREATED -> "were passed over when the durable was made anew";
        };
    return "the consumer %s may have lost events: the messages %s of %s, stored between %s and %s, %s before it read them."
        .formatted(
            durable.name(),
            gap.last() == 0 ? "from " + gap.first() + " on" : gap.first() + " to " + gap.last(),
            durable.settings().streamName(),
            gap.after().truncatedTo(ChronoUnit.SECONDS),
            gap.before().truncatedTo(ChronoUnit.SECONDS),
            how);
  }

  private String remedy() {
    return "To go on, give it a GapHandler, or run `nats consumer rm %s %s`. `binlogd snapshot` brings the rows back, and `binlogd position set` the changes; see docs/consume/consuming.md#gaps"
        .formatted(durable.settings().streamName(), durable.name());
  }
}
