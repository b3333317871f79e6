// Package worker runs one replica. Its loop asks the state machine in package lifecycle what to do, does that, and
// reports back what happened.
//
// Invariants:
//   - Only the loop's goroutine touches the state machine. All others read a copy of its state from the observer.
//   - A run's context ends with the etcd session, and the run is awaited before the lease is given up on purpose.
//   - Every goroutine is awaited before Run returns.
package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/dial"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/replica/lifecycle"
	"github.com/binlogd/binlogd/internal/replica/observe"
	"github.com/binlogd/binlogd/internal/replica/orders"
	"github.com/binlogd/binlogd/internal/replica/peers"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// ErrSettings marks an error that only other settings can mend.
var ErrSettings = errors.New("wrong settings")

// Options describes a replica.
type Options struct {
	Config  config.Config
	Admin   string // the URL at which others reach its admin API
	Version string
	Log     *slog.Logger
}

// Worker is one replica.
type Worker struct {
	Options
	progress progress.Tracker
	peers    *peers.Conn
	observer *observe.Observer
	orders   *orders.Service
}

// New returns a replica that does nothing until Run.
func New(o Options) *Worker {
	o.Log = o.Log.With("env", o.Config.Env, "node", o.Config.Node)
	w := &Worker{Options: o, peers: peers.New(o.Config)}
	w.observer = observe.New(observe.Options{Config: o.Config, Version: o.Version, Progress: &w.progress, Peers: w.peers, Log: o.Log})
	w.orders = orders.New(o.Config, w.observer)
	return w
}

// Orders returns what takes orders for the replica. It may be used before Run.
func (w *Worker) Orders() *orders.Service { return w.orders }

// Observer returns what answers for the replica. It may be used before Run.
func (w *Worker) Observer() *observe.Observer { return w.observer }

// Run works until ctx ends, and then stops tidily. It waits for servers that are down.
func (w *Worker) Run(ctx context.Context) error {
	cfg := w.Config
	client, err := dial.Etcd(cfg.Etcd)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrSettings, err)
	}
	defer client.Close()
	if err := w.peers.Connect(); err != nil {
		return fmt.Errorf("%w: %w", ErrSettings, err)
	}
	defer w.peers.Close()
	l := &loop{
		Worker:   w,
		env:      store.Env{Client: client, Prefix: cfg.Etcd.Prefix, Name: cfg.Env, Timeout: cfg.Etcd.Timeout},
		machine:  lifecycle.New(time.Now()),
		reports:  make(chan func(time.Time), 3), // a run sends two and a probe one, so none of them blocks
		stateLog: stateLog{log: w.Log},
	}

	// The end of ctx only asks the machine to stop. The work goes on until the machine says Exit.
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer l.wg.Wait()
	defer l.leave(context.WithoutCancel(ctx))
	defer cancel()
	l.wg.Go(func() { w.announce(work) })
	l.wg.Go(func() { w.observer.Run(work) })
	l.wg.Go(func() { w.watchLeader(work) })
	l.wg.Go(func() {
		if err := w.peers.ServeBackfills(work, w.orders.Backfill); err != nil {
			w.Log.Warn("consumers cannot ask this replica for backfills", "error", err)
		}
	})
	return l.serve(work, ctx.Done())
}
