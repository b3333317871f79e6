package handler

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/internal/wait"
)

// watchPause lies between a watcher's looks. Nearly every turn is over before the first.
const watchPause = 500 * time.Millisecond

// errOperator ends a turn because an operator has given an order about one of its calls, or is sending the durable back.
var errOperator = errors.New("an operator is moving the durable")

// watcher tells operators which call holds a turn up, and calls the turn off if they ask for that. The durable's pending
// message would mislead them, since the cause can be any event of the turn. A nil watcher follows no calls.
type watcher struct {
	durable *durable
	// busy is the report for a long turn in which no call is stuck.
	busy *watchedCall

	mu    sync.Mutex
	calls []*watchedCall
	// givenUp is the call that ends Run, if one does.
	givenUp *watchedCall
}

// watchedCall is a job with all its attempts.
type watchedCall struct {
	report protocol.Stuck
	began  time.Time
	failed bool
}

func newWatcher(head delivery) *watcher {
	busy := &watchedCall{report: protocol.Stuck{Sequence: head.sequence, Busy: head.number}, began: time.Now()}
	return &watcher{durable: head.durable, busy: busy}
}

func newWatchedCall(j *job) *watchedCall {
	c := &watchedCall{report: protocol.Stuck{Sequence: j.first()}, began: time.Now()}
	if j.function.kind == takesTransaction {
		c.report.Transaction = transactionOf(&j.items[0].Event)
	} else if len(j.items) > 1 {
		c.report.Batch = len(j.items)
	}
	return c
}

// begin follows a job until end.
func (w *watcher) begin(j *job) *watchedCall {
	c := newWatchedCall(j)
	w.update(func() { w.calls = append(w.calls, c) })
	return c
}

func (w *watcher) fail(c *watchedCall) { w.update(func() { c.failed = true }) }

func (w *watcher) giveUp(c *watchedCall) { w.update(func() { w.givenUp = c }) }

func (w *watcher) end(c *watchedCall) {
	w.update(func() {
		if i := slices.Index(w.calls, c); i >= 0 {
			w.calls = slices.Delete(w.calls, i, i+1)
		}
	})
}

func (w *watcher) update(change func()) {
	if w != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		change()
	}
}

// watch returns nil when ctx ends, or else errOperator. It takes the rewind and the skips that the turn knows.
func (w *watcher) watch(ctx context.Context, rewind string, skips protocol.Skips) error {
	var reported *watchedCall
	for wait.For(ctx, watchPause) {
		consumer, _, err := w.durable.load(ctx)
		if err != nil {
			continue // the lease sees to an outage
		}
		config := consumer.CachedInfo().Config
		if protocol.RewindOf(config).ID != rewind || w.isNamed(protocol.SkipsOf(config), skips) {
			return errOperator
		}
		if c := w.stuck(); c != nil && c != reported && w.report(ctx, c, rewind, false) == nil {
			reported = c
		}
	}
	return nil
}

// isNamed reports whether a new order names a call.
func (w *watcher) isNamed(orders, known protocol.Skips) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.calls, func(c *watchedCall) bool { return orders.HaveNewAt(c.report.Sequence, known) })
}

// stuck returns the earliest event's call among those that have taken too long. Without any it returns busy if the turn has, or else nil.
func (w *watcher) stuck() (first *watchedCall) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.calls {
		age := time.Since(c.began)
		isStuck := age >= protocol.HangingAfter || c.failed && age >= protocol.FailingAfter
		if isStuck && (first == nil || c.report.Sequence < first.report.Sequence) {
			first = c
		}
	}
	if first == nil && time.Since(w.busy.began) >= protocol.HangingAfter+watchPause {
		return w.busy
	}
	return first
}

// report stores a call in the durable's metadata.
func (w *watcher) report(ctx context.Context, c *watchedCall, rewind string, stopped bool) error {
	return w.durable.amend(ctx, func(info *jetstream.ConsumerInfo, config *jetstream.ConsumerConfig) error {
		if !info.Created.Equal(w.durable.created) || protocol.RewindOf(*config).ID != rewind {
			return errOperator
		}
		report := c.report
		report.Since = info.TimeStamp.Add(-time.Since(c.began))
		if earlier, ok := protocol.StuckOf(info); ok && earlier.Sequence == report.Sequence {
			report.Since = earlier.Since
		}
		if stopped {
			report.Stopped = info.TimeStamp
		}
		report.StoreIn(config)
		return nil
	})
}
