package handler

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/bookmark"
)

// errGap means that the bookmark has a gap which the program has not accepted.
var errGap = errors.New("events may be lost")

// gapWatch notices when messages leave the stream before the durable has got past them.
//
// It keeps a bookmark: a sequence up to which nothing was missed. That moves only after a look at the stream has shown
// that all the messages after it are still there, or while a pull was waiting that any event would have gone to.
type gapWatch struct {
	durable *durable
	mark    bookmark.Bookmark
	stream  string // that mark belongs to
	// deleted is how many messages are missing from the middle of the stream, all of them accounted for.
	deleted int

	// caughtUpAt is when the durable was last seen without a backlog, if this instance has only been pulling since.
	caughtUpAt time.Time
	reconnects uint64

	// stored is the bookmark in the durable's metadata. state and maxAge are the stream's, at the last look.
	stored  bookmark.Bookmark
	savedAt time.Time
	state   jetstream.StreamState
	maxAge  time.Duration

	// A consumer at the edge of a full stream finds a new gap after each, and would never handle anything. So after two
	// in a row, one turn is tolerant: it reads over holes. The bookmark stays, and so they are reported after that turn.
	gapsInARow     int
	tolerant       bool
	handledThrough uint64
}

// observe looks at the stream and the durable between turns.
func (w *gapWatch) observe(ctx context.Context) error {
	stream, err := w.durable.currentStream(ctx)
	if err != nil {
		return err
	}
	info, err := w.reload(ctx)
	if err != nil || w.tolerant {
		return err
	}
	reached, at := info.Delivered.Stream, w.mark.Time
	switch {
	case info.NumAckPending > 0:
		reached = max(reached, 1) - 1
	case info.NumPending == 0:
		reached, at = stream.CachedInfo().State.LastSeq, stream.CachedInfo().TimeStamp
	}
	// The durable also gets on by losing messages, so the stream must be read after it.
	if reached > w.mark.Sequence {
		stream, err = w.durable.currentStream(ctx)
		if err != nil {
			return err
		}
	}
	if err := w.check(ctx, stream, 0); err != nil {
		return err
	}
	if reached >= w.mark.Sequence {
		w.mark.Sequence, w.mark.Time, w.mark.Acks = reached, at, info.AckFloor.Consumer
	}
	if info.NumPending == 0 {
		w.caughtUpAt = time.Now()
		w.reconnects = w.durable.js.Conn().Stats().Reconnects
	}
	return nil
}

// checkHead makes sure that nothing was lost before the message that begins a turn.
func (w *gapWatch) checkHead(ctx context.Context, stream jetstream.Stream, head uint64) error {
	if w.tolerant {
		return nil
	}
	if err := w.check(ctx, stream, head); err != nil {
		return err
	}
	w.mark.Sequence = max(w.mark.Sequence, head-1)
	return nil
}

// handled notes the end of a turn. acks is what the durable's count of acknowledgements will be.
func (w *gapWatch) handled(through uint64, stored time.Time, acks uint64) {
	w.mark.Acks = acks
	w.handledThrough = through
	if !w.tolerant && through >= w.mark.Sequence {
		w.mark.Sequence, w.mark.Time = through, stored
	}
	w.tolerant = false
}

// wasPulling reports whether any event since the last look would have been delivered at once. It holds for one look.
func (w *gapWatch) wasPulling() bool {
	since := time.Since(w.caughtUpAt)
	w.caughtUpAt = time.Time{}
	return since < 2*longestPull && w.reconnects == w.durable.js.Conn().Stats().Reconnects
}

// check returns errGap if messages after the bookmark are gone. head is the message in hand, or zero.
func (w *gapWatch) check(ctx context.Context, stream jetstream.Stream, head uint64) error {
	info := stream.CachedInfo()
	state := info.State
	w.state, w.maxAge = state, info.Config.MaxAge
	w.deleted = min(w.deleted, state.NumDeleted)
	if w.wasPulling() {
		w.deleted = state.NumDeleted
		w.mark.Sequence = max(w.mark.Sequence, cmp.Or(head, state.FirstSeq, 1)-1)
	}
	lostFront := func() bool { return state.FirstSeq > w.mark.Sequence+1 && head != w.mark.Sequence+1 }
	if !lostFront() && state.NumDeleted == w.deleted {
		w.gapsInARow = 0
		return nil
	}

	// Other instances may have got further meanwhile.
	durable, err := w.reload(ctx)
	if err != nil {
		return err
	}
	w.mark.Sequence = w.mark.Covered(durable, state.FirstSeq)
	gap := bookmark.Gap{Cause: bookmark.Removed, Stream: w.stream, After: w.mark.Time, Before: info.TimeStamp, Found: info.TimeStamp}
	if lostFront() {
		gap.First, gap.Last = w.mark.Sequence+1, state.FirstSeq-1
		if state.Msgs > 0 {
			gap.Before = state.FirstTime
		}
	} else {
		gap.First, gap.Last, err = w.findDeleted(ctx, stream)
	}
	if err != nil || gap.Last == 0 {
		return err
	}
	w.mark.Gap = &gap
	return errGap
}

// findDeleted returns the first and the last message after the bookmark that is missing from the middle of the stream,
// as after a purge by subject. Both are zero if there is none.
func (w *gapWatch) findDeleted(ctx context.Context, stream jetstream.Stream) (first, last uint64, err error) {
	info, err := stream.Info(ctx, jetstream.WithDeletedDetails(true))
	if err != nil {
		return 0, 0, fmt.Errorf("list the stream's deleted messages: %w", err)
	}
	unread := slices.DeleteFunc(info.State.Deleted, func(sequence uint64) bool { return sequence <= w.mark.Sequence })
	if len(unread) == 0 {
		w.deleted = info.State.NumDeleted
		return 0, 0, nil
	}
	return slices.Min(unread), slices.Max(unread), nil
}

// reload reads the durable. It returns errGap if there is one that the program has not accepted.
func (w *gapWatch) reload(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	consumer, _, err := w.durable.load(ctx)
	if err != nil {
		return nil, err
	}
	if err := w.merge(consumer.CachedInfo()); err != nil {
		return nil, err
	}
	if gap := w.mark.Gap; gap != nil && !gap.Accepted {
		return nil, errGap
	}
	return consumer.CachedInfo(), nil
}

// merge takes in what other instances have stored.
func (w *gapWatch) merge(durable *jetstream.ConsumerInfo) error {
	stored, ok := bookmark.Of(durable)
	stream := durable.Config.Metadata[streamKey]
	if !ok || stream != w.durable.stream {
		return errNewDurable
	}
	w.stored = stored
	if stored.ID != w.mark.ID {
		w.startOver(stored, stream, durable)
		return nil
	}
	gap := w.mark.Gap
	if stored.Sequence > w.mark.Sequence {
		w.mark = stored
	}
	theirs := stored.Gap
	if gap == nil || theirs != nil && (theirs.Found.After(gap.Found) || theirs.Found.Equal(gap.Found) && theirs.Accepted) {
		gap = theirs
	}
	w.mark.Gap = gap
	return nil
}

// startOver takes the bookmark of a durable that this instance has not seen. If it knew an earlier one, it can tell
// what lies between the two.
func (w *gapWatch) startOver(stored bookmark.Bookmark, stream string, durable *jetstream.ConsumerInfo) {
	old, oldStream := w.mark, w.stream
	*w = gapWatch{durable: w.durable, mark: stored, stored: stored, stream: stream, savedAt: time.Now()}
	gap := bookmark.Gap{Stream: oldStream, First: old.Sequence + 1, After: old.Time, Before: durable.Created, Found: durable.TimeStamp}
	switch {
	case old.ID == "":
		return
	case stream != oldStream:
		gap.Cause = bookmark.StreamRecreated
	case stored.Began > old.Sequence:
		gap.Cause, gap.Last = bookmark.DurableRecreated, stored.Began
	default:
		w.durable.cfg.Logger.Warn("the durable was made anew, so events come again; none was lost")
		return
	}
	if known := stored.Gap; known == nil || known.Cause != gap.Cause || known.Stream != gap.Stream {
		w.mark.Gap = &gap
	}
}

// accept lets the instances go on after the gap that was found at the given time.
func (w *gapWatch) accept(found time.Time) {
	gap := *w.mark.Gap
	if !gap.Found.Equal(found) {
		return // another instance has found a later one
	}
	gap.Accepted = true
	w.mark.Gap = &gap
	if gap.Cause == bookmark.Removed {
		w.mark.Sequence = max(w.mark.Sequence, gap.Last, w.handledThrough)
		w.gapsInARow++
		w.tolerant = w.gapsInARow%2 == 0
	}
}

// saveIfDue stores the bookmark before the stream's limits can overtake the stored one. Otherwise a crash would look
// like a loss. Storing takes the durable's lock, so it is done seldom.
func (w *gapWatch) saveIfDue(ctx context.Context) {
	every := time.Minute
	if w.maxAge > 0 {
		every = min(every, w.maxAge/4)
	}
	if first := w.state.FirstSeq; first > 1 && 2*w.stored.Sequence < first+w.mark.Sequence {
		every = time.Second // it is in the older half of what has been read
	}
	if time.Since(w.savedAt) < every {
		return
	}
	if err := w.save(ctx); err != nil {
		w.durable.cfg.Logger.Debug("the bookmark was not stored", "error", err)
	}
}

// saveGap waits for the lock. If it fails, a later save makes up for that.
func (w *gapWatch) saveGap(ctx context.Context) {
	if err := awaitLock(ctx, func() error { return w.save(ctx) }); err != nil && ctx.Err() == nil {
		w.durable.cfg.Logger.Warn("the other instances cannot be told of the gap yet", "error", err)
	}
}

func (w *gapWatch) save(ctx context.Context) error {
	w.savedAt = time.Now()
	if w.mark.Sequence == w.stored.Sequence && w.mark.Acks == w.stored.Acks && sameGap(w.mark.Gap, w.stored.Gap) {
		return nil
	}
	w.caughtUpAt = time.Time{} // no pull is waiting meanwhile
	err := w.durable.amend(ctx, func(info *jetstream.ConsumerInfo, config *jetstream.ConsumerConfig) error {
		if err := w.merge(info); err != nil {
			return err
		}
		config.Metadata[bookmark.Key] = w.mark.Encode()
		return nil
	})
	if err == nil {
		w.stored = w.mark
	}
	return err
}

func sameGap(a, b *bookmark.Gap) bool {
	return a == b || a != nil && b != nil && a.Found.Equal(b.Found) && a.Accepted == b.Accepted
}

// firstBookmark is for a durable that is new, or that only the previous release has used.
func firstBookmark(durable *jetstream.ConsumerInfo, stream *jetstream.StreamInfo) bookmark.Bookmark {
	b := bookmark.Bookmark{ID: rand.Text()[:10], Time: stream.Created, Acks: durable.AckFloor.Consumer}
	b.Began = max(stream.State.FirstSeq, 1) - 1
	if durable.Delivered.Consumer == 0 {
		b.Began = max(b.Began, durable.Delivered.Stream)
	}
	b.Sequence = max(b.Began, durable.AckFloor.Stream)
	return b
}
