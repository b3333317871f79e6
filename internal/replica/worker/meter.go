package worker

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/progress"
)

const (
	sampleEvery = time.Second
	// rateSamples is how many intervals a rate spans.
	rateSamples = 5
	maxTables   = 20
)

// meter turns this replica's counts into rates.
type meter struct {
	mu      sync.Mutex
	samples []sample // oldest first
}

type sample struct {
	at     time.Time
	events map[progress.Series]uint64
	bytes  uint64
}

func (m *meter) watch(ctx context.Context, p *progress.Tracker) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		m.add(sample{time.Now(), p.Events(), p.Bytes.Load()})
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (m *meter) add(s sample) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.samples = append(m.samples[max(len(m.samples)-rateSamples, 0):], s)
}

func (m *meter) span() (first, last sample) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.samples) == 0 {
		return first, last
	}
	return m.samples[0], m.samples[len(m.samples)-1]
}

func (m *meter) traffic() *api.Traffic {
	first, last := m.span()
	seconds := max(last.at.Sub(first.at), sampleEvery).Seconds()
	t := &api.Traffic{BytesPerSecond: float64(last.bytes-first.bytes) / seconds, Tables: []api.TableTraffic{}}

	// Counts are summed before they are divided, so that equal rates compare equal.
	type count struct{ all, recent uint64 }
	tables := map[progress.Series]count{}
	for series, n := range last.events {
		table := progress.Series{DB: series.DB, Table: series.Table}
		tables[table] = count{tables[table].all + n, tables[table].recent + n - first.events[series]}
	}
	var recent uint64
	for table, n := range tables {
		t.Events, recent = t.Events+n.all, recent+n.recent
		t.Tables = append(t.Tables, api.TableTraffic{DB: table.DB, Table: table.Table, Events: n.all, EventsPerSecond: float64(n.recent) / seconds})
	}
	t.EventsPerSecond = float64(recent) / seconds
	slices.SortFunc(t.Tables, func(a, b api.TableTraffic) int {
		return cmp.Or(cmp.Compare(b.EventsPerSecond, a.EventsPerSecond), cmp.Compare(b.Events, a.Events), cmp.Compare(a.DB, b.DB), cmp.Compare(a.Table, b.Table))
	})
	t.Tables = t.Tables[:min(len(t.Tables), maxTables)]
	return t
}
