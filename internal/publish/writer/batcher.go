package writer

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/sink"
)

// Route is what all events of one table and operation share.
type Route struct {
	Subject string
	// Count is the metric to which stored events are added.
	Count *atomic.Uint64
}

// Kind tells changes from the rows of a snapshot.
type Kind uint8

// The kinds of event.
const (
	// Change is an event from the binlog.
	Change Kind = iota
	// Read is the next row of a snapshot.
	Read
	// ReadAgain is a snapshot's row from behind its cursor, or a notice outside any transaction.
	ReadAgain
)

// Event is one message on its way into a batch.
type Event struct {
	Kind  Kind
	Route *Route
	// ID is set for a Change. IDText is the text of any event's id.
	ID     position.ID
	IDText []byte
	Data   []byte
	// Commit marks the last message of a transaction, and Time is when that committed.
	Commit bool
	Time   time.Time
}

// Object is an event that is too large for a message. Its message only points to it.
type Object interface {
	Name() string
	Size() int
	Reader() io.Reader
	// Release frees what the object holds. It may be called again.
	Release()
}

// The most that a batch holds, in a stream with room for it.
const (
	batchMessages = 4096
	batchBytes    = 4 << 20
	batchSteps    = 8192
)

// capacity bounds a batch. Its last message may take it past bytes.
type capacity struct{ messages, bytes int }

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

// Batcher gathers the binlog's events and steps into batches.
//
// For each transaction call Begin, then Add for each event, then AddStep. Those that add or save may be called
// only while it is not Full. It is not safe for concurrent use, except that Begin may run beside Take.
type Batcher struct {
	capacity capacity
	filling  *Batch
	// witness describes the transaction that is being added. That is quiet until it has an event.
	witness position.Witness
	quiet   bool
	// clock covers all that was added, so it is ahead of the position's.
	clock position.Clock
	// tick is that of the transaction, once it has an event. clockHeader is what its events say of that.
	tick        position.Tick
	clockHeader []byte
}

// NewBatcher makes batches that suit a stream's limits. clock is that of the position which the run starts from.
func NewBatcher(limits sink.Limits, clock position.Clock) *Batcher {
	return &Batcher{capacity: batchCapacity(limits), filling: &Batch{}, clock: clock}
}

// Full reports whether the batch must be taken before anything more is added.
func (br *Batcher) Full() bool {
	b := br.filling
	return b.needsRecord || b.endsWithPrepare ||
		len(b.entries) >= br.capacity.messages || b.size >= br.capacity.bytes || len(b.steps) >= batchSteps
}

// Begin precedes the events of a transaction.
func (br *Batcher) Begin(w position.Witness) {
	br.witness = w
	br.quiet = true
}

// Add copies e into the batch. If e only points to an object, the batch takes that over. Otherwise object is nil.
func (br *Batcher) Add(e *Event, object Object) {
	b := br.filling
	b.headers = append(b.headers, e.IDText...)
	idEnd := len(b.headers)
	if br.quiet && e.Kind == Change {
		b.headers = br.witness.AppendHeader(b.headers, e.Time)
		br.quiet = false
		br.advanceClock(e)
	}
	witnessEnd := len(b.headers)
	if e.Kind == Change {
		b.headers = append(b.headers, br.clockHeader...)
	}
	b.data = append(b.data, e.Data...)
	b.size += len(e.Route.Subject) + len(e.IDText) + len(e.Data)
	if object != nil {
		b.objects = append(b.objects, batchObject{object, len(b.entries)})
		b.size += object.Size()
	}
	b.entries = append(b.entries, entry{
		kind: e.Kind, route: e.Route, table: e.ID.Table, n: e.ID.N, part: e.ID.Part, commit: e.Commit,
		idEnd: idEnd, witnessEnd: witnessEnd, clockEnd: len(b.headers), dataEnd: len(b.data),
	})
	if e.Kind != Change {
		b.openFrom = len(b.entries) // a snapshot's rows come between transactions
		return
	}
	if b.open.GTID != e.ID.GTID {
		b.open = br.witness
	}
	b.openTick = br.tick
	b.asOf = e.Time
	b.idle = false
}

// advanceClock takes the first event that this run publishes of a transaction.
func (br *Batcher) advanceClock(e *Event) {
	br.tick = br.clock.Next(e.ID.GTID, e.Time)
	br.clock.Published(br.tick)
	br.clockHeader = br.tick.AppendHeader(br.clockHeader[:0], e.Time)
}

// AddStep notes a step whose events have all been added. For a heartbeat, step.Time must be the time of its arrival.
func (br *Batcher) AddStep(step *binlog.Step) {
	b := br.filling
	s := batchStep{kind: step.Kind, gtid: step.GTID, xid: step.XID, before: step.Before}
	switch step.Kind {
	case binlog.Heartbeat:
		b.place = step.Place
		b.asOf = step.Time
		b.idle = true
	case binlog.NewFile:
		// With a record here, the file before can be purged at any time.
		b.place = step.Place
		b.needsRecord = true
	case binlog.Settled, binlog.Reopened, binlog.SearchEnded:
		b.steps = append(b.steps, s)
	case binlog.Finished, binlog.Prepared:
		s.witness = step.Witness
		s.quiet = br.quiet
		s.tick = br.tick
		br.quiet = false
		br.tick = position.Tick{}
		br.clock.Finish(step.GTID)
		b.steps = append(b.steps, s)
		b.openFrom = len(b.entries)
		b.place = step.Place
		b.asOf = step.Time
		b.idle = false
		b.endsWithPrepare = step.Kind == binlog.Prepared
	}
}

// RequestRecord asks for a record before any later message.
func (br *Batcher) RequestRecord() { br.filling.needsRecord = true }

// SaveSnapshots asks for a record with list in it, before any later message.
func (br *Batcher) SaveSnapshots(list record.Snapshots) {
	br.filling.snapshots = list
	br.filling.needsRecord = true
}

// SaveDescent asks for a record with d in it, before any later message.
func (br *Batcher) SaveDescent(d record.Descent) {
	br.filling.descent = &d
	br.filling.needsRecord = true
}

// SaveDrift asks for a record with d in it, before any later message.
func (br *Batcher) SaveDrift(d record.Drift) {
	br.filling.drift = &d
	br.filling.needsRecord = true
}

// Take returns the batch that has been filling. The next one reuses the memory of written, which may be nil.
func (br *Batcher) Take(written *Batch) *Batch {
	full := br.filling
	if written == nil {
		written = &Batch{}
	}
	written.reset()
	br.filling = written
	return full
}

// Discard frees the objects of the batch that is filling, which will never be written.
func (br *Batcher) Discard() { br.filling.releaseObjects() }
