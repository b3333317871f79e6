package handler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/object"
	"github.com/binlogd/binlogd/internal/wait"
)

// splitAfter is how often a batch is tried whole, before it is halved to find the change that fails.
const splitAfter = 5

// attempts tries one job until it succeeds or is given up. The instance keeps the turn meanwhile, so the server need
// not count.
type attempts struct {
	cfg     Config
	js      jetstream.JetStream
	watcher *watcher
	// isPart is set for a part of a batch that has kept failing. If it fails too, it is halved at once.
	isPart bool
	// made counts the attempts so far.
	made int
	// onlyOne makes a failure end the turn, once the pause after it is over.
	onlyOne bool
}

func (a *attempts) run(ctx, stop context.Context, j *job) error {
	watched := a.watcher.begin(j)
	defer a.watcher.end(watched)
	err := a.retry(ctx, stop, j, watched)
	if errors.Is(err, errSplit) {
		a.watcher.end(watched)
		size := (len(j.items) + 1) / 2
		if a.isUsedUp() {
			size = 1
		}
		return a.runInParts(ctx, stop, j, size)
	}
	if _, fatal := errors.AsType[fatalError](err); fatal {
		a.watcher.giveUp(watched)
	}
	return err
}

// errSplit says that a batch is to be taken apart.
var errSplit = errors.New("the batch keeps failing")

func (a *attempts) isUsedUp() bool { return a.cfg.MaxAttempts > 0 && a.made >= a.cfg.MaxAttempts }

func (a *attempts) retry(ctx, stop context.Context, j *job, watched *watchedCall) error {
	for ctx.Err() == nil {
		a.made++
		events, err := a.load(ctx, j)
		if _, unreadable := errors.AsType[unreadableError](err); err != nil && !unreadable {
			return err
		}
		err = a.call(ctx, j.function, events, err)
		if cause := context.Cause(ctx); errors.Is(cause, errOperator) {
			return cause // a function that was called off may have returned nil with its work undone
		}
		// The stop itself may have caused a failure, so it must not lead to a skip.
		if err == nil || ctx.Err() != nil || stop.Err() != nil {
			return err
		}
		e := events[0]
		log := a.cfg.Logger.With("db", e.DB, "table", e.Table, "op", e.Op, "sequence", e.Sequence, "attempt", a.made, "error", err)
		if len(events) > 1 {
			log = log.With("events", len(events))
		}
		a.watcher.fail(watched)
		if j.function.kind == takesBatch && len(j.items) > 1 && (a.isUsedUp() || a.isPart || a.made >= splitAfter) {
			log.Warn("a batch keeps failing; trying its changes in parts")
			return errSplit
		}
		if a.isUsedUp() {
			return a.giveUp(ctx, events, err, log)
		}
		log.Warn("an event failed; will try again")
		if !a.pause(ctx, stop) {
			return err
		}
		if a.onlyOne {
			return errTurnOver
		}
	}
	return context.Cause(ctx)
}

func (a *attempts) pause(ctx, stop context.Context) bool {
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(stop, cancel)()
	return wait.For(waiting, backOff(a.made))
}

// call calls the function, unless the events could not be read, and reports the outcome to Config.OnResult.
func (a *attempts) call(ctx context.Context, f *function, events []Event, unreadable error) error {
	began, err := time.Now(), unreadable
	if err == nil {
		err = protect(func() error { return f.call(ctx, events) })
	}
	if a.cfg.OnResult == nil {
		return err
	}
	now := time.Now()
	for _, e := range events {
		r := Result{Err: err, Attempt: a.made, Duration: now.Sub(began), Lag: max(now.Sub(e.Time), 0)}
		if e.Time.IsZero() {
			r.Lag = 0
		}
		if fault := protect(func() error { a.cfg.OnResult(e, r); return nil }); fault != nil {
			a.cfg.Logger.Error("Config.OnResult failed", "error", fault)
		}
	}
	return err
}

// runInParts takes a batch apart, so that only a change which fails by itself is given up, or is shown to an operator.
// It leaves the unfinished items in the job.
func (a *attempts) runInParts(ctx, stop context.Context, j *job, size int) error {
	for len(j.items) > 0 {
		if stop.Err() != nil {
			return errTurnOver
		}
		n := min(size, len(j.items))
		part := &job{function: j.function, items: j.items[:n]}
		own := attempts{cfg: a.cfg, js: a.js, watcher: a.watcher, isPart: true}
		if err := own.run(ctx, stop, part); err != nil {
			j.items = j.items[n-len(part.items):]
			return err
		}
		j.items = j.items[n:]
	}
	return nil
}

func (a *attempts) giveUp(ctx context.Context, events []Event, cause error, log *slog.Logger) error {
	log.Error("giving up on an event")
	for _, e := range events {
		err := cause
		if a.cfg.OnGiveUp != nil {
			err = protect(func() error { return a.cfg.OnGiveUp(ctx, e, cause) })
		}
		if err != nil && ctx.Err() == nil {
			err = fatalError{fmt.Errorf("gave up on event %d, %s of %s.%s: %w", e.Sequence, e.Op, e.DB, e.Table, err)}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// protect calls f, and turns its panic into an error.
func protect(f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
	}()
	return f()
}

// load returns the job's events, with the rows of large ones. It returns them all even with an error.
// A replica of the object store can miss an object that has just been stored, so each attempt fetches anew.
func (a *attempts) load(ctx context.Context, j *job) ([]Event, error) {
	events := make([]Event, len(j.items))
	for i := range j.items {
		events[i] = j.items[i].Event
	}
	size := j.size
	for i := range events {
		if fault := j.items[i].fault; fault != nil {
			return events, fault
		}
		if events[i].Object == nil {
			continue
		}
		n, err := a.fetch(ctx, &events[i])
		if err != nil {
			return events, err
		}
		size += n
		if j.function.kind == takesTransaction && size > j.function.maxBytes {
			return events, tooLarge(j)
		}
	}
	return events, nil
}

// fetch fills e from the object that it points to, and returns that object's size.
func (a *attempts) fetch(ctx context.Context, e *Event) (int, error) {
	if a.js == nil {
		return 0, unreadableError{errors.New("its rows are in an object store")}
	}
	body, err := object.Fetch(ctx, a.js, *e.Object)
	if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrBucketNotFound) {
		return 0, unreadableError{fmt.Errorf("its rows are gone from the object store %s: %w", e.Object.Bucket, err)}
	}
	if err != nil {
		return 0, fmt.Errorf("read a large event from the object store %s: %w", e.Object.Bucket, err)
	}
	e.Object = nil
	return len(body), e.read(body)
}

func tooLarge(j *job) error {
	return fatalError{fmt.Errorf("the transaction %s, from event %d on, has more than %d bytes of events for one Transaction; "+
		"raise its MaxBytes, or take these tables with a Batch or a Table until that transaction is past",
		transactionOf(&j.items[0].Event), j.first(), j.function.maxBytes)}
}
