// Package pipeline is the leader's work: one run from the source to the stream.
//
// It opens the connections and joins the parts:
//
//	source → binlog.Reader → producer → queue → writer.Writer → stream
//	                            ↑
//	                         snapshot
//
// The producer shapes and encodes changes, and the writer decides what is stored when. Beside them, the guard watches
// for a source that looks healthy and is not.
//
// Invariants:
//   - A first start, a takeover, a reconnect and a recovery from any error are all the same: a new run with new
//     connections, which works out the position from the stream.
//   - A run ends at its first error, and retries nothing. It awaits all its goroutines.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/snapshot"
	"github.com/binlogd/binlogd/internal/publish/writer"
	"github.com/binlogd/binlogd/internal/pulse"
	"github.com/binlogd/binlogd/sink"
)

// Term is the environment's part of etcd during one term of leadership. What needs etcd fails with [writer.ErrNoSession]
// while the replica has no session.
type Term interface {
	writer.Term
	// Stored returns etcd's copy of the position, or nil, and the environment's server-id, or zero.
	Stored(ctx context.Context) (*record.Checkpoint, uint32, error)
	// ClaimServerID makes id the environment's in place of old. It fails with [config.ErrServerIDTaken] if another
	// environment holds id.
	ClaimServerID(ctx context.Context, id, old uint32) error
	// AllotServerID claims an id that no other environment holds, and that inUse does not reject.
	AllotServerID(ctx context.Context, inUse func(uint32) bool) (uint32, error)
}

// Options describes a run.
type Options struct {
	Config  config.Config
	Term    Term
	Control record.Control
	// FenceOnly makes a run that reads nothing. It shuts out earlier writers, and keeps the orders on record.
	FenceOnly bool
	// Wary makes the run halt unless NATS has the very stream that etcd knows of.
	Wary bool
	// Stop asks for a tidy end: no more batches, then a record and a checkpoint.
	Stop <-chan struct{}
	// Ready is called once the run has reached the servers that it needs.
	Ready func()
	// Live is called once the position is stored and, unless FenceOnly is set, the source is being followed.
	Live func()
	// Writer tells this process from any other.
	Writer   string
	Vitals   *Vitals
	Progress *progress.Tracker
	Log      *slog.Logger
}

// run is what the goroutines of a run share. None of them changes it.
type run struct {
	Options
	stream *sink.Log
	// storedServerID is the environment's server-id in etcd, or zero.
	storedServerID uint32
}

// Run streams until it is stopped, ctx ends or something fails. It also returns nil after it has found newer orders
// in the stream, and put them into etcd.
func Run(ctx context.Context, o Options) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	nc, err := dialNATS(ctx, o.Config, "writer", endsRun(cancel)...)
	if err != nil {
		return err
	}
	defer nc.Close()
	o.Vitals.nats.Store(nc)

	checkpoint, serverID, err := o.Term.Stored(ctx)
	if err != nil {
		return fault.In(fault.Etcd, err)
	}
	if o.Wary && checkpoint != nil {
		if err := requireKnownStream(ctx, nc, o.Config, checkpoint); err != nil {
			return err
		}
	}
	stream, err := sink.Open(ctx, nc, record.LogConfig(o.Config))
	if err != nil {
		return openError(ctx, err)
	}
	r := &run{Options: o, stream: stream, storedServerID: serverID}
	work := r.follow
	if o.FenceOnly {
		work = r.fenceOnly
	}
	err = writer.Run(ctx, writer.Options{
		Log: stream, Term: o.Term, Now: time.Now, Checkpoint: checkpoint, Control: o.Control,
		Node: o.Config.Node, ID: o.Writer, Selection: o.Config.Selection(), Live: o.Live, Progress: o.Progress, Logger: o.Log,
	}, work)
	if cause := context.Cause(ctx); err != nil && cause != nil {
		return cause // whatever else failed, failed because of it
	}
	return err
}

func (r *run) fenceOnly(ctx context.Context, w *writer.Writer) error {
	r.Ready()
	if err := w.Fence(ctx); err != nil {
		return err
	}
	return r.write(ctx, w, newQueue(r.stream.Limits(), position.Clock{}, nil))
}

// follow connects to the source, and publishes its binlog.
func (r *run) follow(ctx context.Context, w *writer.Writer) error {
	// Ending the reading leaves the writer free to finish what is queued.
	reading, stopReading := context.WithCancelCause(ctx)
	defer stopReading(nil)

	// The guard and the snapshots have connections too, but those must not hide a producer that is stuck.
	producing := pulse.With(reading, &r.Vitals.reading)

	conn, err := r.connect(producing, w)
	if err != nil {
		return err
	}
	r.Ready()
	p, g, err := r.open(producing, conn, w)
	if err != nil {
		conn.Close()
		return err
	}
	var wg sync.WaitGroup
	wg.Go(func() {
		defer conn.Close()
		defer p.close()
		err := p.produce(producing)
		p.queue.close(cmp.Or(context.Cause(reading), err))
	})
	wg.Go(func() {
		pacer := &pacer{run: r}
		defer pacer.close()
		snapshot.Run(reading, r.Config, p.server, p.snapshots, pacer)
	})
	wg.Go(func() { stopReading(g.watch(reading)) })
	if g.obstacleIsGone != nil {
		wg.Go(func() { stopReading(g.awaitRemoval(reading)) })
	}

	began := time.Now()
	err = r.write(ctx, w, p.queue)
	refusedAtOnce := errors.Is(err, source.ErrRefused) && (!w.Fenced() || time.Since(began) < surveyEvery)
	stopReading(nil)
	wg.Wait()
	p.queue.batcher.Discard()
	// If a server refuses only after a while, the next run finds out why.
	if refusedAtOnce {
		return fault.Halt(fault.Source, "%w. If the server cannot be mended, %s", err, source.Remedy)
	}
	return err
}

// write hands the queue's batches to the writer, until Stop or the first error.
func (r *run) write(ctx context.Context, w *writer.Writer, q *queue) error {
	ticker := time.NewTicker(w.CheckEvery())
	defer ticker.Stop()
	var batch *writer.Batch
	for {
		r.Vitals.both.Store(w.Fenced() && !r.FenceOnly)
		var err, closed error
		select {
		case <-q.ready:
			batch, closed = q.take(batch)
			err = w.Write(ctx, batch)
		case <-ticker.C:
			err = w.Check(ctx)
		case <-r.Stop:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if err != nil {
			return err
		}
		if closed != nil {
			return closed
		}
	}
}

// reportIncident tells operators of something that has happened, in the log and in the status.
func (r *run) reportIncident(text string) {
	r.Log.Warn(text)
	r.Progress.AddIncidents(record.Incident{At: time.Now(), Text: text})
}

// warn replaces the status's warnings on a topic, and logs those that are new.
func (r *run) warn(topic progress.Topic, warnings []string) {
	for _, warning := range r.Progress.SetWarnings(topic, warnings) {
		r.Log.Warn(warning)
	}
}
