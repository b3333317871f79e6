package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/pipeline"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/replica/lifecycle"
	"github.com/binlogd/binlogd/internal/replica/observe"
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
	// identity is what never changes of this member. writer marks this process's records.
	identity store.Member
	writer   string
	// fatal ends the loop.
	fatal error

	session *election.Session // nil between sessions
	// lapsed is the last session, if its lease may still exist. lost is why there is no session.
	lapsed *election.Session
	lost   error
	// id is the member ID of the last session.
	id   string
	view store.View
	// keeper is that of the last term, which the member keptBy held.
	keeper *store.Keeper
	keptBy string
	// flushing is set while a checkpoint is being saved.
	flushing bool
	run      *activeRun
	runs     sync.WaitGroup
	// reports carries what background work has to tell the machine.
	reports  chan func(now time.Time)
	stateLog stateLog
}

// maxReports is room for all that can be under way, so that no sender blocks. A run sends three, and a join, a probe,
// a flush and a restore one each.
const maxReports = 7

type activeRun struct {
	stop   chan struct{}
	abort  context.CancelFunc
	vitals pipeline.Vitals
}

// serve turns until the machine says Exit or GiveUp.
func (l *loop) serve(ctx context.Context, stop <-chan struct{}) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for l.fatal == nil {
		if l.run != nil {
			l.machine.Watch(time.Now(), l.run.vitals.Moved())
		}
		l.updateObserver()
		l.keep(ctx)
		d := l.machine.Next(time.Now())
		if d.Action == lifecycle.Exit {
			return nil
		}
		if d.Action != lifecycle.Wait {
			l.stateLog.decision(d)
			l.act(ctx, d)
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
		case call := <-l.calls:
			call(l.machine)
		case <-ticker.C:
		}
	}
	return l.fatal
}

func (l *loop) act(ctx context.Context, d lifecycle.Decision) {
	switch d.Action {
	case lifecycle.Join:
		l.join(ctx)
	case lifecycle.Campaign:
		l.noteEtcd(d.Action, l.session.Campaign(ctx))
	case lifecycle.Restore:
		l.wg.Go(func() {
			l.noteEtcd(d.Action, l.env.RestoreControl(ctx, d.Control))
			l.reports <- l.machine.Restored
		})
	case lifecycle.HandOver:
		err := l.session.HandOver(ctx, d.Term, d.To)
		if err == nil {
			l.machine.HandedOver(time.Now(), d.Term)
		}
		l.noteEtcd(d.Action, err)
	case lifecycle.Resign:
		l.lose(ctx, errors.New("this replica gave up its lease"))
	case lifecycle.Start:
		l.start(ctx, d)
	case lifecycle.Drain:
		close(l.run.stop)
		time.AfterFunc(l.Config.NATS.Timeout, l.run.abort)
	case lifecycle.Abort:
		l.run.abort()
	case lifecycle.Probe:
		l.probe(ctx)
	case lifecycle.GiveUp:
		l.fatal = lifecycle.ErrWedged
	case lifecycle.Wait, lifecycle.Exit:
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

func (l *loop) start(ctx context.Context, d lifecycle.Decision) {
	if l.keeper.Term() != d.Term || l.keptBy != l.id {
		l.keeper, l.keptBy = l.keeper.Next(store.Term{Env: l.env, Session: l.session, Term: d.Term}), l.id
	}
	ctx, abort := context.WithCancel(ctx)
	l.run = &activeRun{stop: make(chan struct{}), abort: abort}
	options := pipeline.Options{
		Config: l.Config, Term: l.keeper, Writer: l.writer, Control: d.Control, FenceOnly: d.FenceOnly, Wary: d.Wary,
		Stop: l.run.stop, Vitals: &l.run.vitals, Progress: &l.progress, Log: l.Log,
		Ready: func() { l.reports <- func(time.Time) { l.machine.RunReady() } },
		Live:  func() { l.reports <- l.machine.RunLive },
	}
	l.runs.Go(func() {
		defer abort()
		err := pipeline.Run(ctx, options)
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
		l.reports <- func(now time.Time) { l.machine.Probed(now, err) }
	})
}

// updateObserver shows the loop's state to the other goroutines.
func (l *loop) updateObserver() {
	m := l.machine
	m.SourceBehind(time.Now(), l.progress.Upstream().Problem)
	self, problem := m.Member()
	own := l.identity
	self.Node, self.Admin, self.Version, self.Settings = own.Node, own.Admin, own.Version, own.Settings
	self.Selection, self.Selects, self.Profile = own.Selection, own.Selects, own.Profile
	self.Answers = true
	if answer := l.answer.Load(); answer != nil {
		self.Answer = *answer
	}
	l.stateLog.state(self.State, problem)
	l.stateLog.acting(m.Acting(), l.lost)
	view := l.view
	view.Control = m.Control()
	l.observer.Update(observe.Turn{
		Self: self, View: view, Term: store.Term{Env: l.env, Session: l.session, Term: view.Term},
		Elected: m.Elected(), Acting: m.Acting(), Contends: m.Contends(), Lost: l.lost,
	})
}
