package io.github.binlogd.internal.gap;

import io.github.binlogd.Gap;
import io.github.binlogd.internal.durable.Bookmark;
import io.github.binlogd.internal.durable.Durable;
import io.github.binlogd.internal.durable.OperatorException;
import io.github.binlogd.internal.durable.Rewind;
import io.github.binlogd.internal.durable.Skips;
import io.github.binlogd.internal.durable.StoredGap;
import io.github.binlogd.internal.flow.Durations;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.nats.ConsumerInfo;
import java.time.Duration;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An instance's bookmark, kept in step with the one that is stored for all instances. */
final class SharedBookmark {
  private static final Logger LOG = LoggerFactory.getLogger(SharedBookmark.class);

  private final Durable durable;
  private final Runnable onNewDurable;
  private final Runnable onRewind;

  private Bookmark mine = Bookmark.NONE;
  private Bookmark stored = Bookmark.NONE;
  private String stream = "";
  private Moment savedAt = Moment.now();

  /** The latest one that the bookmark allows for. */
  private String rewind = "";

  private Skips skips = Skips.NONE;

  SharedBookmark(Durable durable, Runnable onNewDurable, Runnable onRewind) {
    this.onRewind = onRewind;
    this.durable = durable;
    this.onNewDurable = onNewDurable;
  }

  Bookmark get() {
    return mine;
  }

  String rewind() {
    return rewind;
  }

  Skips skips() {
    return skips;
  }

  void set(Bookmark bookmark) {
    mine = bookmark;
  }

  /** Returns the stream that the bookmark belongs to. */
  String stream() {
    return stream;
  }

  /**
   * Reads the durable, and takes in what other instances have stored.
   *
   * @throws OpenGapException if there is a gap that the program has not accepted
   * @throws OperatorException during a rewind
   */
  ConsumerInfo reload() {
    ConsumerInfo info = durable.load().info();
    merge(info);
    if (Rewind.of(info.config()).isUnderWay(info.ts())) {
      throw new OperatorException();
    }
    if (mine.gap() != null && !mine.gap().accepted()) {
      throw new OpenGapException();
    }
    return info;
  }

  /**
   * Tells whether the stream's limits could soon overtake the stored bookmark. A crash would then
   * look like a loss. Storing takes the durable's lock, so it is done seldom.
   */
  boolean isSaveDue(long firstSequence, Duration maxAge) {
    Duration every = Duration.ofMinutes(1);
    if (!maxAge.isZero()) {
      every = Durations.min(every, maxAge.dividedBy(4));
    }
    boolean inOlderHalf =
        firstSequence > 1 && 2 * stored.sequence() < firstSequence + mine.sequence();
    if (inOlderHalf || stored.provisional()) {
      every = Durations.min(every, Duration.ofSeconds(1));
    }
    return isUnsaved() && savedAt.plus(every).hasPassed();
  }

  void save() {
    savedAt = Moment.now();
    if (isUnsaved()) {
      durable.amend(
          (state, config) -> {
            merge(state.info());
            return mine.storeIn(config);
          });
      stored = mine;
    }
  }

  /** The time alone is not worth the lock. */
  private boolean isUnsaved() {
    return !mine.at(mine.sequence(), stored.time()).equals(stored);
  }

  private void merge(ConsumerInfo info) {
    Optional<Bookmark> theirs = Bookmark.of(info.config());
    if (theirs.isEmpty() || !Durable.streamOf(info.config()).equals(durable.stream())) {
      throw Durable.madeAnew();
    }
    stored = theirs.get();
    Rewind latest = Rewind.of(info.config());
    if (stored.id().equals(mine.id())) {
      catchUp(!latest.id().equals(rewind));
    } else {
      startOver(info);
    }
    skips = Skips.of(info.config());
    // A turn can still end while a rewind is under way, so that counts as new until it is over.
    if (!latest.isUnderWay(info.ts())) {
      rewind = latest.id();
    }
  }

  /** Takes the stored bookmark if that is further on, or if the durable was sent back to it. */
  private void catchUp(boolean rewound) {
    if (rewound) {
      onRewind.run();
    }
    StoredGap gap = mine.gap();
    if (gap == null || (stored.gap() != null && stored.gap().supersedes(gap))) {
      gap = stored.gap();
    }
    if (rewound || stored.sequence() > mine.sequence() || mine.provisional()) {
      mine = stored;
    }
    mine = mine.withGap(gap);
  }

  /**
   * Takes the bookmark of a durable that this instance has not seen. If it knew an earlier one, it
   * can tell what lies between the two.
   */
  private void startOver(ConsumerInfo info) {
    Bookmark old = mine;
    String oldStream = stream;
    mine = stored;
    stream = durable.stream();
    savedAt = Moment.now();
    onNewDurable.run();
    if (old.id().isEmpty()) {
      return;
    }
    boolean sameStream = stream.equals(oldStream);
    if (sameStream && stored.began() <= old.sequence()) {
      LOG.warn(
          "{}: the durable was made anew, so events come again; none was lost", durable.name());
      return;
    }
    Gap.Cause cause = sameStream ? Gap.Cause.DURABLE_RECREATED : Gap.Cause.STREAM_RECREATED;
    StoredGap known = stored.gap();
    if (known == null || !known.hasCause(cause) || !oldStream.equals(known.stream())) {
      long last = sameStream ? stored.began() : 0;
      var gap = new Gap(cause, oldStream, old.sequence() + 1, last, old.time(), info.created());
      mine = mine.withGap(StoredGap.of(gap, info.ts()));
    }
  }
}
