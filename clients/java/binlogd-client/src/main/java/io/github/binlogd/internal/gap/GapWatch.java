package io.github.binlogd.internal.gap;

import io.github.binlogd.Gap;
import io.github.binlogd.internal.durable.Bookmark;
import io.github.binlogd.internal.durable.Durable;
import io.github.binlogd.internal.durable.Skips;
import io.github.binlogd.internal.durable.StoredGap;
import io.github.binlogd.internal.flow.Moment;
import io.github.binlogd.internal.nats.ConsumerInfo;
import io.github.binlogd.internal.nats.StoredMessage;
import io.github.binlogd.internal.nats.StreamInfo;
import java.time.Duration;
import java.time.Instant;
import java.util.LongSummaryStatistics;
import java.util.Optional;

/** Checks for gaps, between turns and at each head. Its checks throw {@link OpenGapException}. */
public final class GapWatch {
  /** How long after a look an instance that has only been pulling can rely on it. */
  private static final Duration PULLING_LIFE = Duration.ofSeconds(2);

  private static final long NO_HEAD = 0;

  private final Durable durable;
  private final SharedBookmark bookmark;

  /** How many messages are missing from the middle of the stream, all of them accounted for. */
  private long deleted;

  private Optional<StreamInfo> lastChecked = Optional.empty();

  /** Is empty unless this instance has only been pulling since. */
  private Optional<CaughtUp> caughtUp = Optional.empty();

  /** Whether a look has found the durable behind since the last head, so that orders may follow. */
  private boolean sawWork;

  // A consumer at the edge of a full stream finds a new gap after each, and would never handle
  // anything. So after two in a row, one turn is tolerant: it reads over holes. The bookmark stays,
  // and so they are reported after that turn.
  private int gapsInARow;
  private boolean tolerant;
  private long handledThrough;

  /** A moment at which the durable had nothing pending. */
  private record CaughtUp(Moment at, long deliveries, long reconnects) {}

  public GapWatch(Durable durable) {
    this.durable = durable;
    this.bookmark = new SharedBookmark(durable, this::forget, this::forgetProgress);
  }

  /** Tells whether the present turn reads over holes. */
  public boolean isTolerant() {
    return tolerant;
  }

  /** Returns how many messages are known to be missing from the middle of the stream. */
  public long deleted() {
    return deleted;
  }

  /** Returns the latest rewind that was over at the last look. */
  public String rewind() {
    return bookmark.rewind();
  }

  /** Returns the operators' orders at the last look. */
  public Skips skips() {
    return bookmark.skips();
  }

  /** Looks at the stream and the durable after a pull that has brought nothing. */
  public void observeIdle() {
    tolerant = false;
    observe();
  }

  /** Looks at the stream and the durable between turns. */
  public void observe() {
    StreamInfo stream = durable.currentStream();
    ConsumerInfo info = bookmark.reload();
    sawWork |= !info.isCaughtUp();
    if (tolerant || (mark().provisional() && !info.isCaughtUp())) {
      return;
    }
    long reached = info.delivered().streamSeq();
    Instant time = mark().time();
    if (info.numAckPending() > 0) {
      reached = Math.max(reached - 1, 0);
    } else if (info.numPending() == 0) {
      reached = stream.state().lastSeq();
      time = stream.ts();
    }
    // The durable also gets on by losing messages, so the stream must be read after it.
    if (reached > mark().sequence()) {
      stream = durable.currentStream();
    }
    // A starting instance can rely on one that waits for events, which may store no bookmark.
    boolean relieved = lastChecked.isEmpty() && info.isCaughtUp() && info.numWaiting() > 0;
    if (wasPulling(info.delivered().consumerSeq()) || relieved || mark().provisional()) {
      excuse(stream, stream.state().beforeFirst());
    }
    check(stream, NO_HEAD);
    if (reached >= mark().sequence()) {
      bookmark.set(mark().at(reached, time).withAcks(info.ackFloor().consumerSeq()));
    }
    if (info.isCaughtUp()) {
      caughtUp =
          Optional.of(new CaughtUp(Moment.now(), info.delivered().consumerSeq(), reconnects()));
    }
  }

  /** Makes sure that nothing was lost before the message that begins a turn. */
  public void checkHead(StreamInfo stream, StoredMessage head) {
    // An operator may have been at work, unless the head follows straight on the last
    // acknowledgement. After another instance's reset, a head can seem to do so by chance.
    if (sawWork
        || mark().acks() == 0
        || head.delivery() != mark().acks() + 1
        || head.sequence() <= mark().sequence()) {
      bookmark.reload();
      sawWork = false;
    }
    if (mark().provisional() || tolerant) {
      tolerant = true;
      return;
    }
    if (wasPulling(head.delivery() - 1)) {
      excuse(stream, head.sequence() - 1);
    }
    check(stream, head.sequence());
    bookmark.set(mark().atLeast(head.sequence() - 1));
  }

  /**
   * Notes the end of a turn.
   *
   * @param time later messages were stored after this
   */
  public void handled(long through, Instant time) {
    handledThrough = through;
    if ((!tolerant || mark().provisional()) && through >= mark().sequence()) {
      bookmark.set(mark().at(through, time));
    }
    tolerant = false;
    bookmark.set(mark().firm());
  }

  /** Notes the durable's count of acknowledged deliveries, which a reset makes zero. */
  public void acknowledged(long deliveries) {
    bookmark.set(mark().withAcks(deliveries));
  }

  public boolean isSaveDue() {
    return bookmark.isSaveDue(
        lastChecked.map(stream -> stream.state().firstSeq()).orElse(0L),
        Duration.ofNanos(lastChecked.map(stream -> stream.config().maxAge()).orElse(0L)));
  }

  /** Stores the bookmark, if it has changed. That fails while another instance holds the lock. */
  public void save() {
    bookmark.save();
  }

  /** Returns the gap that a check has thrown for. */
  StoredGap openGap() {
    return mark().gap();
  }

  /** Lets the instances go on after a gap. */
  void accept(StoredGap told) {
    StoredGap gap = mark().gap();
    if (gap == null || !gap.found().equals(told.found())) {
      return; // the durable was made anew, or another instance has found a later gap
    }
    bookmark.set(mark().withGap(gap.accept()));
    if (gap.hasCause(Gap.Cause.REMOVED)) {
      bookmark.set(mark().atLeast(Math.max(gap.last(), handledThrough)));
      gapsInARow++;
      tolerant = gapsInARow % 2 == 0;
    }
  }

  private Bookmark mark() {
    return bookmark.get();
  }

  private long reconnects() {
    return durable.api().link().reconnects();
  }

  private void forget() {
    deleted = 0;
    lastChecked = Optional.empty();
    forgetProgress();
  }

  private void forgetProgress() {
    caughtUp = Optional.empty();
    gapsInARow = 0;
    tolerant = false;
    handledThrough = 0;
  }

  /**
   * Tells whether any event since the last look would have come to this instance at once. That can
   * be true only once after each look.
   *
   * @param deliveries how many the durable has made to others
   */
  private boolean wasPulling(long deliveries) {
    Optional<CaughtUp> last = caughtUp;
    caughtUp = Optional.empty();
    return last.isPresent()
        && !last.get().at().plus(PULLING_LIFE).hasPassed()
        && last.get().deliveries() == deliveries
        && last.get().reconnects() == reconnects();
  }

  /** Notes that none of the messages that have gone, up to a sequence, was for this durable. */
  private void excuse(StreamInfo stream, long through) {
    deleted = stream.state().numDeleted();
    bookmark.set(mark().atLeast(through).firm());
  }

  private void check(StreamInfo stream, long head) {
    StreamInfo.State state = stream.state();
    lastChecked = Optional.of(stream);
    deleted = Math.min(deleted, state.numDeleted());
    if (!hasLostFront(state, head) && state.numDeleted() == deleted) {
      gapsInARow = 0;
      return;
    }
    ConsumerInfo info = bookmark.reload(); // other instances may have got further meanwhile
    Instant after = mark().time();
    LongSummaryStatistics holes =
        state.numDeleted() > deleted ? findHoles() : new LongSummaryStatistics();
    boolean hasHoles = holes.getCount() > 0;
    if (!hasHoles) { // a purge by subject moves the durable's acknowledgements to the stream's end
      bookmark.set(mark().atLeast(mark().covered(info, state.firstSeq())));
    }
    boolean lostFront = hasLostFront(state, head);
    if (!lostFront && !hasHoles) {
      return;
    }
    long first = lostFront ? mark().sequence() + 1 : holes.getMin();
    long last = lostFront ? Math.max(holes.getMax(), state.beforeFirst()) : holes.getMax();
    Instant before = !hasHoles && state.messages() > 0 ? state.firstTs() : stream.ts();
    var gap = new Gap(Gap.Cause.REMOVED, bookmark.stream(), first, last, after, before);
    bookmark.set(mark().withGap(StoredGap.of(gap, stream.ts())));
    throw new OpenGapException();
  }

  private boolean hasLostFront(StreamInfo.State state, long head) {
    long next = mark().sequence() + 1;
    return state.firstSeq() > next && head != next;
  }

  /**
   * Finds what is missing after the bookmark from the stream's middle, as after a purge by subject.
   */
  private LongSummaryStatistics findHoles() {
    StreamInfo.State state = durable.api().stateWithDeleted();
    long read = mark().sequence();
    LongSummaryStatistics holes =
        state.deleted().stream()
            .mapToLong(Long::longValue)
            .filter(sequence -> sequence > read)
            .summaryStatistics();
    if (holes.getCount() == 0) {
      deleted = state.numDeleted();
    }
    return holes;
  }
}
