package handler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

// handle tries an event until it succeeds or is given up. The instance keeps the
// delivery meanwhile, so the attempts need no count on the server.
func (in *instance) handle(ctx, stop context.Context, r route, e Event, body []byte) error {
	log := in.cfg.Logger.With("db", e.DB, "table", e.Table, "op", e.Op, "sequence", e.Sequence)
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(stop, cancel)()

	for attempt := 1; ctx.Err() == nil; attempt++ {
		// A replica of the object store can miss an object that has just been stored, so each attempt reads anew.
		unreadable, err := in.read(ctx, body, &e.Event)
		if err != nil {
			return err
		}
		if err = unreadable; err == nil {
			err = protect(func() error { return r.call(ctx, e) })
		}
		// A failure during a stop may be the stop's doing, so it must not lead to a skip.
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

func protect(f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
	}()
	return f()
}

// read fills e from a message, or from the object that it points to. A fault of
// the event's own is unreadable, and can be given up; one of NATS is err.
func (in *instance) read(ctx context.Context, body []byte, e *event.Event) (unreadable, err error) {
	if unreadable, err = parse(body, e); unreadable != nil || err != nil || e.Object == nil {
		return unreadable, err
	}
	body, err = in.fetch(ctx, *e.Object)
	if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrBucketNotFound) {
		return fmt.Errorf("its rows are gone from the object store %s: %w", e.Object.Bucket, err), nil
	} else if err != nil {
		return nil, fmt.Errorf("read a large event from the object store %s: %w", e.Object.Bucket, err)
	}
	e.Object = nil
	return parse(body, e)
}

func parse(body []byte, e *event.Event) (unreadable, err error) {
	message := struct {
		*event.Event
		Source json.RawMessage `json:"source"`
	}{Event: e}
	if json.Unmarshal(body, &message) != nil {
		return errors.New("the message is not an event"), nil
	}
	if message.Source != nil {
		return nil, fatalError{errors.New("the stream is in Debezium's format; package handler needs an environment with nats.format: binlogd")}
	}
	return nil, nil
}

func (in *instance) fetch(ctx context.Context, o event.Object) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	bucket, err := in.durable.js.ObjectStore(ctx, o.Bucket)
	if err != nil {
		return nil, err
	}
	return bucket.GetBytes(ctx, o.Name)
}
