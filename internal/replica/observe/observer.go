// Package observe answers for an environment: its status, its recent activity and its metrics.
//
// The worker's loop tells an [Observer] its state, and a run tells it its progress. A standby gets the leader's
// progress through package peers.
//
// Invariants:
//   - Every question is answered whatever is down. Only a question to the leader waits for a server, and briefly.
//   - Nothing that is published depends on this package.
//   - What is not known is left out or grows stale visibly. It is never shown as zero.
package observe

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/replica/peers"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// Options describes the replica that is observed.
type Options struct {
	Config  config.Config
	Version string
	// Solo means that the replica is meant to have no standby.
	Solo     bool
	Progress *progress.Tracker
	// Peers must be connected before the first Update, and before Run.
	Peers *peers.Conn
	Log   *slog.Logger
}

// Observer holds what one replica knows of its environment. It is safe for concurrent use.
type Observer struct {
	Options
	gauges gauges
	meter  meter

	mu    sync.Mutex
	state State
	// leaderWarnings is from the leader's last report.
	leaderWarnings []string
}

// New returns an Observer of a replica that is starting.
func New(o Options) *Observer {
	now := time.Now()
	return &Observer{Options: o, state: State{
		Turn:            Turn{Self: store.Member{Member: api.Member{State: api.Starting}, Since: now.UTC()}},
		leaderlessSince: now.UTC(),
		updatedAt:       now,
		errors:          map[fault.Component]uint64{fault.Source: 0, fault.Decode: 0, fault.NATS: 0, fault.Etcd: 0},
	}}
}

// Run keeps the rates and the gauges up to date until ctx ends.
func (o *Observer) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { o.meter.watch(ctx, o.Progress) })
	wg.Go(func() { o.watchBinlog(ctx) })
	wg.Go(func() { o.whileLeading(ctx, "stream", o.measureStream, func() {}) })
	wg.Wait()
}

// Report tells another replica of this one's progress.
func (o *Observer) Report() peers.Report {
	s := o.State()
	// A turn waits for one request to etcd at most.
	stuck := time.Since(s.updatedAt) > 5*time.Second+o.Config.Etcd.Timeout
	findings := o.Progress.Findings(time.Now())
	report := peers.Report{Reading: o.Progress.Reading(), Warnings: s.ownWarnings(findings), Findings: findings, Stuck: stuck}
	if s.Leading() {
		report.Leader = &peers.Leader{
			Member: s.Self, ServerID: s.View.ServerID, Elected: s.Elected, Contends: s.Contends,
			Rev: s.View.Control.Rev, Disconnect: s.View.Control.Disconnect,
		}
		report.Leader.Member.Selects = "" // it can be long
	}
	return report
}

// Hear takes a leader's report. Unless this replica leads too, that leader's progress becomes its own.
func (o *Observer) Hear(report peers.Report) {
	if report.Brief {
		report.Reading.Position = o.Progress.Reading().Position
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	s := &o.state
	s.inTouchAt = time.Now()
	if report.Leader != nil {
		s.Heard, s.heardAt = *report.Leader, time.Now()
	}
	if (report.Brief || report.Reading.Position != nil) && !s.Elected && !s.Acting {
		o.Progress.SetReading(report.Reading)
	}
	if report.Leader != nil && !s.Leading() {
		o.Progress.Inherit(report.Findings)
	}
	o.leaderWarnings = report.Warnings
}
