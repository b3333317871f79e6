package writer

import (
	"context"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/sink"
)

// Fence shuts out earlier writers at once, and goes live. It is for a run that will read nothing.
// Any other run is fenced by its first Write.
func (w *Writer) Fence(ctx context.Context) error {
	if err := w.fence(ctx); err != nil {
		return err
	}
	return w.persist(ctx)
}

// fence writes the run's first record. From then on the stream refuses every earlier writer, because each of their
// messages names a sequence to follow that is no longer the last.
func (w *Writer) fence(ctx context.Context) error {
	if err := w.confirm(ctx); err != nil {
		return err
	}
	// The record hides the damage from later runs, and it can be stored even though the append fails.
	if w.start.Damage != "" {
		w.reportDamage(w.start.Damage, w.start.MayRepeat)
	}
	if err := w.writeRecord(ctx); err != nil {
		return err
	}
	w.fenced = true
	w.checkedSeq = w.recordSeq

	if n := w.start.Foreign; n > 0 {
		w.reportIncident(fmt.Sprintf("the stream holds %d recent messages that binlogd did not write; nobody else may publish to it", n))
	}
	if w.moved {
		w.Logger.Warn("the position was changed by order", "by", w.record.Control.Move.By, "position", w.record.Position.Done.Brief())
	}
	return nil
}

// confirm precedes the first record after another's. The term is confirmed after the tail was read. So a leader that was
// paused either fails to confirm it, or holds a sequence from before its successor's record.
func (w *Writer) confirm(ctx context.Context) error {
	if w.own {
		return nil
	}
	return fault.In(fault.Etcd, w.Term.Confirm(ctx))
}

// checkEvery is how often a run makes sure that the stream is still its own.
const checkEvery = time.Second

// CheckEvery returns how often Check must be called.
func (w *Writer) CheckEvery() time.Duration { return min(checkEvery, w.refreshEvery()) }

// Check notices what an idle writer would not: a stream that was purged, replaced or written to by another.
// It also writes the record and the checkpoint that time has made due.
func (w *Writer) Check(ctx context.Context) error {
	if !w.fenced {
		return nil
	}
	extent, err := w.Log.Extent(ctx)
	if err != nil {
		return StreamError(ctx, err)
	}
	if !extent.Created.Equal(w.created) || extent.Last != w.Log.Last() {
		return fault.In(fault.NATS, fmt.Errorf("%w, or it was replaced", sink.ErrFenced))
	}
	// A size limit can remove any record but the last. Without one, even the previous check's must still be there.
	oldestNeeded := w.checkedSeq
	if extent.Crowded {
		oldestNeeded = w.recordSeq
	}
	if extent.First > oldestNeeded {
		w.reportDamage("the stream was purged", false)
		if err := w.writeRecord(ctx); err != nil {
			return err
		}
	}
	w.checkedSeq = w.recordSeq
	return w.persist(ctx)
}

func (w *Writer) reportDamage(how string, mayRepeat bool) {
	if !w.Progress.CountReset(w.created, w.Log.Last(), mayRepeat) {
		return
	}
	if mayRepeat {
		how += "; going on from the last known position, so consumers may see repeats of events, with the same ids"
	} else {
		how += "; going on with no repeats"
	}
	w.reportIncident(how + ". Events that consumers had not read may be gone")
}

func (w *Writer) reportIncident(text string) {
	w.Logger.Warn(text)
	w.Progress.AddIncidents(record.Incident{At: w.Now(), Text: text})
}
