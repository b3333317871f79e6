package handler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/wait"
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
	jetstream.Msg
	meta    *jetstream.MsgMetadata
	durable *durable
	// asked is when the pull was sent, and so lies before the start of the server's ack wait. The time
	// of arrival would not do, since the message may have waited in the socket of a frozen process.
	asked time.Time
}

func (m delivery) reply(ctx context.Context, word string) error {
	ctx, cancel := context.WithTimeout(ctx, m.durable.ackWait)
	defer cancel()
	_, err := m.durable.js.Conn().RequestWithContext(ctx, m.Reply(), []byte(word))
	return err
}

// hold calls f with a context that ends when the lease does, or one ack wait after stop.
func (m delivery) hold(stop context.Context, f func(context.Context) error) error {
	ackWait := m.durable.ackWait
	if time.Since(m.asked) >= ackWait {
		return errLeaseLost
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(stop))
	expiry := time.AfterFunc(time.Until(m.asked.Add(ackWait)), func() { cancel(errLeaseLost) })
	done := make(chan struct{})
	defer func() {
		cancel(nil)
		<-done
		expiry.Stop()
	}()
	go func() {
		defer close(done)
		for stop.Err() == nil && wait.For(ctx, ackWait/5) {
			m.renew(ctx, expiry)
		}
	}()
	return f(ctx)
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
	// Consumer.Info would write to the handle that the instance is using.
	consumer, err := m.durable.js.Consumer(ctx, m.meta.Stream, m.meta.Consumer)
	if err != nil {
		return false, err
	}
	info := consumer.CachedInfo()
	return info.Created.Equal(m.durable.created) && info.NumAckPending > 0 && info.Delivered.Consumer == m.meta.Sequence.Consumer, nil
}
