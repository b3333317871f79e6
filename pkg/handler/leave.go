package handler

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/pkg/event"
)

// claimTTL is the number of ack waits after which a claim is dropped, if no instance has taken an event that it covers.
const claimTTL = 3

// errLeft says that an event is for another instance.
var errLeft = errors.New("left to another instance")

// leftEvent is the last event that was left to other instances, with when that was first and last done.
type leftEvent struct {
	key       messageKey
	since, at time.Time
}

// skipOrLeave deals with an event for which this instance has no function. It returns errLeft while another instance
// claims the event, and nil if the event is to be skipped. A claim that nobody acts on is dropped in the end.
func (in *instance) skipOrLeave(ctx context.Context, m message, topic event.Topic) error {
	covers := func(c protocol.Claim) bool { return c.Covers(topic.Table, topic.Op) }
	if _, claims, err := in.durable.load(ctx); err != nil || !slices.ContainsFunc(claims, covers) {
		return err
	}
	// After a long pause, another instance has had the event or none could get it. That time does not count.
	if key := m.key(in.durable.stream); key != in.left.key || time.Since(in.left.at) > in.durable.ackWait {
		in.left = leftEvent{key: key, since: time.Now()}
	}
	in.left.at = time.Now()
	if time.Since(in.left.since) < claimTTL*in.durable.ackWait {
		return errLeft
	}
	err := in.durable.setClaims(ctx, covers)
	if errors.Is(err, protocol.ErrLocked) {
		// The holder of the lock may be a new instance with a function for this very event, so the wait begins again.
		in.left = leftEvent{}
		return errLeft
	}
	if err != nil {
		return err
	}
	in.cfg.Logger.Warn("no running instance handles these events any more; passing over them from now on",
		"db", topic.Table.DB, "table", topic.Table.Table, "op", topic.Op, "sequence", m.sequence)
	return nil
}
