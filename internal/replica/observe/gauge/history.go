package gauge

import (
	"maps"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/record"
)

const (
	// maxRemembered caps a History.
	maxRemembered = 1000
	// growthStoredEvery spaces the writes of a loss that only grows, since each costs etcd a revision.
	growthStoredEvery = time.Minute
	createdSlack      = 100 * time.Millisecond
)

// History is what measurements hand on to each other, by the durable's name. Its zero value is ready for use.
// It is not safe for concurrent use.
type History struct {
	durables map[string]memory
	// measuredAt is NATS's time at the last measurement.
	measuredAt time.Time
}

// memory is what is known of a durable from earlier measurements. Its times are NATS's.
type memory struct {
	// created tells the durable from another of the same name.
	created time.Time
	// sample is nil unless it had an unread event.
	sample *sample
	// observed spans the losses that samples have shown, of which the latest was at observedAt.
	observed   *api.Loss
	observedAt time.Time
	// absences counts the measurements in a row that found no instance, and the bookmark behind the stream.
	absences    int
	absentSince time.Time
	// ran is set if the last measurement found an instance.
	ran bool
	// held is the sequence of the event that was in hand then, and heldAt the first measurement that found it so.
	held   uint64
	heldAt time.Time
}

// isOf takes a durable's time of creation. A restart of NATS 2.10 moves that by as long as it took to store the durable.
func (m memory) isOf(created time.Time) bool { return m.created.Sub(created).Abs() < createdSlack }

func (m memory) empty() bool {
	return m.sample == nil && m.observed == nil && m.absences == 0 && !m.ran && m.held == 0
}

// replace keeps what there is to remember of the first durables, and forgets all others.
func (h *History) replace(all []*durable, now time.Time) {
	h.durables, h.measuredAt = map[string]memory{}, now
	for _, d := range all {
		if len(h.durables) < maxRemembered && !d.empty() {
			h.durables[d.info.Name] = d.memory
		}
	}
}

// Recall adds the losses that other leaders have stored. The next measurement drops any that are over.
func (h *History) Recall(stored record.Losses) {
	if h.durables == nil {
		h.durables = map[string]memory{}
	}
	for name, loss := range stored.ByDurable {
		m := h.durables[name]
		if !m.isOf(loss.Created) && m.created.Before(loss.Created) {
			m = memory{created: loss.Created}
		}
		if m.isOf(loss.Created) && loss.Latest.After(m.observedAt) {
			m.observed, m.observedAt = &loss.Loss, loss.Latest
		}
		h.durables[name] = m
	}
}

// Losses returns what is to be stored for other leaders, and whether that is worth replacing what is stored.
// Of many, it takes as many as are listed.
func (h *History) Losses(stored record.Losses) (losses record.Losses, differ bool) {
	losses.ByDurable = map[string]record.Loss{}
	for _, name := range slices.Sorted(maps.Keys(h.durables)) {
		if m := h.durables[name]; m.observed != nil && len(losses.ByDurable) < maxConsumers {
			losses.ByDurable[name] = record.Loss{Loss: *m.observed, Created: m.created, Latest: m.observedAt}
		}
	}
	isAlike := func(now, then record.Loss) bool {
		isSame := now.Found.Equal(then.Found) && now.Certain == then.Certain
		isRecent := now.Latest.Equal(then.Latest) || h.measuredAt.Sub(then.Latest) < growthStoredEvery
		return isSame && isRecent
	}
	return losses, !maps.EqualFunc(losses.ByDurable, stored.ByDurable, isAlike)
}
