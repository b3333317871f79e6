package gauge

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/bookmark"
)

const (
	// lossLife is how long a loss is shown that does not stop its consumer.
	lossLife = 24 * time.Hour
	// MinAbsences is how many measurements in a row must find no instance, since a running one has moments between pulls.
	MinAbsences = 3
)

// findLoss sets a durable's loss. With an error it still sets what is known without the lookup that failed.
func (m *meter) findLoss(ctx context.Context, d *durable) error {
	if d.info.TimeStamp.Sub(d.observedAt) >= lossLife {
		d.observed = nil
	}
	loss, err := m.lossSince(ctx, d.sample, d.info)
	if loss != nil {
		d.observe(*loss)
	}
	d.result.Loss = d.observed
	if b, ok := bookmark.Of(d.info); ok {
		d.result.Loss = m.bookmarkedLoss(d, b)
	}
	return err
}

// observe adds a loss to those that are remembered.
func (m *memory) observe(loss api.Loss) {
	m.observedAt = loss.Found
	if earlier := m.observed; earlier != nil {
		loss.FirstSequence = earlier.FirstSequence
		loss.After = earlier.After
		loss.Found = earlier.Found
		loss.Certain = loss.Certain || earlier.Certain
	}
	m.observed = &loss
}

// bookmarkedLoss returns the most pressing of what a durable's bookmark and its samples tell, or nil.
func (m *meter) bookmarkedLoss(d *durable, b bookmark.Bookmark) *api.Loss {
	if d.observed != nil && !d.observed.Certain && b.Sequence >= d.observed.FirstSequence {
		d.observed = nil // the library has handled the event after all, or has put it in a gap
	}
	reported := reportedLoss(b.Gap, d.info.TimeStamp)
	unreported := m.unreportedLoss(d, b)
	var loss *api.Loss
	switch {
	case reported != nil && !reported.Accepted:
		loss = reported
	case unreported != nil:
		loss = unreported
	case d.observed != nil && !reaches(b.Gap, d.observed):
		return d.observed
	case reported != nil:
		loss = reported
	default:
		return nil
	}
	if o := d.observed; o != nil && o.Certain && loss.Cause == bookmark.Removed {
		loss.Certain = loss.FirstSequence <= o.FirstSequence && o.FirstSequence <= loss.LastSequence
	}
	return loss
}

// reaches reports whether a gap, which may be nil, goes as far as the end of a loss.
func reaches(gap *bookmark.Gap, loss *api.Loss) bool {
	return gap != nil && gap.Cause == bookmark.Removed && gap.Last >= max(loss.FirstSequence, loss.LastSequence)
}

// reportedLoss returns a gap that a library has found, or nil if there is none to show.
func reportedLoss(gap *bookmark.Gap, now time.Time) *api.Loss {
	if gap == nil || gap.Accepted && now.Sub(gap.Found) >= lossLife {
		return nil
	}
	return &api.Loss{
		Cause: gap.Cause, FirstSequence: gap.First, LastSequence: gap.Last, After: gap.After, Before: gap.Before,
		Found: gap.Found, Reported: true, Accepted: gap.Accepted,
	}
}

// unreportedLoss returns the gap that a stopped consumer will find at its next start, or nil.
// A running one may be further on than its stored bookmark, and finds its gaps itself.
func (m *meter) unreportedLoss(d *durable, b bookmark.Bookmark) *api.Loss {
	first := m.size.FirstSequence
	covered := b.Covered(d.info, first)
	if covered+1 >= first || hasInstance(d.info) {
		d.absences = 0
		return nil
	}
	if d.absences == 0 {
		d.absentSince = d.info.TimeStamp
	}
	d.absences++
	if d.absences < MinAbsences {
		return nil
	}
	return &api.Loss{
		Cause: bookmark.Removed, FirstSequence: covered + 1, LastSequence: first - 1, After: b.Time, Before: m.firstTime(),
		Found: d.absentSince,
	}
}

// hasInstance reports whether a pull is waiting or a delivery is live. The delivery of an instance that
// has crashed stays pending, but only a report of progress keeps its time within the ack wait.
func hasInstance(c *jetstream.ConsumerInfo) bool {
	last := c.Delivered.Last
	return c.NumWaiting > 0 || c.NumAckPending > 0 && last != nil && c.TimeStamp.Sub(*last) < c.Config.AckWait
}

// firstTime returns a time before which all that precedes the stream's first sequence was stored.
func (m *meter) firstTime() time.Time {
	info := m.stream.CachedInfo()
	if info.State.Msgs == 0 {
		return info.TimeStamp
	}
	return info.State.FirstTime
}
