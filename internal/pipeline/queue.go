package pipeline

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/internal/binlog"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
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
	route          *route
	table          string
	n              uint64
	part           int
	idEnd, dataEnd int
	commit         bool
	read           readKind
}

// mark is a step through the binlog that has all its messages before it.
type mark struct {
	kind binlog.Kind
	gtid gtid.GTID
	xid  string
}

// batch is what the publisher takes at once: all that has gathered since it last looked.
type batch struct {
	entries   []entry
	ids, data []byte
	objects   []*object
	size      int

	marks []mark
	// open is the transaction of the entries from openFrom on, which has no mark yet.
	open     gtid.GTID
	openFrom int
	place    position.Place
	// asOf is the commit time of the last change, or if idle, when the source said that it had no more.
	asOf time.Time
	idle bool
	// sealed means that a record must follow before any other message.
	sealed bool
	// snapshots, unless nil, is how they stand after the batch.
	snapshots position.Snapshots
}

func (b *batch) reset() {
	*b = batch{entries: b.entries[:0], ids: b.ids[:0], data: b.data[:0], marks: b.marks[:0]}
}

// advance moves pos over the batch.
func (b *batch) advance(pos *position.Position) {
	for _, m := range b.marks {
		switch m.kind {
		case binlog.Prepared:
			pos.Prepare(m.xid, m.gtid)
		case binlog.Finished:
			pos.Finish(m.gtid)
			pos.Resolve(m.xid)
		default:
			pos.Resolve(m.xid)
		}
	}
	open := b.entries[b.openFrom:]
	for i, e := range open {
		if i+1 == len(open) || open[i+1].table != e.table {
			pos.Published(position.ID{GTID: b.open, Table: e.table, N: e.n, Part: e.part})
		}
	}
	if b.place.File != "" {
		pos.Place = b.place
	}
}

// advanceSnapshots moves list over the batch by the ids, as a successor would.
func (b *batch) advanceSnapshots(list position.Snapshots) position.Snapshots {
	if b.snapshots != nil {
		return b.snapshots
	}
	start := 0
	for i, e := range b.entries {
		if e.read == rowAgain || e.read == nextRow && (i+1 == len(b.entries) || b.entries[i+1].read != nextRow) {
			id, _ := position.ParseReadID(string(b.ids[start:e.idEnd]))
			list = list.Published(id)
		}
		start = e.idEnd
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
	const maxMarks = 1 << 14
	for {
		q.mu.Lock()
		if b := q.filling; !b.sealed && len(b.entries) < q.capacity.messages && b.size < q.capacity.bytes && len(b.marks) < maxMarks {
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

// put copies m into the queue. The publisher is woken by the transaction's mark, or a full batch.
func (q *queue) put(ctx context.Context, m *message) error {
	if err := q.lockWithRoom(ctx); err != nil {
		return err
	}
	defer q.mu.Unlock()
	b := q.filling
	b.ids, b.data = append(b.ids, m.idText...), append(b.data, m.data...)
	b.entries = append(b.entries, entry{
		route: m.route, table: m.id.Table, n: m.id.N, part: m.id.Part, idEnd: len(b.ids), dataEnd: len(b.data), commit: m.commit, read: m.read,
	})
	b.size += len(m.route.subject) + len(m.idText) + len(m.data)
	if m.object != nil {
		b.objects, b.size = append(b.objects, m.object), b.size+m.object.size()
	}
	if m.read != 0 {
		b.openFrom = len(b.entries) // reads come between transactions
	} else {
		b.open, b.asOf, b.idle = m.id.GTID, m.time, false
	}
	return nil
}

// save asks for a record with list in it, before any later message.
func (q *queue) save(ctx context.Context, list position.Snapshots) error {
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
	case binlog.Settled:
		b.marks = append(b.marks, mark{kind: step.Kind, xid: step.XID})
	case binlog.Finished, binlog.Prepared:
		b.marks = append(b.marks, mark{step.Kind, step.GTID, step.XID})
		b.openFrom, b.place, b.asOf, b.idle = len(b.entries), step.Place, step.Time, false
		// Events' ids cannot tell a successor of a prepare, so a record has to.
		b.sealed = step.Kind == binlog.Prepared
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
