package writer

import (
	"context"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/sink"
)

// Write appends a batch, moves the position over it, and then writes the record and the checkpoint that are due.
func (w *Writer) Write(ctx context.Context, b *Batch) error {
	defer b.releaseObjects()
	if !w.fenced {
		// A run that fails before it gets anywhere leaves no trace, however often it is retried.
		caughtUp := b.idle && w.record.Position.Done.Covers(w.backlog)
		if !b.hasChanges() && !b.amendsRecord() && !caughtUp {
			b.advance(w.record.Position) // only the place in the binlog can have moved
			return nil
		}
		if err := w.fence(ctx); err != nil {
			return err
		}
	}
	if err := w.appendBatch(ctx, b); err != nil {
		return err
	}
	w.advance(b)
	w.reportProgress(b)
	return w.persist(ctx)
}

func (w *Writer) appendBatch(ctx context.Context, b *Batch) error {
	w.messages = b.appendMessages(w.messages[:0])
	// An object is stored before the message that points to it, so that no consumer can find it missing.
	for _, o := range b.objects {
		err := w.Log.StoreObject(ctx, sink.Object{
			Name: o.Name(), Data: o.Reader(), Size: o.Size(), ID: w.messages[o.entry].ID, Seq: w.Log.Last() + uint64(o.entry) + 1,
		})
		o.Release()
		if err != nil {
			return StreamError(ctx, err)
		}
	}
	if err := w.append(ctx, w.messages); err != nil {
		return err
	}
	for _, e := range b.entries {
		e.route.Count.Add(1)
	}
	w.Progress.Bytes.Add(uint64(b.size))
	return nil
}

// advance moves the record over a batch that the stream has acknowledged.
func (w *Writer) advance(b *Batch) {
	pos := w.record.Position
	b.advance(pos)
	b.advanceReads(&w.record)
	if b.descent != nil {
		w.setDescent(*b.descent)
	}
	if g := w.record.LastPublished; !g.IsZero() && b.passes(g) {
		w.adoptSelection()
	}
	if pos.Done.Covers(w.backlog) {
		w.backlog = gtid.Set{}
	}

	w.unrecorded.messages += len(b.entries)
	w.unrecorded.bytes += b.size
	if b.hasChanges() {
		w.unrecorded.moved = true
		w.unsaved = true
	}
	if b.needsRecord || w.tailIsLong() {
		w.unrecorded.urgent = true
	}
	// The ids of events cannot tell a successor of a prepare, so a record that lists them has to.
	if b.endsWithPrepare && !w.listing.off {
		w.listing.spent += w.recordSize
		w.unrecorded.urgent = true
	}
}

func (w *Writer) setDescent(d record.Descent) {
	if d.Links != w.record.Descent.Links {
		w.record.Position.ForgetDigests() // they cover only tables without hidden columns
		w.unlisted = true
	}
	w.unrecorded.urgent = w.unrecorded.urgent || d != w.record.Descent
	w.record.Descent = d
}

// tailIsLong reports whether half a batch has followed the last record. Another record then bounds what a successor
// must read, and keeps one within the stream's limits.
func (w *Writer) tailIsLong() bool {
	limits := w.Log.Limits()
	c := batchCapacity(limits)
	if w.unrecorded.messages*2 < c.messages && w.unrecorded.bytes*2 < c.bytes {
		return false
	}
	if limits.Count > 0 || c.bytes < batchBytes {
		return true
	}
	// Where the stream has room, large records are spaced out so that they take a small share of it.
	const eventsPerRecord = 32
	return w.unrecorded.bytes >= min(eventsPerRecord*w.recordSize, 2*batchBytes)
}

// reportProgress works out the lag after a batch.
func (w *Writer) reportProgress(b *Batch) {
	w.Progress.SetSnapshots(w.record.Snapshots)
	if b.asOf.IsZero() || b.idle && !w.backlog.IsEmpty() {
		return // the batch says nothing about the lag
	}
	now := w.Now()
	reading := progress.Reading{Position: w.record.Position.Summary(), AsOf: b.asOf, Flowing: true, At: now, Snapshots: w.record.Snapshots}
	behind := !b.idle
	if b.idle {
		reading.IdleAt = b.asOf
		// A replica that has nothing more to send is only as recent as what it has from its primary.
		if upstream := w.Progress.Upstream().AsOf; !upstream.IsZero() {
			reading.AsOf = slices.MaxFunc([]time.Time{upstream, w.lastCommit}, time.Time.Compare)
			behind = true
		}
	} else {
		w.lastCommit = b.asOf
	}
	if behind {
		reading.Lag = max(now.Sub(reading.AsOf), time.Microsecond) // zero is kept for a source that has nothing more
	}
	w.record.AsOf = reading.AsOf.UTC()
	w.Progress.SetReading(reading)
}
