// Package worker runs one replica. Its loop asks the state machine in package lifecycle what to do, does that, and
// reports back what happened.
//
// Invariants:
//   - Only the loop's goroutine touches the state machine. All others read a copy of its state from the observer.
//   - A run outlives the etcd session, and is awaited before the lease is given up on purpose.
//   - Every goroutine is awaited before Run returns, but for a run that is wedged.
package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/internal/api"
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

// leastPatience is how long a run may go without moving, unless nats.timeout asks for more.
const leastPatience = 6 * time.Second

// Options describes a replica.
type Options struct {
	Config  config.Config
	Admin   string // the URL at which others reach its admin API
	Version string
	Log     *slog.Logger
	// Solo means that the replica is meant to have no standby.
	Solo bool
}

// Worker is one replica.
type Worker struct {
	Options
	progress progress.Tracker
	peers    *peers.Conn
	observer *observe.Observer
	orders   *orders.Service
	// calls carries what other goroutines have to tell the state machine.
	calls chan func(*lifecycle.Machine)
	// answer is that to the last roll call, or nil.
	answer atomic.Pointer[store.Answer]
}

// New returns a replica that does nothing until Run.
func New(o Options) *Worker {
	o.Log = o.Log.With("env", o.Config.Env, "node", o.Config.Node)
	w := &Worker{Options: o, peers: peers.New(o.Config), calls: make(chan func(*lifecycle.Machine))}
	w.observer = observe.New(observe.Options{
		Config: o.Config, Version: o.Version, Solo: o.Solo, Progress: &w.progress, Peers: w.peers, Log: o.Log,
	})
	w.orders = orders.New(o.Config, w.observer, w.takeOrder)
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
		machine:  lifecycle.New(time.Now(), max(leastPatience, 2*cfg.NATS.Timeout)),
		identity: w.identity(),
		writer:   strings.ToLower(rand.Text()[:12]),
		keeper:   new(store.Keeper),
		reports:  make(chan func(time.Time), maxReports),
		stateLog: stateLog{log: w.Log},
	}

	// The end of ctx only asks the machine to stop. The work goes on until the machine says Exit.
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer l.leave(context.WithoutCancel(ctx))
	defer cancel()
	l.wg.Go(func() { w.announce(work) })
	l.wg.Go(func() { w.recordHalts(work) })
	l.wg.Go(func() { w.answerRollCalls(work) })
	l.wg.Go(func() { w.observer.Run(work) })
	l.wg.Go(func() { w.watchLeader(work) })
	l.wg.Go(func() {
		if err := w.peers.ServeBackfills(work, w.orders.Backfill); err != nil {
			w.Log.Warn("consumers cannot ask this replica for backfills", "error", err)
		}
	})
	l.wg.Go(func() {
		if err := w.peers.ServeAsLeader(work, w.observer, w.takeOrder); err != nil {
			w.Log.Warn("replicas without etcd cannot reach this one", "error", err)
		}
	})
	if err := l.serve(work, ctx.Done()); err != nil {
		return err
	}
	l.runs.Wait()
	return nil
}

func (w *Worker) identity() store.Member {
	const mostBytes = 64 << 10 // etcd takes the whole member at each change of state
	cfg := w.Config
	selects := cfg.Selects()
	if len(selects) > mostBytes {
		selects = selects[:strings.LastIndexByte(selects[:mostBytes], '\n')+1]
	}
	return store.Member{
		Member:    api.Member{Node: cfg.Node, Admin: w.Admin, Version: w.Version, Settings: cfg.Fingerprint()},
		Selection: cfg.Selection(), Selects: selects, Profile: cfg.Profile(),
	}
}

// tell has the loop call f, and reports whether it did before ctx ended.
func (w *Worker) tell(ctx context.Context, f func(*lifecycle.Machine)) bool {
	done := make(chan struct{})
	select {
	case w.calls <- func(m *lifecycle.Machine) { f(m); close(done) }:
		<-done
		return true
	case <-ctx.Done():
		return false
	}
}

// takeOrder checks and stores an order in one turn of the loop, so that no other comes between.
func (w *Worker) takeOrder(ctx context.Context, o peers.Order) (receipt peers.Receipt, ok bool) {
	w.tell(ctx, func(m *lifecycle.Machine) {
		present := m.Control().Disconnected(time.Now())
		d, err := o.After(present)
		if err != nil {
			receipt.InForce, ok = present, true
			return
		}
		receipt.Rev, ok = m.Order(o.Given, d)
	})
	return receipt, ok
}
