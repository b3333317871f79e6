package pipeline

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// Reading is how far an environment had got at one moment.
type Reading struct {
	// Position is a summary, and must not be changed. It is nil before the first run.
	Position *position.Position `json:"position"`
	// AsOf is the time up to which the source's commits are published.
	AsOf time.Time `json:"as_of"`
	// Lag is how old the last published change was by then. It is zero if the source had nothing more.
	Lag time.Duration `json:"lag"`
	// IdleAt is when the source said that it had nothing more to send, unless it has sent more since.
	IdleAt time.Time `json:"-"`
	// Flowing is false unless a run is streaming.
	Flowing bool `json:"flowing"`
	// At is when the stream or an idle source last confirmed the position.
	At        time.Time        `json:"at"`
	Snapshots record.Snapshots `json:"snapshots,omitempty"`
}

// freshFor spans a few heartbeats. A reading older than this means that the pipeline is stuck.
const freshFor = 1500 * time.Millisecond

// LagAt returns the lag, which grows unless something has just shown that it is small.
func (r Reading) LagAt(now time.Time) time.Duration {
	if r.AsOf.IsZero() || r.Flowing && now.Sub(r.At) < freshFor {
		return r.Lag
	}
	return max(now.Sub(r.AsOf), r.Lag)
}

// Series labels a count of events.
type Series struct{ DB, Table, Op string }

// maxSeries caps the counts that are kept apart. The rest go under "_other".
const maxSeries = 1000

// noticeLife is how long an incident stays among the warnings.
const noticeLife = 24 * time.Hour

// Progress is what a replica's runs have achieved. The zero value is ready, and it is safe for concurrent use.
type Progress struct {
	Bytes atomic.Uint64
	// Resets counts the times that the stream was found damaged, and Repeats those that may have repeated events.
	Resets, Repeats atomic.Uint64
	// Orphans counts commits of XA transactions whose rows were never read.
	Orphans atomic.Uint64

	mu      sync.Mutex
	reading Reading
	// upstream is the time up to which the source has its primary's commits, and zero if it has all.
	upstream time.Time
	behind   string
	doubts   []string
	notices  []notice
	events   map[Series]*atomic.Uint64
}

type notice struct {
	at   time.Time
	text string
}

// Reading returns the latest reading.
func (p *Progress) Reading() Reading {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reading
}

// Set replaces the reading. AsOf never goes back.
func (p *Progress) Set(r Reading) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.AsOf.Before(p.reading.AsOf) && !r.Flowing {
		r.AsOf = p.reading.AsOf
	}
	p.reading = r
}

func (p *Progress) setSnapshots(list record.Snapshots) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reading.Snapshots = list
}

// Behind says why the source is behind its own primary, or nothing if it is not.
func (p *Progress) Behind() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.behind
}

func (p *Progress) upstreamAsOf() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.upstream
}

func (p *Progress) setUpstream(asOf time.Time, behind string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.upstream, p.behind = asOf, behind
}

// Warnings lists the doubts of the latest run, and recent incidents.
func (p *Progress) Warnings(now time.Time) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	warnings := append([]string{}, p.doubts...)
	for _, n := range p.notices {
		if now.Sub(n.at) < noticeLife {
			warnings = append(warnings, n.at.UTC().Format(time.RFC3339)+": "+n.text)
		}
	}
	return warnings
}

// setDoubts returns those that are new.
func (p *Progress) setDoubts(doubts []string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	fresh := slices.DeleteFunc(slices.Clone(doubts), func(d string) bool { return slices.Contains(p.doubts, d) })
	p.doubts = doubts
	return fresh
}

func (p *Progress) addNotice(text string) {
	const keep = 10
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notices = append(p.notices[max(len(p.notices)+1-keep, 0):], notice{time.Now(), text})
}

// Events returns how many events this replica has published.
func (p *Progress) Events() map[Series]uint64 {
	p.mu.Lock()
	counters := maps.Clone(p.events)
	p.mu.Unlock()
	counts := make(map[Series]uint64, len(counters))
	for series, n := range counters {
		counts[series] = n.Load()
	}
	return counts
}

func (p *Progress) counter(s Series) *atomic.Uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.events[s] == nil && len(p.events) >= maxSeries {
		s.DB, s.Table = "_other", "_other"
	}
	if p.events[s] == nil {
		if p.events == nil {
			p.events = map[Series]*atomic.Uint64{}
		}
		p.events[s] = new(atomic.Uint64)
	}
	return p.events[s]
}
