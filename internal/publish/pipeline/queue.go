package pipeline

import (
	"context"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/writer"
	"github.com/binlogd/binlogd/internal/pulse"
	"github.com/binlogd/binlogd/sink"
)

// queue passes batches from the producer to the writer. While one is being written the other fills, so batches grow
// with the load and need no timer.
type queue struct {
	ready chan struct{} // there is something to take
	room  chan struct{} // it was taken
	pulse *pulse.Pulse  // the producer's

	mu      sync.Mutex
	batcher *writer.Batcher
	err     error // why nothing more will come
}

func newQueue(limits sink.Limits, clock position.Clock, p *pulse.Pulse) *queue {
	return &queue{batcher: writer.NewBatcher(limits, clock), ready: make(chan struct{}, 1), room: make(chan struct{}, 1), pulse: p}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// lockWithRoom waits until the batch has room. It returns with q.mu held, unless it fails.
func (q *queue) lockWithRoom(ctx context.Context) error {
	q.pulse.Beat()
	for {
		q.mu.Lock()
		if !q.batcher.Full() {
			return nil
		}
		q.mu.Unlock()
		signal(q.ready)
		if err := q.awaitRoom(ctx); err != nil {
			return err
		}
	}
}

func (q *queue) awaitRoom(ctx context.Context) error {
	q.pulse.BeginWait() // the writer is watched by itself
	defer q.pulse.EndWait()
	select {
	case <-q.room:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// begin precedes the events of a transaction.
func (q *queue) begin(w position.Witness) { q.batcher.Begin(w) }

// put copies e into the queue, and takes over its object unless that is nil. It does not wake the writer: the
// transaction's step does, or a full batch.
func (q *queue) put(ctx context.Context, e *writer.Event, large *object) error {
	if err := q.lockWithRoom(ctx); err != nil {
		return err
	}
	defer q.mu.Unlock()
	if large == nil {
		q.batcher.Add(e, nil)
	} else {
		q.batcher.Add(e, large)
	}
	return nil
}

// putStep notes a step whose events have all been put.
func (q *queue) putStep(ctx context.Context, step *binlog.Step) error {
	if err := q.lockWithRoom(ctx); err != nil {
		return err
	}
	if step.Kind == binlog.Heartbeat {
		step.Time = time.Now()
	}
	q.batcher.AddStep(step)
	q.mu.Unlock()
	signal(q.ready)
	return nil
}

// saveSnapshots asks for a record with list in it, before any later message.
func (q *queue) saveSnapshots(ctx context.Context, list record.Snapshots) error {
	return q.note(ctx, func() { q.batcher.SaveSnapshots(list) })
}

// saveDescent asks for a record with d in it, before any later message.
func (q *queue) saveDescent(ctx context.Context, d record.Descent) error {
	return q.note(ctx, func() { q.batcher.SaveDescent(d) })
}

// requestRecord asks for a record before any later message.
func (q *queue) requestRecord(ctx context.Context) error { return q.note(ctx, q.batcher.RequestRecord) }

// awaitStored returns once the stream has all that was put. The writer takes a batch only when it has stored the one before.
func (q *queue) awaitStored(ctx context.Context) error {
	for range 3 {
		if err := q.requestRecord(ctx); err != nil {
			return err
		}
	}
	return nil
}

// note calls the batcher once it has room, and wakes the writer.
func (q *queue) note(ctx context.Context, call func()) error {
	if err := q.lockWithRoom(ctx); err != nil {
		return err
	}
	call()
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

// take exchanges a batch that is written for the one that has been filling. With the last batch it returns the error
// that the queue was closed with.
func (q *queue) take(written *writer.Batch) (*writer.Batch, error) {
	defer signal(q.room)
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.batcher.Take(written), q.err
}
