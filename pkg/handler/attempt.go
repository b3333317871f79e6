package handler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/object"
	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

// An unreadableError is a fault of the event itself, as opposed to one of NATS.
// It counts as a failed attempt, so the event can be given up.
type unreadableError struct{ error }

func (e unreadableError) Unwrap() error { return e.error }

// handle tries an event until it succeeds or is given up. The instance keeps the
// delivery meanwhile, so the server need not count the attempts.
func (in *instance) handle(ctx, stop context.Context, r route, e Event, body []byte) error {
	log := in.cfg.Logger.With("db", e.DB, "table", e.Table, "op", e.Op, "sequence", e.Sequence)
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(stop, cancel)()

	for attempt := 1; ctx.Err() == nil; attempt++ {
		// A replica of the object store can miss an object that has just been stored, so each attempt reads anew.
		err := in.read(ctx, body, &e.Event)
		if err == nil {
			err = protect(func() error { return r.call(ctx, e) })
		} else if _, unreadable := errors.AsType[unreadableError](err); !unreadable {
			return err
		}
		// The stop itself may have caused a failure, so it must not lead to a skip.
		if err == nil || ctx.Err() != nil || stop.Err() != nil {
			return err
		}
		if attempt == in.cfg.MaxAttempts {
			log.Error("giving up on an event", "attempt", attempt, "error", err)
			return in.giveUp(ctx, e, err)
		}
		log.Warn("an event failed; will try again", "attempt", attempt, "error", err)
		if !wait.For(waiting, backOff(attempt)) {
			return err
		}
	}
	return ctx.Err()
}

func (in *instance) giveUp(ctx context.Context, e Event, cause error) error {
	err := cause
	if in.cfg.OnGiveUp != nil {
		err = protect(func() error { return in.cfg.OnGiveUp(ctx, e, cause) })
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fatalError{fmt.Errorf("gave up on event %d, %s of %s.%s: %w", e.Sequence, e.Op, e.DB, e.Table, err)}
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

// read fills e from a message, or from the object that the message points to.
func (in *instance) read(ctx context.Context, body []byte, e *event.Event) error {
	if err := parse(body, e); err != nil || e.Object == nil {
		return err
	}
	body, err := object.Fetch(ctx, in.durable.js, *e.Object)
	if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrBucketNotFound) {
		return unreadableError{fmt.Errorf("its rows are gone from the object store %s: %w", e.Object.Bucket, err)}
	}
	if err != nil {
		return fmt.Errorf("read a large event from the object store %s: %w", e.Object.Bucket, err)
	}
	e.Object = nil
	return parse(body, e)
}

func parse(body []byte, e *event.Event) error {
	message := struct {
		*event.Event
		Source json.RawMessage `json:"source"` // only Debezium's format has it
	}{Event: e}
	if json.Unmarshal(body, &message) != nil {
		return unreadableError{errors.New("the message is not an event")}
	}
	if message.Source != nil {
		return fatalError{errors.New("the stream is in Debezium's format; package handler needs an environment with nats.format: binlogd")}
	}
	return nil
}
