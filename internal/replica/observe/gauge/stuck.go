package gauge

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/pkg/event"
)

// Patience is how long a running consumer may have an event in hand before it counts as stuck on it. By then, a library
// would have reported it if another event were the cause.
const Patience = protocol.HangingAfter + 2*time.Second

// Place is where a durable stands at one moment.
type Place struct {
	// Next is the first message that it has yet to acknowledge, or the one after the stream's last.
	Next uint64
	// Held is what it would be stuck on if it stayed so. It is nil if no event is in hand or reported.
	Held    *api.Stuck
	Running bool
}

// Locate finds a durable's place in a stream that was looked up no earlier than the durable.
func Locate(ctx context.Context, stream jetstream.Stream, c *jetstream.ConsumerInfo) (Place, error) {
	m := meter{stream: stream, lookups: map[lookup]func() (stored, error){}}
	next, err := m.first(ctx, c, cursor(c), protocol.Filters(c.Config))
	if err != nil {
		return Place{}, err
	}
	if next.seq == 0 {
		next.seq = stream.CachedInfo().State.LastSeq + 1
	}
	held, err := m.held(ctx, c)
	return Place{Next: next.seq, Held: held, Running: isRunning(c)}, err
}

// findStuck sets what a watched durable is stuck on.
func (m *meter) findStuck(ctx context.Context, d *durable) error {
	if !d.watched {
		d.held = 0
		return nil
	}
	held, err := m.held(ctx, d.info)
	switch {
	case err != nil:
		return err
	case held == nil:
		d.held = 0
		return nil
	case held.Sequence != d.held:
		d.held, d.heldAt = held.Sequence, d.info.TimeStamp
	}
	if held.Reported || d.hasStayed(held.Since) {
		d.result.Stuck = held
	}
	return nil
}

// hasStayed reports whether the event in hand is more than one that is just being handled.
func (d *durable) hasStayed(since time.Time) bool {
	now := d.info.TimeStamp
	_, reports := bookmark.Of(d.info)
	switch {
	case !now.After(d.heldAt):
		return false
	case !d.result.Running:
		return true
	case reports:
		return now.Sub(d.heldAt) >= Patience
	}
	return d.info.NumRedelivered > 0 || now.Sub(since) >= Patience
}

// held returns the event that a durable's library has reported, or else the oldest one in hand, or nil.
func (m *meter) held(ctx context.Context, c *jetstream.ConsumerInfo) (*api.Stuck, error) {
	if b, _ := bookmark.Of(c); b.Gap != nil && !b.Gap.Accepted {
		return nil, nil // it is the gap that stops it
	}
	if report, ok := protocol.StuckOf(c); ok {
		msg, err := m.first(ctx, c, report.Sequence, []string{">"})
		if err != nil || msg.seq != report.Sequence {
			return nil, err
		}
		s := stuckOn(c, msg, report.Since)
		s.Reported, s.Batch, s.Transaction = true, report.Batch, report.Transaction
		return s, nil
	}
	if c.NumAckPending == 0 || protocol.IsBusy(c) && isRunning(c) {
		return nil, nil
	}
	msg, err := m.first(ctx, c, cursor(c), protocol.Filters(c.Config))
	if err != nil || msg.seq == 0 || msg.seq > c.Delivered.Stream {
		return nil, err
	}
	notBefore := []time.Time{msg.time, c.Created}
	if last := c.AckFloor.Last; last != nil && c.Config.MaxAckPending == 1 {
		notBefore = append(notBefore, *last)
	}
	return stuckOn(c, msg, slices.MaxFunc(notBefore, time.Time.Compare)), nil
}

func stuckOn(c *jetstream.ConsumerInfo, msg stored, since time.Time) *api.Stuck {
	topic, _ := event.ParseAnySubject(msg.subject)
	return &api.Stuck{
		Sequence: msg.seq, DB: topic.Table.DB, Table: topic.Table.Table, Op: topic.Op, Since: since,
		Skipped: protocol.SkipsOf(c.Config).BeginAt(msg.seq),
	}
}

// isRunning is hasInstance for any kind of consumer. It also knows that a recent delivery is dead if its instance has said so.
func isRunning(c *jetstream.ConsumerInfo) bool {
	report, ok := protocol.StuckOf(c)
	if last := c.Delivered.Last; ok && c.NumWaiting == 0 && last != nil && last.Before(report.Stopped) {
		return false
	}
	return c.PushBound || hasInstance(c)
}
