package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/sink"
)

const (
	// recordEvery is the longest that a moved position goes without a record in
	// the stream, or a copy in etcd, which by default keeps every revision.
	recordEvery = 10 * time.Second
	// checkEvery is how often an idle run makes sure of the stream and the source.
	checkEvery = 2 * time.Second
)

// The most that a batch holds, in a stream with room for it.
const (
	batchMessages = 4096
	batchBytes    = 4 << 20
)

// batchCapacity also spaces the records: one follows whenever half a batch has
// gone by, which bounds what a successor must read and keeps one within the stream's limits.
func batchCapacity(limits sink.Limits) capacity {
	c := capacity{messages: batchMessages, bytes: batchBytes}
	if !limits.Batches {
		c.messages = 512
	}
	if limits.Count > 0 {
		c.messages = int(max(min(int64(c.messages), limits.Count/4), 1))
	}
	if limits.Bytes > 0 {
		c.bytes = int(max(min(int64(c.bytes), limits.Bytes/8), 1))
	}
	return c
}

// publisher appends batches and keeps the position, which so covers only what was acknowledged.
type publisher struct {
	*run
	queue *queue
	// backlog is what the source had when the run began. Until that is
	// published, a heartbeat only means that the server is skipping ahead.
	backlog  gtid.Set
	messages []sink.Message
	// lastCommit is the time of the last transaction that this run has read.
	lastCommit time.Time
}

// publish works until Stop, or the first error.
func (p *publisher) publish(ctx context.Context) error {
	ticker := time.NewTicker(min(checkEvery, p.refreshEvery()))
	defer ticker.Stop()
	b := &batch{}
	for {
		var err, last error
		select {
		case <-p.queue.ready:
			b, last = p.queue.take(b)
			err = p.send(ctx, b)
			b.releaseObjects()
		case <-ticker.C:
			err = p.checkStream(ctx)
		case <-p.Stop:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if err == nil && p.fenced {
			err = p.persist(ctx)
		}
		if err != nil {
			return err
		}
		if last != nil {
			return last
		}
	}
}

func (p *publisher) send(ctx context.Context, b *batch) error {
	pos := p.record.Position
	// A run that fails before it gets anywhere leaves no trace, however often it is retried.
	if !p.fenced && (len(b.entries) > 0 || len(b.marks) > 0 || b.snapshots != nil || b.idle && pos.Done.Covers(p.backlog)) {
		if err := p.fence(ctx); err != nil {
			return err
		}
	}
	if err := p.append(ctx, b); err != nil {
		return err
	}
	b.advance(pos)
	if g := p.record.LastPublished; !g.IsZero() && slices.ContainsFunc(b.marks, func(m mark) bool { return m.gtid == g }) {
		p.pastThrough()
	}
	p.record.Snapshots = b.advanceSnapshots(p.record.Snapshots)
	p.Progress.setSnapshots(p.record.Snapshots)
	if len(b.entries) > 0 || len(b.marks) > 0 {
		p.unrecorded.moved, p.unsaved = true, true
	}
	if b.sealed && p.fenced || p.tailIsLong() {
		p.unrecorded.urgent = true
	}
	// Events' ids cannot tell a successor of a prepare, so a record that lists them has to.
	if b.prepared && !p.listing.off {
		p.listing.spend(p.recordSize)
		p.unrecorded.urgent = true
	}
	if pos.Done.Covers(p.backlog) {
		p.backlog = gtid.Set{}
	}
	if p.fenced && !b.asOf.IsZero() && (!b.idle || p.backlog.IsEmpty()) {
		p.report(b)
	}
	return nil
}

// tailIsLong reports whether enough events have followed the last record for another.
func (p *publisher) tailIsLong() bool {
	c, limits := p.queue.capacity, p.log.Limits()
	if p.unrecorded.messages*2 < c.messages && p.unrecorded.bytes*2 < c.bytes {
		return false
	}
	// Where the stream has room, large records are spaced out to a small share of it.
	const eventsPerRecord = 32
	roomy := limits.Count == 0 && c.bytes == batchBytes
	return !roomy || p.unrecorded.bytes >= min(eventsPerRecord*p.recordSize, 2*batchBytes)
}

func (p *publisher) append(ctx context.Context, b *batch) error {
	ids, id, data := string(b.ids), 0, 0
	p.messages = p.messages[:0]
	for _, e := range b.entries {
		p.messages = append(p.messages, sink.Message{
			Subject: e.route.subject, ID: ids[id:e.idEnd], Witness: ids[e.idEnd:e.witnessEnd], Commit: e.commit, Data: b.data[data:e.dataEnd],
		})
		id, data = e.witnessEnd, e.dataEnd
	}
	for _, o := range b.objects {
		err := p.log.Store(ctx, sink.Object{
			Name: o.name, Data: o.reader(), Size: o.size(), ID: p.messages[o.entry].ID, Seq: p.log.Last() + uint64(o.entry) + 1,
		})
		o.release()
		if err != nil {
			return natsError(ctx, err)
		}
	}
	if err := p.appendToLog(ctx, p.messages...); err != nil {
		return err
	}
	for _, e := range b.entries {
		e.route.count.Add(1)
	}
	p.Progress.Bytes.Add(uint64(b.size))
	p.unrecorded.messages += len(b.entries)
	p.unrecorded.bytes += b.size
	return nil
}

func (p *publisher) report(b *batch) {
	now := time.Now()
	reading := Reading{Position: p.record.Position.Summary(), AsOf: b.asOf, Flowing: true, At: now, Snapshots: p.record.Snapshots}
	behind := !b.idle
	if b.idle {
		reading.IdleAt = b.asOf
		// A replica that has nothing more to send is only as recent as what it has from its primary.
		if upstream := p.Progress.upstreamAsOf(); !upstream.IsZero() {
			reading.AsOf, behind = slices.MaxFunc([]time.Time{upstream, p.lastCommit}, time.Time.Compare), true
		}
	} else {
		p.lastCommit = b.asOf
	}
	if behind {
		reading.Lag = max(now.Sub(reading.AsOf), time.Microsecond) // zero is kept for a source that has nothing more
	}
	p.record.AsOf = reading.AsOf.UTC()
	p.Progress.Set(reading)
}

// persist writes the record and the checkpoint that are due.
func (p *publisher) persist(ctx context.Context) error {
	age, every := time.Since(p.record.Time), spaced(p.recordSize)
	if p.unrecorded.urgent || age >= every && (p.unrecorded.moved || p.canListAgain()) || age >= p.refreshEvery() {
		if err := p.writeRecord(ctx); err != nil {
			return err
		}
	}
	if !p.live {
		if err := p.saveCheckpoint(ctx); err != nil {
			return err
		}
		p.live = true
		p.Live()
	}
	if p.unsaved && time.Since(p.savedAt) >= every {
		// The stream has the position, so only the loss of the term matters here.
		if err := p.saveCheckpoint(ctx); errors.Is(err, election.ErrNotLeader) {
			return err
		} else if err != nil {
			p.Log.Warn("etcd's copy of the position is out of date", "error", err)
		}
	}
	return nil
}

// checkStream notices what an idle writer would not: a stream that was purged, replaced or written to.
func (p *publisher) checkStream(ctx context.Context) error {
	if !p.fenced {
		return nil
	}
	extent, err := p.log.Extent(ctx)
	if err != nil {
		return natsError(ctx, err)
	}
	if !extent.Created.Equal(p.created) || extent.Last != p.log.Last() {
		return fault.In(fault.NATS, fmt.Errorf("%w, or it was replaced", sink.ErrFenced))
	}
	// A size limit can remove any record but the last; otherwise even the previous check's must still be there.
	kept := p.checkedSeq
	if extent.Crowded {
		kept = p.recordSeq
	}
	if extent.First > kept {
		p.damaged("the stream was purged", false)
		if err := p.writeRecord(ctx); err != nil {
			return err
		}
	}
	p.checkedSeq = p.recordSeq
	return nil
}
