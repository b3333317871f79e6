package consumers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/internal/protocol"
)

const (
	// turnTimeout is how long a rewind waits for the call that is under way.
	turnTimeout = 3 * time.Second
	// rewindTimeout bounds a rewind that has begun. It is also how long instances wait if the command dies.
	rewindTimeout = 20 * time.Second
)

// Rewind sends a consumer back to the sequence of a plan, and returns the plan as it came out.
func (c Client) Rewind(ctx context.Context, plan api.RewindPlan) (api.RewindPlan, error) {
	d, err := c.reload(ctx, plan.Consumer, plan.Created)
	if err != nil {
		return plan, err
	}
	if err := c.requireRewindable(ctx, d); err != nil {
		return plan, err
	}
	first, err := d.firstAgain(ctx, plan.To)
	if err != nil {
		return plan, err
	}
	if first.Sequence != plan.To {
		return plan, refuse(api.ErrConflict, "the consumer's tables have changed meanwhile, so nothing was changed; run the command again")
	}
	plan, err = c.count(ctx, d, plan)
	if err != nil {
		return plan, err
	}
	// Once begun, it is finished even if the operator leaves.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rewindTimeout)
	defer cancel()
	if !d.hasLibrary() {
		return plan, c.reset(ctx, d, plan.To)
	}
	return plan, c.rewindLibrary(ctx, d, first)
}

// rewindLibrary holds the instances back while the durable and its bookmark move, since NATS cannot change both at once.
func (c Client) rewindLibrary(ctx context.Context, d durable, first *jetstream.RawStreamMsg) error {
	rewind := protocol.Rewind{ID: rand.Text()[:10], To: first.Sequence}
	err := c.amend(ctx, d, func(now durable, config *jetstream.ConsumerConfig) error {
		if protocol.RewindOf(*config).IsUnderWay(now.TimeStamp) {
			return refuse(api.ErrConflict, "another rewind of %s is under way, so nothing was changed", d.Name)
		}
		rewind.Until = now.TimeStamp.Add(rewindTimeout)
		rewind.StoreIn(config)
		config.Metadata[bookmark.Key] = now.bookmarkBefore(first).Encode()
		protocol.Distrust(config)
		return now.requireNoGap()
	})
	if err != nil {
		return err
	}
	resetErr := c.reset(ctx, d, rewind.To)
	err = c.amend(ctx, d, func(_ durable, config *jetstream.ConsumerConfig) error {
		rewind.Until = time.Time{}
		rewind.StoreIn(config)
		protocol.Distrust(config) // the last turn may have written to the ledger since
		return nil
	})
	if err != nil && resetErr == nil {
		return refuse(api.ErrUnconfirmed, "the consumer is rewound, but its instances may wait for %s: %v", rewindTimeout, err)
	}
	return resetErr
}

// bookmarkBefore returns the bookmark from which the instances notice if any event that comes again is dropped first.
func (d durable) bookmarkBefore(first *jetstream.RawStreamMsg) bookmark.Bookmark {
	b, _ := bookmark.Of(d.ConsumerInfo)
	// A running instance is further on than it has stored. Otherwise an earlier loss may be yet to be found, and must not be hidden.
	b.Sequence = b.Covered(d.ConsumerInfo, d.stream.CachedInfo().State.FirstSeq)
	if d.Running || b.Sequence >= first.Sequence {
		b.Sequence, b.Time = first.Sequence-1, first.Time.Add(-time.Nanosecond)
	}
	b.Acks, b.Provisional = 0, false
	return b
}

// reset moves the durable, and makes sure that it has moved.
func (c Client) reset(ctx context.Context, d durable, to uint64) error {
	head, err := c.takeTurn(ctx, d)
	if err != nil {
		return err
	}
	answer, err := c.JS.ResetConsumerToSequence(ctx, d.Stream, d.Name, to)
	if err != nil {
		if head != nil {
			_ = head.Nak() // the ack wait does the same, later
		}
		return fmt.Errorf("reset the consumer %s: %w", d.Name, err)
	}
	after, err := c.info(ctx, d.Name)
	if err != nil {
		return fmt.Errorf("the consumer was reset, but that is not confirmed: %w", err)
	}
	// Instances may be getting on already, but only a reset moves the floor without an acknowledgement.
	if floor := after.AckFloor; answer.ResetSeq != to || floor.Consumer == 0 && floor.Stream >= to && d.Config.MaxAckPending == 1 {
		return refuse(api.ErrUnconfirmed, "something else has moved the consumer %s to sequence %d; run the command again",
			d.Name, floor.Stream+1)
	}
	return nil
}

// takeTurn takes the pending message of a durable that has only one at a time, so that no instance is in a call when
// earlier events come again. It returns nil if the durable is idle, or if an instance does not let go.
func (c Client) takeTurn(ctx context.Context, d durable) (jetstream.Msg, error) {
	if d.Config.MaxAckPending != 1 || d.Config.DeliverSubject != "" {
		return nil, nil
	}
	for deadline := time.Now().Add(turnTimeout); time.Now().Before(deadline); {
		consumer, err := d.stream.Consumer(ctx, d.Name)
		if err != nil {
			return nil, fmt.Errorf("look up the consumer: %w", err)
		}
		if info := consumer.CachedInfo(); info.NumPending == 0 && info.NumAckPending == 0 {
			break
		}
		head, err := consumer.Next(jetstream.FetchMaxWait(lookPause))
		if !errors.Is(err, nats.ErrTimeout) {
			return head, nil // a durable may refuse this pull, and can be reset all the same
		}
	}
	return nil, nil
}
