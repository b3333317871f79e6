package gauge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/internal/protocol"
)

// maxSampleAge is how old a sample may be for a delivery that has ended since to be taken as dropped, and not as acknowledged.
const maxSampleAge = 30 * time.Second

// sample is a durable's state at a measurement that found an unread event. Two states show a loss without any bookmark.
//
// NATS leaves little to go by. A purge moves the stream sequences of both the deliveries and the ack floor. A delivery
// whose message is removed counts as acknowledged. Only the count and the time of deliveries never move without a client.
type sample struct {
	at                  time.Time
	oldest              stored
	delivered, ackFloor jetstream.SequenceInfo
	undelivered         uint64
	bookmarked          uint64 // the bookmark's sequence
	// stuck means that the sample before had the same oldest event.
	stuck bool
	// meanSize is that of the stream's messages when the event was first the oldest. Later ones may be of quite another size.
	meanSize float64
}

// newSample returns nil if there is no oldest event.
func (m *meter) newSample(c *jetstream.ConsumerInfo, oldest stored, previous *sample) *sample {
	if oldest.seq == 0 {
		return nil
	}
	b, _ := bookmark.Of(c)
	s := &sample{
		at: c.TimeStamp, oldest: oldest, delivered: c.Delivered, ackFloor: c.AckFloor, undelivered: c.NumPending,
		bookmarked: b.Sequence, meanSize: float64(m.size.Bytes) / float64(max(m.size.Messages, 1)),
	}
	if previous != nil && previous.oldest.seq == oldest.seq {
		s.stuck = true
		s.meanSize = previous.meanSize
	}
	return s
}

// lossSince returns the loss that a durable has had since a sample, or nil.
func (m *meter) lossSince(ctx context.Context, s *sample, c *jetstream.ConsumerInfo) (*api.Loss, error) {
	if s == nil || s.mayBeReset(c) || !slices.Contains(eventFilters(c.Config, m.env), s.oldest.by.filter) {
		return nil, nil
	}
	certain := s.unacknowledged(c) || s.lostUndelivered(c, m.env)
	if !certain && !s.mayBeDropped(c) {
		return nil, nil
	}
	loss := &api.Loss{Cause: bookmark.Removed, FirstSequence: s.oldest.seq, After: s.oldest.time, Found: c.TimeStamp, Certain: certain}
	if first := m.size.FirstSequence; s.oldest.seq < first {
		loss.LastSequence = first - 1
		loss.Before = m.firstTime()
		return loss, nil
	}

	// A purge of one subject leaves the first sequence alone, and so does any removal since the stream's state was read.
	next, err := m.find(ctx, s.oldest.by)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		if cursor(c) != caughtUp { // a replica of the stream that lags may have answered
			return nil, nil
		}
		loss.Before = c.TimeStamp
	case err != nil:
		return nil, fmt.Errorf("find the oldest event of consumer %q again: %w", c.Name, err)
	case next.seq <= s.oldest.seq:
		return nil, nil
	default:
		loss.LastSequence = next.seq - 1
		loss.Before = next.time
	}
	return loss, nil
}

// unacknowledged reports whether the oldest event cannot have been acknowledged since.
func (s *sample) unacknowledged(c *jetstream.ConsumerInfo) bool {
	neverDelivered := s.oldest.seq > s.delivered.Stream && unchanged(s.delivered, c.Delivered)
	return neverDelivered || unchanged(s.ackFloor, c.AckFloor)
}

// lostUndelivered reports whether fewer events await delivery although none was delivered.
// The count tells nothing if the durable's filters let binlogd's records through too.
func (s *sample) lostUndelivered(c *jetstream.ConsumerInfo, env string) bool {
	return c.NumPending < s.undelivered && unchanged(s.delivered, c.Delivered) &&
		slices.Equal(protocol.Filters(c.Config), eventFilters(c.Config, env))
}

// mayBeDropped reports whether the oldest event had long been delivered in vain. If it is gone
// now, it is far likelier to have been dropped than to have been acknowledged at the last moment.
func (s *sample) mayBeDropped(c *jetstream.ConsumerInfo) bool {
	return s.stuck && s.oldest.seq <= s.delivered.Stream && c.TimeStamp.Sub(s.at) < maxSampleAge
}

// mayBeReset reports whether a library may have read on by other means, and then have reset the durable.
// That sets its counts to zero, so it can look as if nothing had been delivered or acknowledged.
func (s *sample) mayBeReset(c *jetstream.ConsumerInfo) bool {
	b, ok := bookmark.Of(c)
	if !ok {
		return false
	}
	if b.Sequence >= s.oldest.seq {
		return true
	}
	moved := c.AckFloor.Consumer == 0 && c.AckFloor.Stream != s.ackFloor.Stream
	return moved && (hasInstance(c) || b.Sequence != s.bookmarked || !unchanged(s.delivered, c.Delivered))
}

// unchanged reports whether a count and its time are as they were. NATS forgets the time at a restart.
func unchanged(was, is jetstream.SequenceInfo) bool {
	return is.Consumer == was.Consumer && (is.Last == nil || was.Last != nil && is.Last.Equal(*was.Last))
}
