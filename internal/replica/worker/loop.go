package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/pipeline"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/lifecycle"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// tick is how often the state machine is asked when nothing happens.
const tick = 25 * time.Millisecond

// loop owns the state machine and all that it starts.
type loop struct {
	*Worker
	env     store.Env
	machine *lifecycle.Machine
	wg      sync.WaitGroup

	session *election.Session // nil between sessions
	view    store.View
	run     *activeRun
	// reports carries what background work has to tell the machine.
	reports  chan func(now time.Time)
	stateLog stateLog
}

type activeRun struct {
	stop  chan struct{}
	abort context.CancelFunc
}

// serve turns until the machine says Exit.
func (l *loop) serve(ctx context.Context, stop <-chan struct{}) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		l.updateObserver()
		d := l.machine.Next(time.Now())
		if d.Action == lifecycle.Exit {
			return nil
		}
		if d.Action != lifecycle.Wait {
			l.stateLog.decision(d)
			if err := l.act(ctx, d); err != nil {
				return err
			}
		}
		var views <-chan election.View
		var lost <-chan struct{}
		if l.session != nil {
			views, lost = l.session.Views(), l.session.Context().Done()
		}
		select {
		case <-stop:
			stop = nil
			l.machine.Stop(time.Now())
		case raw := <-views:
			l.observe(store.DecodeView(raw))
		case <-lost:
			l.lose(ctx, context.Cause(l.session.Context()))
		case report := <-l.reports:
			report(time.Now())
		case <-ticker.C:
		}
	}
}

func (l *loop) act(ctx context.Context, d lifecycle.Decision) error {
	var err error
	switch d.Action {
	case lifecycle.Join:
		return l.join(ctx)
	case lifecycle.Campaign:
		err = l.session.Campaign(ctx)
	case lifecycle.Restore:
		err = l.env.RestoreControl(ctx, d.Control)
	case lifecycle.HandOver:
		err = l.session.HandOver(ctx, d.Term, d.To)
		if err == nil {
			l.machine.HandedOver(time.Now(), d.Term)
		}
	case lifecycle.Resign:
		l.lose(ctx, errors.New("this replica gave up its lease"))
	case lifecycle.Start:
		l.start(d)
	case lifecycle.Drain:
		close(l.run.stop)
		time.AfterFunc(l.Config.NATS.Timeout, l.run.abort)
	case lifecycle.Abort:
		l.run.abort()
	case lifecycle.Probe:
		l.probe(ctx)
	case lifecycle.Wait, lifecycle.Exit:
	}
	if err != nil {
		l.observer.CountError(fault.Etcd)
		l.Log.Debug("could not "+string(d.Action), "error", err)
	}
	return nil
}

func (l *loop) join(ctx context.Context) error {
	cfg := l.Config
	var err error
	// Once the replica has served, a clash is the leader's to halt on.
	if cfg.Source.ServerID != 0 && !l.observer.State().Joined {
		err = l.env.CheckServerID(ctx, cfg.Source.ServerID)
		if errors.Is(err, config.ErrServerIDTaken) {
			return fmt.Errorf("%w: %w", ErrSettings, err)
		}
	}
	if err == nil || errors.Is(err, record.ErrUnreadable) {
		group := election.Config{Prefix: l.env.Dir(), TTL: cfg.Etcd.LeaseTTL, Timeout: cfg.Etcd.Timeout}
		l.session, err = election.Join(ctx, l.env.Client, group, record.Encode(l.observer.State().Self))
	}
	if err != nil {
		l.lose(ctx, err)
		return nil
	}
	if err := l.peers.Listen(l.session.ID(), l.observer); err != nil {
		l.Log.Warn("standbys cannot ask this replica for its status", "error", err)
	}
	l.machine.Joined(l.session.ID())
	return nil
}

// lose gives up the session, if there is one. Its run ends with it.
func (l *loop) lose(ctx context.Context, cause error) {
	l.observer.CountError(fault.Etcd)
	err := fmt.Errorf("no session with etcd at %v, without which nobody leads: %w", l.Config.Etcd.Endpoints, cause)
	l.machine.Lost(time.Now(), fault.In(fault.Etcd, err))
	l.view.Leader, l.view.Term, l.view.Members = "", 0, nil
	session := l.session
	l.session = nil
	l.updateObserver()
	l.closeSession(ctx, session)
}

func (l *loop) leave(ctx context.Context) { l.closeSession(ctx, l.session) }

func (l *loop) closeSession(ctx context.Context, session *election.Session) {
	if session == nil {
		return
	}
	if err := session.Close(ctx); err != nil {
		l.Log.Debug("the lease is left to expire", "error", err)
	}
}

func (l *loop) observe(view store.View) {
	// A standby that cannot hear the leader still knows etcd's copy of the position.
	if c := view.Checkpoint; c != nil && l.run == nil && c.AsOf.After(l.progress.Reading().AsOf) {
		l.progress.SetReading(progress.Reading{Position: c.Position, AsOf: c.AsOf, At: c.Time, Snapshots: c.Snapshots})
	}
	l.view = view
	l.machine.Observe(time.Now(), view)
}

func (l *loop) start(d lifecycle.Decision) {
	ctx, abort := context.WithCancel(l.session.Context())
	l.run = &activeRun{stop: make(chan struct{}), abort: abort}
	options := pipeline.Options{
		Config: l.Config, Term: store.Term{Env: l.env, Session: l.session, Term: d.Term},
		Control: d.Control, FenceOnly: d.FenceOnly, Stop: l.run.stop, Progress: &l.progress, Log: l.Log,
		Live: func() { l.reports <- l.machine.RunLive },
	}
	l.wg.Go(func() {
		defer abort()
		err := pipeline.Run(ctx, options)
		if ctx.Err() != nil && options.Term.SessionLost() {
			err = election.ErrNotLeader
		}
		l.reports <- func(now time.Time) {
			l.run = nil
			if err := l.machine.RunEnded(now, err); err != nil {
				l.observer.CountError(fault.Of(err).Component)
			}
		}
	})
}

func (l *loop) probe(ctx context.Context) {
	l.wg.Go(func() {
		err := pipeline.Probe(ctx, l.Config, l.progress.Reading().Position)
		l.reports <- func(now time.Time) { l.machine.Probed(now, err == nil) }
	})
}

// updateObserver shows the loop's state to the other goroutines.
func (l *loop) updateObserver() {
	l.machine.SourceBehind(time.Now(), l.progress.Upstream().Problem)
	self, problem := l.machine.Member()
	self.Node = l.Config.Node
	self.Admin = l.Admin
	self.Version = l.Version
	self.Settings = l.Config.Fingerprint()
	l.stateLog.state(self.State, problem)
	l.observer.Update(self, l.view, store.Term{Env: l.env, Session: l.session, Term: l.view.Term})
}
