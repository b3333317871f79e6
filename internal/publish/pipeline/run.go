// Package pipeline is the leader's work: one run from the source to the stream.
//
// First start, takeover, reconnect and recovery from any error are all the
// same: a new run with new connections, which works out the position from the
// stream. A run ends at its first error, and retries nothing.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/snapshot"
	"github.com/binlogd/binlogd/internal/replica/store"
	"github.com/binlogd/binlogd/sink"
)

// Options describes a run.
type Options struct {
	Config  config.Config
	Term    store.Term
	Control record.Control
	// Park makes a run that reads nothing. It shuts out earlier writers and keeps the orders on record.
	Park bool
	// Stop asks for a tidy end: no more batches, then a record and a checkpoint.
	Stop <-chan struct{}
	// Live is called once the position is stored and, unless parked, the source is being followed.
	Live     func()
	Progress *Progress
	Log      *slog.Logger
}

type run struct {
	Options
	log     *sink.Log
	created time.Time // the stream's identity
	start   record.Start
	moved   bool // by an order that is not yet on record

	fixedDoubts []string

	// The rest belongs to the publisher.
	record record.Record
	// recordSeq is where the last record begins, and recordSize its size before any compression.
	recordSeq, checkedSeq uint64
	recordSize            int
	listing               listing
	unrecorded            unrecorded
	unsaved               bool
	savedAt               time.Time
	fenced, live, ending  bool
	broken                bool // an append has failed
}

// unrecorded is what has happened since the last record.
type unrecorded struct {
	messages, bytes int
	moved, urgent   bool
}

// Run streams until it is stopped, ctx ends or something fails. It also
// returns nil after finding newer orders in the stream, which it puts in etcd.
func Run(ctx context.Context, o Options) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	nc, err := dialNATS(ctx, o.Config, "writer", endsRun(cancel)...)
	if err != nil {
		return err
	}
	defer nc.Close()

	r := &run{Options: o}
	view, err := r.resume(ctx, nc)
	if err != nil {
		return err
	}
	if r.record.Control.Rev > o.Control.Rev {
		_, err := o.Term.UpdateControl(ctx, r.record.Control.Newer)
		return fault.In(fault.Etcd, err)
	}
	if o.Park {
		err = r.park(ctx)
	} else {
		err = r.stream(ctx, view)
	}
	r.finish(ctx, err)
	if cause := context.Cause(ctx); err != nil && cause != nil {
		return cause // whatever else failed, failed because of it
	}
	return err
}

// resume opens the log and works out the position.
func (r *run) resume(ctx context.Context, nc *nats.Conn) (store.View, error) {
	view, err := r.Term.Read(ctx)
	if err = errors.Join(err, view.Unreadable); err != nil {
		return view, fault.In(fault.Etcd, err)
	}
	if r.log, err = sink.Open(ctx, nc, record.LogConfig(r.Config)); err != nil {
		return view, natsError(ctx, err)
	}
	var saved sink.Extent
	if c := view.Checkpoint; c != nil {
		saved = sink.Extent{Created: c.Stream, Last: c.Seq}
	}
	tail, err := r.readTail(ctx, saved)
	if err != nil {
		return view, natsError(ctx, err)
	}
	r.start, err = record.Resume(tail, view.Checkpoint)
	r.created, r.record, r.recordSeq = tail.Created, r.start.Record, r.start.Seq
	ordersKnown := r.record.Control.Rev >= r.Control.Rev
	r.record.LastPublished = r.start.LastPublished
	if r.moved = r.record.ApplyOrders(r.Control); r.moved {
		r.record.LastPublished = gtid.GTID{}
	}
	if errors.Is(err, record.ErrLost) {
		if r.record.Position == nil {
			return view, fault.Halt(fault.NATS, "%w. Say where to go on from with `binlogd position set`", err)
		}
	} else if err != nil {
		return view, fault.In(fault.NATS, err)
	}
	// An idle source moves AsOf without a record.
	if c := view.Checkpoint; c != nil && r.start.Damage == "" && c.AsOf.After(r.record.AsOf) {
		r.record.AsOf = c.AsOf
	}
	r.unrecorded.urgent = !ordersKnown || r.start.Seq == 0 || r.start.Damage != ""
	reading := Reading{AsOf: r.record.AsOf, At: r.Progress.Reading().At, Snapshots: r.record.Snapshots}
	if pos := r.record.Position; pos != nil {
		reading.Position = pos.Summary()
	}
	r.Progress.Set(reading)
	return view, nil
}

// readTail reads the stream from the start of its last whole record.
func (r *run) readTail(ctx context.Context, saved sink.Extent) (sink.Tail, error) {
	tail, err := r.log.Tail(ctx, saved)
	if err != nil || len(tail.Entries) == 0 {
		return tail, err
	}
	if first, isPart := record.WholeFrom(tail.Entries[0].Record); isPart {
		return r.log.TailFrom(ctx, first, saved)
	}
	return tail, nil
}

func (r *run) park(ctx context.Context) error {
	if err := r.fence(ctx); err != nil {
		return err
	}
	p := publisher{run: r, queue: newQueue(capacity{})}
	if err := p.persist(ctx); err != nil {
		return err
	}
	return p.publish(ctx)
}

func (r *run) stream(ctx context.Context, view store.View) error {
	var wg sync.WaitGroup
	var queue *queue
	defer func() {
		wg.Wait()
		if queue != nil {
			queue.filling.releaseObjects()
		}
	}()
	// Ending the reading leaves the publisher free to finish what is queued.
	reading, stopReading := context.WithCancelCause(ctx)
	defer stopReading(nil)

	conn, err := source.Connect(reading, r.Config.Source, r.record.Position)
	if err != nil {
		return err
	}
	producer, err := r.openBinlog(reading, conn, view)
	if err != nil {
		conn.Close()
		return err
	}
	queue = producer.queue
	upstream := source.NewUpstream(r.record.AsOf)
	upstream.Observe(conn.Server, r.record.Position.Witnesses, time.Now())
	r.Progress.setUpstream(upstream.AsOf, upstream.Problem)
	backlog := conn.Executed.Minus(r.record.Position.Done)
	wg.Go(func() {
		defer conn.Close()
		defer producer.reader.Close()
		defer producer.dropHeld()
		err := producer.produce(reading)
		if cause := context.Cause(reading); cause != nil {
			err = cause
		}
		queue.close(err)
	})
	wg.Go(func() { snapshot.Run(reading, r.Config, producer.server, producer.snapshots) })
	wg.Go(func() { stopReading(r.guard(reading, conn.Server, upstream)) })

	began := time.Now()
	err = (&publisher{run: r, queue: queue, backlog: backlog}).publish(ctx)
	// If a server refuses after a while, the next run finds out why.
	if errors.Is(err, source.ErrRefused) && (!r.fenced || time.Since(began) < checkEvery) {
		return fault.Halt(fault.Source, "%w. If the server cannot be mended, %s", err, source.Remedy)
	}
	return err
}

// finish records where the run ended, as far as NATS and etcd still allow. A
// run that never reached the source only does so if the stream needs a record.
func (r *run) finish(ctx context.Context, cause error) {
	reading := r.Progress.Reading()
	reading.Flowing = false
	r.Progress.Set(reading)

	r.ending, r.listing.spent = true, 0
	// A run that is retried every second, and never gets anywhere, must not fill etcd.
	inVain := r.broken && !r.live && !r.moved && r.start.Seq != 0
	var err error
	switch {
	case ctx.Err() != nil || r.broken:
	case r.fenced:
		if r.unrecorded.moved || r.canListAgain() {
			err = r.writeRecord(ctx)
		}
	case r.start.Record.Position == nil && !r.moved && fault.Of(cause).Component != fault.Decode:
		// source.start applies again next time. A halt on a transaction needs a position to skip it from.
	case r.unrecorded.urgent || time.Since(r.record.Time) >= r.refreshEvery():
		err = r.fence(ctx)
	}
	if r.fenced && !inVain && r.Term.Session.Context().Err() == nil {
		err = errors.Join(err, r.saveCheckpoint(context.WithoutCancel(ctx)))
	}
	if err != nil {
		r.Log.Debug("the run's end was not recorded", "error", err)
	}
}

// Probe reports whether this replica could reach all that a run needs. It changes nothing.
func Probe(ctx context.Context, cfg config.Config, pos *position.Position) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	nc, err := dialNATS(ctx, cfg, "probe")
	if err != nil {
		return err
	}
	defer nc.Close()
	if _, err := sink.Inspect(ctx, nc, record.LogConfig(cfg)); err != nil {
		return fmt.Errorf("NATS: %w", err)
	}
	conn, err := source.Connect(ctx, cfg.Source, pos)
	if err == nil {
		conn.Close()
	}
	return err
}
