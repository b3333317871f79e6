package pipeline

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// route is what all events of one table and operation share.
type route struct {
	subject string
	count   *atomic.Uint64
}

// message is an event on its way into the queue.
type message struct {
	route  *route
	id     position.ID
	idText []byte
	data   []byte
	commit bool
	read   readKind
	time   time.Time
	object *object // the event itself, if data only points to it
}

// readKind tells a snapshot's rows from changes, which have the zero value.
type readKind uint8

const (
	nextRow readKind = iota + 1
	rowAgain
)

// entry is a message in a batch, with its text in the batch's buffers.
type entry struct {
	route *route
	table string
	n     uint64
	part  int
	// The entry's witness header follows its id in the batch's ids. Only the first of a transaction has one.
	idEnd, witnessEnd, dataEnd int
	commit                     bool
	read                       readKind
}

// queuedObject is a large event, with the index of the entry that points to it.
type queuedObject struct {
	*object
	entry int
}

// mark is a step through the binlog that has all its messages before it.
type mark struct {
	kind    binlog.Kind
	gtid    gtid.GTID
	xid     string
	witness position.Witness
	// quiet means that the step is known to have had nothing to publish.
	quiet bool
}

// batch is what the publisher takes at once: all that has gathered since it last looked.
type batch struct {
	entries   []entry
	ids, data []byte
	objects   []queuedObject
	size      int

	marks []mark
	// open is the transaction of the entries from openFrom on, which has no mark yet.
	open     position.Witness
	openFrom int
	place    position.Place
	// asOf is the commit time of the last change, or if idle, when the source said that it had no more.
	asOf time.Time
	idle bool
	// sealed means that a record must follow before any other message.
	sealed bool
	// prepared means that the batch ends with the first half of an XA transaction.
	prepared bool
	// snapshots, unless nil, is how they stand after the batch.
	snapshots record.Snapshots
}

func (b *batch) reset() {
	*b = batch{entries: b.entries[:0], ids: b.ids[:0], data: b.data[:0], marks: b.marks[:0]}
}

// advance moves pos over the batch.
func (b *batch) advance(pos *position.Position) {
	for i := range b.marks {
		b.marks[i].advance(pos)
	}
	open := b.entries[b.openFrom:]
	if len(open) > 0 {
		pos.Witnessed(b.open)
	}
	for i, e := range open {
		if i+1 == len(open) || open[i+1].table != e.table {
			pos.Published(position.ID{GTID: b.open.GTID, Table: e.table, N: e.n, Part: e.part})
		}
	}
	if b.place.File != "" {
		pos.Place = b.place
	}
}

func (m *mark) advance(pos *position.Position) {
	switch m.kind {
	case binlog.Prepared:
		pos.Witnessed(m.witness)
		pos.Prepare(m.xid, m.gtid)
	case binlog.Finished:
		if m.quiet {
			pos.WitnessedQuiet(m.witness)
		} else {
			pos.Witnessed(m.witness)
		}
		pos.Finish(m.gtid)
		pos.Resolve(m.xid)
	case binlog.Settled:
		pos.Resolve(m.xid)
	case binlog.Reopened:
		pos.Reopen(m.xid, m.gtid)
	case binlog.Rejoined:
		pos.Reread = nil
	case binlog.Heartbeat, binlog.NewFile:
	}
}

// releaseObjects frees the large events of a batch that is stored, or never will be.
func (b *batch) releaseObjects() {
	for _, o := range b.objects {
		o.release()
	}
}

// advanceSnapshots moves list over the batch by the ids, as a successor would.
func (b *batch) advanceSnapshots(list record.Snapshots) record.Snapshots {
	if b.snapshots != nil {
		return b.snapshots
	}
	start := 0
	for i, e := range b.entries {
		if e.read == rowAgain || e.read == nextRow && (i+1 == len(b.entries) || b.entries[i+1].read != nextRow) {
			id, _ := position.ParseReadID(string(b.ids[start:e.idEnd]))
			list = list.Published(id)
		}
		start = e.witnessEnd
	}
	return list
}

// capacity bounds a batch. One message may take it past bytes.
type capacity struct{ messages, bytes int }

// queue passes batches from the producer to the publisher. While one is being
// published the other fills, so batches grow with the load and need no timer.
type queue struct {
	capacity capacity
	ready    chan struct{} // there is something to take
	room     chan struct{} // it was taken

	// witness is that of the transaction being put, which is quiet until a message of it has been.
	witness position.Witness
	quiet   bool

	mu      sync.Mutex
	filling *batch
	err     error
}

func newQueue(c capacity) *queue {
	return &queue{capacity: c, filling: &batch{}, ready: make(chan struct{}, 1), room: make(chan struct{}, 1)}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// lockWithRoom returns with q.mu held, unless it fails.
func (q *queue) lockWithRoom(ctx context.Context) error {
	const maxMarks = 1 << 13
	for {
		q.mu.Lock()
		if b := q.filling; !b.sealed && !b.prepared && len(b.entries) < q.capacity.messages && b.size < q.capacity.bytes && len(b.marks) < maxMarks {
			return nil
		}
		q.mu.Unlock()
		signal(q.ready)
		select {
		case <-q.room:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// begin precedes the messages of a transaction.
func (q *queue) begin(w position.Witness) { q.witness, q.quiet = w, true }

// put copies m into the queue. The publisher is woken by the transaction's mark, or a full batch.
func (q *queue) put(ctx context.Context, m *message) error {
	if err := q.lockWithRoom(ctx); err != nil {
		if m.object != nil {
			m.object.release()
		}
		return err
	}
	defer q.mu.Unlock()
	b := q.filling
	b.ids, b.data = append(b.ids, m.idText...), append(b.data, m.data...)
	e := entry{route: m.route, table: m.id.Table, n: m.id.N, part: m.id.Part, commit: m.commit, read: m.read}
	e.idEnd, e.dataEnd = len(b.ids), len(b.data)
	if q.quiet && m.read == 0 {
		b.ids, q.quiet = q.witness.AppendHeader(b.ids), false
	}
	e.witnessEnd = len(b.ids)
	b.size += len(m.route.subject) + len(m.idText) + len(m.data)
	if m.object != nil {
		b.objects = append(b.objects, queuedObject{m.object, len(b.entries)})
		b.size += m.object.size()
	}
	b.entries = append(b.entries, e)
	if m.read != 0 {
		b.openFrom = len(b.entries) // reads come between transactions
		return nil
	}
	if b.open.GTID != m.id.GTID {
		b.open = q.witness
	}
	b.asOf, b.idle = m.time, false
	return nil
}

// save asks for a record with list in it, before any later message.
func (q *queue) save(ctx context.Context, list record.Snapshots) error {
	if err := q.lockWithRoom(ctx); err != nil {
		return err
	}
	q.filling.snapshots, q.filling.sealed = list, true
	q.mu.Unlock()
	signal(q.ready)
	return nil
}

// mark notes a step whose messages have all been put.
func (q *queue) mark(ctx context.Context, step *binlog.Step) error {
	if err := q.lockWithRoom(ctx); err != nil {
		return err
	}
	b := q.filling
	switch step.Kind {
	case binlog.Heartbeat:
		b.place, b.asOf, b.idle = step.Place, time.Now(), true
	case binlog.NewFile:
		// With a record here, the file before can be purged at any time.
		b.place, b.sealed = step.Place, true
	case binlog.Settled, binlog.Reopened, binlog.Rejoined:
		b.marks = append(b.marks, mark{kind: step.Kind, gtid: step.GTID, xid: step.XID})
	case binlog.Finished, binlog.Prepared:
		b.marks = append(b.marks, mark{kind: step.Kind, gtid: step.GTID, xid: step.XID, witness: step.Witness, quiet: q.quiet})
		b.openFrom, b.place, b.asOf, b.idle = len(b.entries), step.Place, step.Time, false
		b.prepared, q.quiet = step.Kind == binlog.Prepared, false
	}
	q.mu.Unlock()
	signal(q.ready)
	return nil
}

// close says why nothing more will come. What is queued is still published.
func (q *queue) close(err error) {
	q.mu.Lock()
	q.err = err
	q.mu.Unlock()
	signal(q.ready)
}

// take exchanges a spent batch for the one that has been filling. An error means that it is the last.
func (q *queue) take(spent *batch) (*batch, error) {
	spent.reset()
	q.mu.Lock()
	b, err := q.filling, q.err
	q.filling = spent
	q.mu.Unlock()
	signal(q.room)
	return b, err
}
