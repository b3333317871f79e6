package handler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	// yieldPause is how long an instance pauses after it has left an event, or the lock, to the others.
	yieldPause = 200 * time.Millisecond
	// claimTTL is the number of ack waits after which a claim is dropped, if no instance has taken an event that it covers.
	claimTTL = 3
)

// A fatalError ends Run. After any other, the instance attaches again.
type fatalError struct{ error }

// errLeft says that an event is for another instance.
var errLeft = errors.New("left to another instance")

// instance is one call of Run. In its methods, stop is the context of that call,
// and ctx one that outlasts it.
type instance struct {
	cfg     Config
	routes  []route
	durable durable

	done messageKey // the last event that was handled, whose acknowledgement may be lost

	left      messageKey // the last event that was left to others
	leftSince time.Time  // when it was first left
	leftAt    time.Time  // when it was last left
}

// A messageKey identifies a message. It includes the id because a stream that has lost its tail uses sequences again.
type messageKey struct {
	stream, id string
	sequence   uint64
}

func (in *instance) run(stop context.Context) error {
	conn := in.durable.js.Conn()
	for failures := 0; stop.Err() == nil; {
		err := in.consume(stop)
		if fatal, ok := errors.AsType[fatalError](err); ok {
			return fatal.error
		}
		switch {
		case err == nil || stop.Err() != nil:
			failures = 0
		case conn.IsClosed():
			return fmt.Errorf("%w; nats.MaxReconnects(-1) keeps it open through an outage", nats.ErrConnectionClosed)
		default:
			failures++
			// A missing permission shows only as a timeout and on the connection.
			in.cfg.Logger.Warn("cannot consume; will try again", "error", errors.Join(err, conn.LastError()))
			wait.For(stop, min(backOff(failures), 2*time.Second))
		}
	}
	return nil
}

// backOff is the pause after so many failures in a row.
func backOff(failures int) time.Duration {
	return min(100*time.Millisecond<<min(failures-1, 10), 10*time.Second)
}

// consume attaches to the durable and handles events for one ack wait. Attaching so often is how
// the instance notices that the durable was deleted or edited, since a pull is not always told.
func (in *instance) consume(stop context.Context) error {
	if err := in.durable.attach(stop); err != nil {
		return err
	}
	for began := time.Now(); stop.Err() == nil && time.Since(began) < in.durable.ackWait; {
		m := delivery{durable: &in.durable, asked: time.Now()}
		// The pull is short so that it need not be cancelled. That would hold up a message in flight for a whole ack wait.
		var err error
		m.Msg, err = in.durable.consumer.Next(jetstream.FetchMaxWait(min(time.Second, in.durable.ackWait/5)))
		if errors.Is(err, nats.ErrTimeout) {
			continue
		}
		if err == nil {
			m.meta, err = m.Metadata()
		}
		if err != nil {
			return fmt.Errorf("pull an event: %w", err)
		}
		err = m.hold(stop, func(ctx context.Context) error { return in.settle(ctx, stop, m) })
		if errors.Is(err, errLeft) {
			wait.For(stop, yieldPause)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// settle acknowledges a delivery once it is dealt with, and otherwise hands it back.
func (in *instance) settle(ctx, stop context.Context, m delivery) error {
	err := in.dispatch(ctx, stop, m)
	switch {
	case ctx.Err() != nil:
		// A reply could now hit another instance's delivery, or another durable's.
		return errors.Join(err, context.Cause(ctx))
	case !in.durable.js.Conn().IsConnected():
		// The same goes for a reply that waits in the client's buffer until it has reconnected.
		return errors.Join(err, nats.ErrDisconnected)
	case err != nil:
		_ = m.reply(ctx, nak) // the ack wait does the same, later
		return err
	}
	if err := m.reply(context.WithoutCancel(ctx), ack); err != nil {
		return fmt.Errorf("acknowledge event %d: %w", m.meta.Sequence.Stream, err)
	}
	return nil
}

func (in *instance) dispatch(ctx, stop context.Context, m delivery) error {
	if err := stop.Err(); err != nil {
		return err
	}
	if err := in.durable.confirmStream(ctx, m.meta.Timestamp); err != nil {
		return err
	}
	this := messageKey{stream: in.durable.stream, id: m.Headers().Get(event.HeaderID), sequence: m.meta.Sequence.Stream}
	topic, ok := event.ParseSubject(m.Subject())
	table, op := topic.Table, topic.Op
	if !ok || this == in.done {
		return nil
	}
	i := slices.IndexFunc(in.routes, func(r route) bool { return r.covers(table, op) })
	if i < 0 {
		return in.skipOrLeave(ctx, this, table, op)
	}
	e := Event{
		Event:  event.Event{ID: this.id, Op: op, DB: table.DB, Table: table.Table},
		Stream: this.stream, Sequence: this.sequence, Partition: topic.Partition,
	}
	if err := in.handle(ctx, stop, in.routes[i], e, m.Data()); err != nil {
		return err
	}
	in.done = this
	return nil
}

// skipOrLeave deals with an event for which this instance has no function. It returns errLeft while another
// instance claims the event, and nil if the event is to be skipped. A claim that nobody acts on is dropped in the end.
func (in *instance) skipOrLeave(ctx context.Context, this messageKey, table event.Table, op string) error {
	covers := func(c claim) bool { return c.covers(table, op) }
	if _, claims, err := in.durable.load(ctx); err != nil || !slices.ContainsFunc(claims, covers) {
		return err
	}
	// After a long pause, another instance has had the event or none could get it. That time does not count.
	if this != in.left || time.Since(in.leftAt) > in.durable.ackWait {
		in.left = this
		in.leftSince = time.Now()
	}
	in.leftAt = time.Now()
	if time.Since(in.leftSince) < claimTTL*in.durable.ackWait {
		return errLeft
	}
	if err := in.durable.amend(ctx, covers); errors.Is(err, errLocked) {
		// The holder of the lock may be a new instance with a function for this very event, so the wait begins again.
		in.left = messageKey{}
		return errLeft
	} else if err != nil {
		return err
	}
	in.cfg.Logger.Warn("no running instance handles these events any more; passing over them from now on",
		"db", table.DB, "table", table.Table, "op", op, "sequence", this.sequence)
	return nil
}
