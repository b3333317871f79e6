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
	Config   config.Config
	Version  string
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
		Self:            store.Member{Member: api.Member{State: api.Starting}, Since: now.UTC()},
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

// Report tells a standby of this replica's progress.
func (o *Observer) Report() peers.Report {
	return peers.Report{Reading: o.Progress.Reading(), Warnings: o.ownWarnings(time.Now())}
}

// AskLeader makes the leader's progress this replica's. If brief is set, the position stays as it was.
func (o *Observer) AskLeader(ctx context.Context, leader string, brief bool) error {
	report, err := o.Peers.AskReport(ctx, leader, brief)
	if err != nil {
		return err
	}
	if report.Brief {
		report.Reading.Position = o.Progress.Reading().Position
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if (report.Brief || report.Reading.Position != nil) && !o.state.Leading() {
		o.Progress.SetReading(report.Reading)
	}
	o.leaderWarnings = report.Warnings
	return nil
}
