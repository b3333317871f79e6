package handler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/internal/protocol"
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

	// rewind is the latest one that mark allows for. skips are the operators' orders at the last look.
	rewind string
	skips  protocol.Skips
	// sawWork is set if a look has found the durable behind since the last head. An operator may have given orders after it.
	sawWork bool

	hasChecked bool
	// caughtUp is zero unless this instance has only been pulling since.
	caughtUp caughtUp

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

// caughtUp is a moment at which the durable had nothing pending, with its count of deliveries and the connection's of reconnects.
type caughtUp struct {
	at                     time.Time
	deliveries, reconnects uint64
}

// observe looks at the stream and the durable between turns.
func (w *gapWatch) observe(ctx context.Context) error {
	stream, err := w.durable.currentStream(ctx)
	if err != nil {
		return err
	}
	info, err := w.reload(ctx)
	if err != nil {
		return err
	}
	w.sawWork = w.sawWork || !isCaughtUp(info)
	if w.tolerant || w.mark.Provisional && !isCaughtUp(info) {
		return nil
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
	// A starting instance can rely on one that is waiting for events, which may be of a release that stores no bookmark.
	relieved := !w.hasChecked && isCaughtUp(info) && info.NumWaiting > 0
	if w.wasPulling(info.Delivered.Consumer) || relieved || w.mark.Provisional {
		w.excuse(stream, max(stream.CachedInfo().State.FirstSeq, 1)-1)
	}
	if err := w.check(ctx, stream, 0); err != nil {
		return err
	}
	if reached >= w.mark.Sequence {
		w.mark.Sequence, w.mark.Time, w.mark.Acks = reached, at, info.AckFloor.Consumer
	}
	if isCaughtUp(info) {
		w.caughtUp = caughtUp{at: time.Now(), deliveries: info.Delivered.Consumer, reconnects: w.durable.js.Conn().Stats().Reconnects}
	}
	return nil
}

// checkHead makes sure that nothing was lost before the message that begins a turn.
func (w *gapWatch) checkHead(ctx context.Context, stream jetstream.Stream, head delivery) error {
	// An operator may have been at work, unless the head follows straight on the last acknowledgement.
	// After another instance's reset, a head can seem to do so by chance.
	if w.sawWork || w.mark.Acks == 0 || head.number != w.mark.Acks+1 || head.sequence <= w.mark.Sequence {
		if _, err := w.reload(ctx); err != nil {
			return err
		}
		w.sawWork = false
	}
	if w.mark.Provisional || w.tolerant {
		w.tolerant = true
		return nil
	}
	if w.wasPulling(head.number - 1) {
		w.excuse(stream, head.sequence-1)
	}
	if err := w.check(ctx, stream, head.sequence); err != nil {
		return err
	}
	w.mark.Sequence = max(w.mark.Sequence, head.sequence-1)
	return nil
}

// handled notes the end of a turn.
func (w *gapWatch) handled(through uint64, stored time.Time) {
	w.handledThrough = through
	if (!w.tolerant || w.mark.Provisional) && through >= w.mark.Sequence {
		w.mark.Sequence, w.mark.Time = through, stored
	}
	w.tolerant = false
	w.mark.Provisional = false
}

// wasPulling reports whether any event since the last look would have come to this instance at once. deliveries is how
// many the durable has made to others. It can be true only once after each look.
func (w *gapWatch) wasPulling(deliveries uint64) bool {
	last := w.caughtUp
	w.caughtUp = caughtUp{}
	return time.Since(last.at) < 2*longestPull && last.deliveries == deliveries && last.reconnects == w.durable.js.Conn().Stats().Reconnects
}

// excuse notes that none of the messages which have left the stream, up to a sequence, was for this durable.
func (w *gapWatch) excuse(stream jetstream.Stream, through uint64) {
	w.deleted = stream.CachedInfo().State.NumDeleted
	w.mark.Sequence = max(w.mark.Sequence, through)
	w.mark.Provisional = false
}

// check returns errGap if messages after the bookmark are gone. head is the message in hand, or zero.
func (w *gapWatch) check(ctx context.Context, stream jetstream.Stream, head uint64) error {
	info := stream.CachedInfo()
	state := info.State
	w.state, w.maxAge = state, info.Config.MaxAge
	w.hasChecked = true
	w.deleted = min(w.deleted, state.NumDeleted)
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
	gap := bookmark.Gap{Cause: bookmark.Removed, Stream: w.stream, After: w.mark.Time, Before: info.TimeStamp, Found: info.TimeStamp}
	if state.NumDeleted > w.deleted {
		gap.First, gap.Last, err = w.findDeleted(ctx, stream)
		if err != nil {
			return err
		}
	}
	if gap.Last == 0 { // a purge by subject moves the durable's acknowledgements to the stream's end
		w.mark.Sequence = w.mark.Covered(durable, state.FirstSeq)
	}
	if lostFront() {
		if gap.Last == 0 && state.Msgs > 0 {
			gap.Before = state.FirstTime
		}
		gap.First, gap.Last = w.mark.Sequence+1, max(gap.Last, state.FirstSeq-1)
	}
	if gap.Last == 0 {
		return nil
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
