package handler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/wait"
)

// What an instance can tell the server of a delivery. The client library awaits
// an answer only to the first.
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
	// asked is a time before the server began the ack wait. The time of arrival is
	// not: the message may have waited in the socket of a frozen process.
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
	lapse := time.AfterFunc(time.Until(m.asked.Add(ackWait)), func() { cancel(errLeaseLost) })
	done := make(chan struct{})
	defer func() {
		cancel(nil)
		<-done
		lapse.Stop()
	}()
	go func() {
		defer close(done)
		for stop.Err() == nil && wait.For(ctx, ackWait/5) {
			m.renew(ctx, lapse)
		}
	}()
	return f(ctx)
}

// renew puts off the lapse if the delivery is still this instance's, and brings it about if it is not.
func (m delivery) renew(ctx context.Context, lapse *time.Timer) {
	ackWait, sent := m.durable.ackWait, time.Now()
	ctx, cancel := context.WithTimeout(ctx, ackWait/2)
	defer cancel()
	switch held, err := m.extend(ctx); {
	case err != nil: // the next try may still be in time
	case held:
		lapse.Reset(time.Until(sent.Add(ackWait)))
	default:
		lapse.Reset(0)
	}
}

// extend has to ask whose the message is, as the server confirms anyone's progress.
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
