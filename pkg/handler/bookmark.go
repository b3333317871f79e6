package handler

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/internal/protocol"
)

// reload reads the durable. It returns errGap if there is one that the program has not accepted, and errOperator
// during a rewind.
func (w *gapWatch) reload(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	consumer, _, err := w.durable.load(ctx)
	if err != nil {
		return nil, err
	}
	if err := w.merge(consumer.CachedInfo()); err != nil {
		return nil, err
	}
	if info := consumer.CachedInfo(); protocol.RewindOf(info.Config).IsUnderWay(info.TimeStamp) {
		return nil, errOperator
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
	} else {
		w.catchUp(stored, protocol.RewindOf(durable.Config).ID != w.rewind)
	}
	w.skips = protocol.SkipsOf(durable.Config)
	// A turn can still end while a rewind is under way, so that counts as new until it is over.
	if rewind := protocol.RewindOf(durable.Config); !rewind.IsUnderWay(durable.TimeStamp) {
		w.rewind = rewind.ID
	}
	return nil
}

// catchUp takes the stored bookmark if that is further on, or if the durable was sent back to it.
func (w *gapWatch) catchUp(stored bookmark.Bookmark, rewound bool) {
	gap := w.mark.Gap
	if rewound {
		w.caughtUp, w.gapsInARow, w.tolerant, w.handledThrough = caughtUp{}, 0, false, 0
	}
	if rewound || stored.Sequence > w.mark.Sequence || w.mark.Provisional {
		w.mark = stored
	}
	theirs := stored.Gap
	if gap == nil || theirs != nil && (theirs.Found.After(gap.Found) || theirs.Found.Equal(gap.Found) && theirs.Accepted) {
		gap = theirs
	}
	w.mark.Gap = gap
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
	if w.mark.Gap == nil || !w.mark.Gap.Found.Equal(found) {
		return // the durable was made anew, or another instance has found a later gap
	}
	gap := *w.mark.Gap
	gap.Accepted = true
	w.mark.Gap = &gap
	if gap.Cause == bookmark.Removed {
		w.mark.Sequence = max(w.mark.Sequence, gap.Last, w.handledThrough)
		w.gapsInARow++
		w.tolerant = w.gapsInARow%2 == 0
	}
}

// saveIsDue reports whether the stream's limits could soon overtake the stored bookmark. A crash would then look like a
// loss. Storing takes the durable's lock, so it is done seldom.
func (w *gapWatch) saveIsDue() bool {
	every := time.Minute
	if w.maxAge > 0 {
		every = min(every, w.maxAge/4)
	}
	first := w.state.FirstSeq
	inOlderHalf := first > 1 && 2*w.stored.Sequence < first+w.mark.Sequence
	if inOlderHalf || w.stored.Provisional {
		every = min(every, time.Second)
	}
	return w.isUnsaved() && time.Since(w.savedAt) >= every
}

func (w *gapWatch) isUnsaved() bool {
	mine, stored := w.mark, w.stored
	return mine.Sequence != stored.Sequence || mine.Acks != stored.Acks || mine.Provisional != stored.Provisional ||
		!sameGap(mine.Gap, stored.Gap)
}

// saveGap waits for the lock. If it fails, a later save makes up for that.
func (w *gapWatch) saveGap(ctx context.Context) {
	if err := protocol.AwaitLock(ctx, func() error { return w.save(ctx) }); err != nil && ctx.Err() == nil {
		w.durable.cfg.Logger.Warn("the other instances cannot be told of the gap yet", "error", err)
	}
}

func (w *gapWatch) save(ctx context.Context) error {
	w.savedAt = time.Now()
	if !w.isUnsaved() {
		return nil
	}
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

// firstBookmark is for a durable that is new, or that only the previous release has used. The stream was read before it.
func firstBookmark(durable *jetstream.ConsumerInfo, stream *jetstream.StreamInfo) bookmark.Bookmark {
	b := bookmark.Bookmark{ID: rand.Text()[:10], Time: stream.Created, Acks: durable.AckFloor.Consumer}
	b.Began = max(stream.State.FirstSeq, 1) - 1
	if durable.Delivered.Consumer == 0 {
		b.Began = max(b.Began, durable.Delivered.Stream)
	}
	b.Sequence = max(b.Began, durable.AckFloor.Stream)
	if isCaughtUp(durable) {
		b.Sequence, b.Time = max(b.Sequence, stream.State.LastSeq), stream.TimeStamp
	}
	b.Provisional = stream.State.FirstSeq > 1 && b.Sequence < stream.State.FirstSeq
	return b
}

func isCaughtUp(durable *jetstream.ConsumerInfo) bool {
	return durable.NumPending == 0 && durable.NumAckPending == 0
}
