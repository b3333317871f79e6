package writer

import (
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/sink"
)

// Batch is what a Writer appends at once: events, and the steps through the binlog that they complete.
type Batch struct {
	entries []entry
	// headers holds each entry's id, followed by its witness and its clock if it has them. data holds the entries' bodies.
	headers, data []byte
	objects       []batchObject
	size          int

	steps []batchStep
	// open is the transaction of the entries from openFrom on, whose step has not been added yet.
	open     position.Witness
	openTick position.Tick
	openFrom int
	place    position.Place
	// asOf is the commit time of the last change. If idle is set, it is when the source said that it had no more.
	asOf time.Time
	idle bool
	// needsRecord means that a record must follow before any other message.
	needsRecord bool
	// endsWithPrepare means that the last step is the first half of an XA transaction.
	endsWithPrepare bool
	// snapshots is how the snapshots stand after the batch. It is nil if the ids of the events say that.
	snapshots record.Snapshots
	// descent is what the next record must say of hidden columns. It is nil if that has not changed.
	descent *record.Descent
	// drift is the same for what consumers have been told.
	drift *record.Drift
}

// entry is an event whose text lies in the batch's buffers.
type entry struct {
	route *Route
	// table, n and part are those of its id.
	table string
	n     uint64
	part  int

	idEnd, witnessEnd, clockEnd, dataEnd int
	kind                                 Kind
	commit                               bool
}

// batchObject is a large event, with the index of the entry that points to it.
type batchObject struct {
	Object
	entry int
}

// batchStep is a step through the binlog that has all its events before it.
type batchStep struct {
	kind    binlog.Kind
	gtid    gtid.GTID
	xid     string
	before  *gtid.Set
	witness position.Witness
	// tick is zero unless this run has published events of the step.
	tick position.Tick
	// quiet means that the step is known to have had nothing to publish.
	quiet bool
}

func (b *Batch) reset() {
	*b = Batch{entries: b.entries[:0], headers: b.headers[:0], data: b.data[:0], steps: b.steps[:0]}
}

func (b *Batch) hasChanges() bool { return len(b.entries) > 0 || len(b.steps) > 0 }

// amendsRecord reports whether the batch has anything for the record besides the position.
func (b *Batch) amendsRecord() bool { return b.snapshots != nil || b.descent != nil || b.drift != nil }

// passes reports whether the batch completes transaction g.
func (b *Batch) passes(g gtid.GTID) bool {
	return slices.ContainsFunc(b.steps, func(s batchStep) bool { return s.gtid == g })
}

// appendMessages adds the events to dst. They share the batch's data.
func (b *Batch) appendMessages(dst []sink.Message) []sink.Message {
	headers := string(b.headers)
	var idStart, dataStart int
	for _, e := range b.entries {
		dst = append(dst, sink.Message{
			Subject: e.route.Subject, ID: headers[idStart:e.idEnd], Witness: headers[e.idEnd:e.witnessEnd],
			Clock: headers[e.witnessEnd:e.clockEnd], Commit: e.commit, Data: b.data[dataStart:e.dataEnd],
		})
		idStart, dataStart = e.clockEnd, e.dataEnd
	}
	return dst
}

// advance moves pos over the batch.
func (b *Batch) advance(pos *position.Position) {
	for i := range b.steps {
		b.steps[i].advance(pos)
	}
	open := b.entries[b.openFrom:]
	if len(open) > 0 {
		pos.Witnessed(b.open)
		pos.Clock.Published(b.openTick)
	}
	for i, e := range open {
		// An id covers the earlier changes of its table, so only the last of a series matters.
		if i+1 == len(open) || open[i+1].table != e.table {
			pos.Published(position.ID{GTID: b.open.GTID, Table: e.table, N: e.n, Part: e.part})
		}
	}
	if b.place.File != "" {
		pos.Reach(b.place)
	}
}

func (s *batchStep) advance(pos *position.Position) {
	switch s.kind {
	case binlog.Prepared:
		pos.Witnessed(s.witness)
		pos.Prepare(s.xid, s.gtid, s.before)
		pos.Finish(s.gtid)
	case binlog.Finished:
		if s.quiet {
			pos.WitnessedQuiet(s.witness)
		} else {
			pos.Witnessed(s.witness)
		}
		if !s.tick.GTID.IsZero() {
			pos.Clock.Published(s.tick)
		}
		pos.Finish(s.gtid)
		pos.Resolve(s.xid)
	case binlog.Settled:
		pos.Resolve(s.xid)
	case binlog.Reopened:
		pos.Prepare(s.xid, s.gtid, s.before)
	case binlog.SearchEnded:
		pos.Reread = nil
	case binlog.Heartbeat, binlog.NewFile:
	}
}

// advanceReads moves r over the batch's messages that are no changes. It goes by their ids, as a successor would.
func (b *Batch) advanceReads(r *record.Record) {
	idStart := 0
	for i, e := range b.entries {
		endsSeries := i+1 == len(b.entries) || b.entries[i+1].kind != Read
		if e.kind == ReadAgain || e.kind == Read && endsSeries {
			id, _ := position.ParseReadID(string(b.headers[idStart:e.idEnd])) // this run wrote it
			r.Published(id)
		}
		idStart = e.clockEnd
	}
	if b.snapshots != nil {
		r.Snapshots = b.snapshots
	}
	if b.drift != nil {
		r.Drift = *b.drift
	}
}

// releaseObjects frees the large events of a batch that is stored, or never will be.
func (b *Batch) releaseObjects() {
	for _, o := range b.objects {
		o.Release()
	}
}
