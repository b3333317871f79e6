package observe

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/rate"
)

const (
	sampleEvery = time.Second
	// maxTables is how many of the busiest tables are shown.
	maxTables = 20
)

// meter turns this replica's counts into rates. It is safe for concurrent use.
type meter struct {
	mu     sync.Mutex
	window rate.Window[counts]
}

type tableName struct{ db, table string }

// counts is what this replica had published at one moment.
type counts struct {
	events, bytes uint64
	tables        map[tableName]uint64
}

// watch samples the counts until ctx ends.
func (m *meter) watch(ctx context.Context, p *progress.Tracker) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		m.add(time.Now(), p.Events(), p.Bytes.Load())
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (m *meter) add(at time.Time, events map[progress.Series]uint64, bytes uint64) {
	c := counts{bytes: bytes, tables: map[tableName]uint64{}}
	for series, n := range events {
		c.events += n
		c.tables[tableName{series.DB, series.Table}] += n
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.window.Add(at, c)
}

func (m *meter) traffic() *api.Traffic {
	m.mu.Lock()
	defer m.mu.Unlock()
	latest := m.window.Latest()
	t := &api.Traffic{
		Events:          latest.events,
		EventsPerSecond: m.window.PerSecond(func(c counts) uint64 { return c.events }),
		BytesPerSecond:  m.window.PerSecond(func(c counts) uint64 { return c.bytes }),
		Tables:          []api.TableTraffic{},
	}
	for name, n := range latest.tables {
		perSecond := m.window.PerSecond(func(c counts) uint64 { return c.tables[name] })
		t.Tables = append(t.Tables, api.TableTraffic{DB: name.db, Table: name.table, Events: n, EventsPerSecond: perSecond})
	}
	slices.SortFunc(t.Tables, func(a, b api.TableTraffic) int {
		return cmp.Or(
			cmp.Compare(b.EventsPerSecond, a.EventsPerSecond), cmp.Compare(b.Events, a.Events),
			cmp.Compare(a.DB, b.DB), cmp.Compare(a.Table, b.Table))
	})
	t.Tables = t.Tables[:min(len(t.Tables), maxTables)]
	return t
}
