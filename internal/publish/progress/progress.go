// Package progress holds what a replica's runs have achieved, for status and metrics to read.
//
// A run writes to it, and never resumes from it. Its memory is bounded, however many tables or incidents there are.
package progress

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/internal/publish/record"
)

// Series labels a count of events.
type Series struct{ DB, Table, Op string }

// maxSeries caps the counts that are kept apart. The rest go under "_other".
const maxSeries = 1000

// Tracker is one replica's progress. The zero value is ready, and it is safe for concurrent use.
type Tracker struct {
	Bytes atomic.Uint64
	// Resets counts the times that the stream was found damaged. Repeats counts those that may have repeated events.
	Resets, Repeats atomic.Uint64
	// Orphans counts the commits of XA transactions whose rows were never read.
	Orphans atomic.Uint64
	// Notices and Backfills count the messages of those kinds.
	Notices, Backfills atomic.Uint64

	mu        sync.Mutex
	reading   Reading
	upstream  Upstream
	lastReset reset
	events    map[Series]*atomic.Uint64
	// standing has the warnings that this replica has found, and inherited those of the last leader that it heard.
	standing, inherited map[Topic][]string
	incidents           []record.Incident
}

// Upstream is how far a source that is a replica is behind its own primary.
type Upstream struct {
	// AsOf is the time up to which the source has its primary's commits. It is zero if it has them all.
	AsOf time.Time
	// Problem says why the source is behind. It is empty for an ordinary delay.
	Problem string
}

// reset identifies damage by the stream, and by where that ended when the damage was found.
type reset struct {
	created   time.Time
	last      uint64
	mayRepeat bool
}

// Reading returns the latest reading.
func (t *Tracker) Reading() Reading {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reading
}

// SetReading replaces the reading. Only a run that is streaming can move AsOf back.
func (t *Tracker) SetReading(r Reading) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if r.AsOf.Before(t.reading.AsOf) && !r.Flowing {
		r.AsOf = t.reading.AsOf
	}
	t.reading = r
}

// SetSnapshots replaces the reading's snapshots.
func (t *Tracker) SetSnapshots(list record.Snapshots) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reading.Snapshots = list
}

// Upstream returns what was last found of the source's own lag.
func (t *Tracker) Upstream() Upstream {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.upstream
}

// SetUpstream notes the source's own lag.
func (t *Tracker) SetUpstream(u Upstream) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.upstream = u
}

// CountReset counts damage to a stream. It reports false if an earlier run found the same damage, and then could not
// write to the stream.
func (t *Tracker) CountReset(created time.Time, last uint64, mayRepeat bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lastReset.created.Equal(created) && t.lastReset.last == last && t.lastReset.mayRepeat == mayRepeat {
		return false
	}
	t.lastReset = reset{created, last, mayRepeat}
	t.Resets.Add(1)
	if mayRepeat {
		t.Repeats.Add(1)
	}
	return true
}

// Events returns how many events this replica has published.
func (t *Tracker) Events() map[Series]uint64 {
	t.mu.Lock()
	counters := maps.Clone(t.events)
	t.mu.Unlock()
	counts := make(map[Series]uint64, len(counters))
	for series, n := range counters {
		counts[series] = n.Load()
	}
	return counts
}

// Counter returns the count to which events of a series are added.
func (t *Tracker) Counter(s Series) *atomic.Uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.events[s] == nil && len(t.events) >= maxSeries {
		s.DB, s.Table = "_other", "_other"
	}
	if t.events[s] == nil {
		if t.events == nil {
			t.events = map[Series]*atomic.Uint64{}
		}
		t.events[s] = new(atomic.Uint64)
	}
	return t.events[s]
}
