package lifecycle_test

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/writer"
	"github.com/binlogd/binlogd/internal/replica/lifecycle"
)

var errAborted = errors.New("the run was aborted")

// run stands in for package pipeline: it gives the real writer its servers, and feeds it from the real reader.
// It is a coroutine, which gives way at each request.
type run struct {
	*replica
	lifecycle.Decision
	term  fakeTerm
	ctx   context.Context
	abort context.CancelCauseFunc

	*coroutine
	waits int // tells a late wake-up from the awaited one
	// idle is set while the run waits for the source, and stop once it is asked to end tidily.
	idle, stop bool
	// hung is set once it stops moving, and deaf if it then ignores an abort too.
	hung, deaf bool
	// restarts is the stream's count of them when the run connected.
	restarts int
}

func (p *replica) start(d lifecycle.Decision) {
	if s := p.session; !p.machine.Acting() && (p.keeper.term != d.Term || p.keeper.member != s.id) {
		p.keeper = &keeper{term: d.Term, member: s.id, session: s, checkpoint: p.keeper.checkpoint}
	}
	r := &run{replica: p, Decision: d, restarts: p.stream.restarts}
	r.term = fakeTerm{p.keeper, r}
	r.ctx, r.abort = context.WithCancelCause(context.Background())
	r.coroutine = newCoroutine(func() { r.ended(r.main()) })
	p.run = r
	r.wakeIn(0)
}

func (r *run) main() error {
	withoutEtcd := r.term.SessionLost()
	saved, err := r.term.stored(r.ctx)
	if err != nil {
		return fault.In(fault.Etcd, err)
	}
	log, err := r.openLog()
	if err != nil {
		return writer.StreamError(r.ctx, err)
	}
	return writer.Run(r.ctx, writer.Options{
		Log: log, Term: r.term, ID: r.id, Now: r.clock, Checkpoint: saved, Control: r.Control, Node: r.host.name,
		Live: func() {
			r.reachIf(ranWithoutEtcd, withoutEtcd && r.term.SessionLost())
			r.post(func() { r.machine.RunLive(r.clock()) })
		},
		Progress: &r.progress, Logger: slog.New(slog.DiscardHandler),
	}, r.work)
}

func (r *run) work(ctx context.Context, w *writer.Writer) error {
	if r.FenceOnly {
		r.post(r.machine.RunReady)
		if err := w.Fence(ctx); err != nil {
			return err
		}
		return r.write(ctx, w, nil)
	}
	if err := r.call(ctx, toSource, func() error { return nil }); err != nil {
		return fault.Unreachable(fault.Source, err)
	}
	r.post(r.machine.RunReady)
	start := r.source.earliest()
	if pos := w.Record().Position; pos != nil {
		start = *pos
	}
	r.reachIf(resumedInTransaction, len(start.Partial) > 0)
	if last := start.Clock.Last; last.Open {
		r.reachIf(resumedWithClockAhead, last.Micros > r.source.find(last.GTID).committed.UnixMicro())
	}
	r.reachIf(resumedInXA, len(start.Prepared) > 0)
	r.reachIf(searchedForXA, start.Reread != nil)
	p := r.source.newProducer(start.Clone(), r.stream.limits)
	defer p.reader.Close()
	w.Begin(writer.Source{Position: start.Clone(), Executed: r.source.executed})
	return r.write(ctx, w, p)
}

// write reads nothing if p is nil.
func (r *run) write(ctx context.Context, w *writer.Writer, p *producer) error {
	var batch *writer.Batch
	for checkAt := r.now + w.CheckEvery(); ; {
		var err error
		switch {
		case r.hung && !r.dead && (r.deaf || ctx.Err() == nil):
			r.wait()
		case ctx.Err() != nil:
			r.reachIf(stallEnded, r.hung && !r.dead)
			return context.Cause(ctx)
		case r.stop:
			return nil
		case r.now >= checkAt:
			checkAt = r.now + w.CheckEvery()
			err = w.Check(ctx)
		case p != nil && !r.reaches(toSource):
			return fault.Unreachable(fault.Source, errTimeout)
		case p != nil && p.produce(1+r.rng.IntN(8)):
			batch = p.batcher.Take(batch)
			err = w.Write(ctx, batch)
		default:
			r.idle = true
			r.wakeIn(min(checkAt-r.now, time.Second))
			r.wait()
			r.idle = false
		}
		if err != nil {
			return err
		}
	}
}

// ended reports the run's end as the worker does.
func (r *run) ended(err error) {
	r.reachIf(positionLost, errors.Is(err, record.ErrLost))
	if errors.Is(err, record.ErrUnreadable) {
		r.failf("%s cannot read what was stored: %w", r.host.name, err)
	}
	if r.progress.Resets.Load() > 0 && !r.audit.streamLost {
		r.failf("%s reports damage that the stream does not have: %s", r.host.name, r.progress.Findings(r.clock()).Warnings())
	}
	r.reachIf(fencedWithoutEtcd, errors.Is(err, writer.ErrNoSession) && r.machine.Acting())
	if f := fault.Of(err); f.Component == fault.NATS && (f.Local || f.Halt) && r.Control.Rev == r.audit.orders.Rev {
		r.audit.offline = true
	}
	r.post(func() {
		r.logf("%s: the run ends with %v", r.host.name, err)
		r.run = nil
		_ = r.machine.RunEnded(r.clock(), err)
	})
}

// post queues a report. Reports keep their order even through a freeze.
func (r *run) post(report func()) {
	r.reports = append(r.reports, report)
	r.after(0, r.turn)
}

func (r *run) wakeIn(d time.Duration) {
	waits := r.waits
	r.after(d, func() { r.wake(waits) })
}

func (r *run) wake(waits int) {
	if waits == r.waits {
		r.waits++
		r.resume()
	}
}

func (r *run) wait() {
	if !r.yield() {
		r.abort(errAborted) // the process is gone
	}
}

func (r *run) nudge() {
	if r.idle {
		r.wakeIn(r.upTo(2 * ms))
	}
}

func (r *run) cancel(cause error) {
	if r.ctx.Err() == nil {
		r.abort(cause)
		r.wakeIn(r.upTo(2 * ms))
	}
}

func (r *run) drain() {
	r.stop = true
	r.nudge()
	r.after(timeout, func() { r.cancel(errAborted) })
}

// call makes a request, and waits for its answer or for the end of ctx.
func (r *run) call(ctx context.Context, s server, apply func() error) error {
	if r.dead {
		return errAborted
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var answer error
	var answered bool
	r.request(s, func() error {
		if s == toStream && r.restarts != r.stream.restarts {
			return errTimeout
		}
		return apply()
	}, func(err error) {
		answer, answered = err, true
		if ctx.Err() == nil {
			r.wake(r.waits)
		}
	})
	for !answered && ctx.Err() == nil && !r.dead {
		r.wait()
	}
	if !answered || ctx.Err() != nil {
		return cmp.Or(context.Cause(ctx), errAborted)
	}
	return answer
}
