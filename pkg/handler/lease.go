package handler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

// These are the replies to a delivery. They are sent by hand because the
// client library can wait for the server's confirmation only of the first.
const (
	ack        = "+ACK"
	nak        = "-NAK"
	inProgress = "+WPI"
)

var errLeaseLost = errors.New("the event may have passed to another instance")

// A delivery is a message that the server gives to no other instance for the
// ack wait, and for as long after as its lease is renewed.
type delivery struct {
	message
	replyTo string
	// number counts the durable's deliveries, from 1 after each reset.
	number  uint64
	durable *durable
	// asked is when the pull was sent, and so lies before the start of the server's ack wait. The time
	// of arrival would not do, since the message may have waited in the socket of a frozen process.
	asked time.Time
}

// pull waits for the durable's next message. If none comes, the error is [nats.ErrTimeout].
func (d *durable) pull(wait time.Duration) (delivery, error) {
	asked := time.Now()
	msg, err := d.consumer.Next(jetstream.FetchMaxWait(wait))
	if err != nil {
		return delivery{}, fmt.Errorf("pull an event: %w", err)
	}
	meta, err := msg.Metadata()
	if err != nil {
		return delivery{}, fmt.Errorf("pull an event: %w", err)
	}
	return delivery{
		message: message{
			subject: msg.Subject(), header: msg.Headers(), data: msg.Data(),
			sequence: meta.Sequence.Stream, stored: meta.Timestamp, pending: meta.NumPending,
		},
		replyTo: msg.Reply(), number: meta.Sequence.Consumer, durable: d, asked: asked,
	}, nil
}

// acknowledge does not wait for the server, so that the next pull can follow at once. If the acknowledgement is lost,
// the message comes again.
func (m delivery) acknowledge() error {
	if err := m.durable.js.Conn().Publish(m.replyTo, []byte(ack)); err != nil {
		return fmt.Errorf("acknowledge event %d: %w", m.sequence, err)
	}
	return nil
}

// reset ends the delivery, and makes next the durable's place. It first makes sure that the delivery is still held: the
// server resets a durable for anyone, even one that was made anew or that an operator has moved.
// rewind is the latest one that the turn knows of.
func (m delivery) reset(ctx context.Context, next uint64, rewind string) error {
	held, err := m.stillHeld(ctx)
	switch {
	case err != nil:
	case !held:
		err = errLeaseLost
	case ctx.Err() != nil || !m.durable.js.Conn().IsConnected():
		err = cmp.Or(context.Cause(ctx), nats.ErrDisconnected)
	default:
		err = m.durable.moveTo(ctx, next, rewind)
	}
	if err != nil {
		return fmt.Errorf("move the durable from %d to %d: %w", m.sequence, next, err)
	}
	return nil
}

// sentReset is a reset to next, by a turn that knew of a rewind.
type sentReset struct {
	next   uint64
	rewind string
}

func (d *durable) moveTo(ctx context.Context, next uint64, rewind string) error {
	d.unchecked = &sentReset{next: next, rewind: rewind}
	answer, err := d.js.ResetConsumerToSequence(ctx, event.StreamName(d.cfg.Env), d.cfg.Name, next)
	if err != nil {
		return err
	}
	return d.checkReset(ctx, answer.Config)
}

// checkReset makes a rewind again that the last reset may have undone by coming late. It takes settings from after that reset.
func (d *durable) checkReset(ctx context.Context, c jetstream.ConsumerConfig) error {
	sent := d.unchecked
	if sent == nil {
		return nil
	}
	if latest := protocol.RewindOf(c); latest.ID != sent.rewind && latest.To != 0 && latest.To < sent.next {
		if _, err := d.js.ResetConsumerToSequence(ctx, event.StreamName(d.cfg.Env), d.cfg.Name, latest.To); err != nil {
			return fmt.Errorf("send the durable back to %d again: %w", latest.To, err)
		}
	}
	d.unchecked = nil
	return nil
}

func (m delivery) reply(ctx context.Context, word string) error {
	ctx, cancel := context.WithTimeout(ctx, m.durable.ackWait)
	defer cancel()
	_, err := m.durable.js.Conn().RequestWithContext(ctx, m.replyTo, []byte(word))
	return err
}

// hold calls f while it renews the lease. The context lease ends when the lease does. ctx is for the program's functions,
// and also ends one ack wait after stop. That leaves f time to move the durable past what they have finished.
func (m delivery) hold(stop context.Context, f func(lease, ctx context.Context) error) error {
	ackWait := m.durable.ackWait
	if time.Since(m.asked) >= ackWait {
		return errLeaseLost
	}
	lease, endLease := context.WithCancelCause(context.WithoutCancel(stop))
	ctx, cancel := context.WithCancel(lease)
	expiry := time.AfterFunc(time.Until(m.asked.Add(ackWait)), func() { endLease(errLeaseLost) })
	var wg sync.WaitGroup
	defer func() {
		endLease(nil)
		wg.Wait()
		expiry.Stop()
	}()
	wg.Go(func() {
		for wait.For(ctx, ackWait/5) {
			m.renew(ctx, expiry)
		}
	})
	wg.Go(func() {
		defer cancel()
		select {
		case <-stop.Done():
			wait.For(ctx, ackWait)
		case <-ctx.Done():
		}
	})
	return f(lease, ctx)
}

// renew postpones the expiry if the delivery is still this instance's, and triggers it at once if it is not.
func (m delivery) renew(ctx context.Context, expiry *time.Timer) {
	ackWait := m.durable.ackWait
	sent := time.Now()
	ctx, cancel := context.WithTimeout(ctx, ackWait/2)
	defer cancel()
	switch held, err := m.extend(ctx); {
	case err != nil: // the next try may still be in time
	case held:
		expiry.Reset(time.Until(sent.Add(ackWait)))
	default:
		expiry.Reset(0)
	}
}

// extend reports progress to the server, and whether this instance still holds the message.
// That takes a second request, because the server confirms a report of progress from anyone.
func (m delivery) extend(ctx context.Context) (held bool, err error) {
	if err := m.reply(ctx, inProgress); err != nil {
		return false, fmt.Errorf("report progress: %w", err)
	}
	return m.stillHeld(ctx)
}

func (m delivery) stillHeld(ctx context.Context) (bool, error) {
	// Consumer.Info would write to the handle that the instance is using.
	consumer, err := m.durable.js.Consumer(ctx, event.StreamName(m.durable.cfg.Env), m.durable.cfg.Name)
	if err != nil {
		return false, err
	}
	return m.isHeld(consumer.CachedInfo()), nil
}

// isHeld reports whether the durable's pending message is this very delivery.
func (m delivery) isHeld(durable *jetstream.ConsumerInfo) bool {
	last := durable.Delivered
	return durable.Created.Equal(m.durable.created) && durable.NumAckPending > 0 && last.Consumer == m.number &&
		last.Stream >= m.sequence && durable.AckFloor.Stream < m.sequence
}
