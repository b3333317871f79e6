package copies

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/pkg/handler"
)

// store is an application's copy of tables whose key is id. It outlives the application's instances.
type store struct {
	mu     sync.Mutex
	tables map[string]map[string]storedRow
	sweeps map[string]int
}

type storedRow struct {
	columns handler.Columns
	mark    string
}

func newStore() *store {
	return &store{tables: map[string]map[string]storedRow{}, sweeps: map[string]int{}}
}

// application is an instance that keeps a store.
type application struct {
	store *store
	ready chan struct{}
	// dead is guarded by the store's mutex. A dead instance writes nothing more.
	dead bool
	// kill ends it as a crash would: NATS hears no more of it.
	kill func()
}

func (a *application) write(table event.Table, f func(rows map[string]storedRow)) error {
	s := a.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.dead {
		return errors.New("killed")
	}
	if s.tables[table.Table] == nil {
		s.tables[table.Table] = map[string]storedRow{}
	}
	f(s.tables[table.Table])
	return nil
}

func (a *application) copy(pattern string) handler.Copy[handler.Columns] {
	return handler.Copy[handler.Columns]{
		Pattern: pattern, MaxChanges: 50,
		Upsert: func(_ context.Context, table event.Table, rows []handler.Columns, mark string) error {
			return a.write(table, func(stored map[string]storedRow) {
				for _, row := range rows {
					stored[fmt.Sprint(row["id"])] = storedRow{row, mark}
				}
			})
		},
		Delete: func(_ context.Context, table event.Table, keys []handler.Columns) error {
			return a.write(table, func(stored map[string]storedRow) {
				for _, key := range keys {
					delete(stored, fmt.Sprint(key["id"]))
				}
			})
		},
		Sweep: func(_ context.Context, table event.Table, mark string) error {
			return a.write(table, func(stored map[string]storedRow) {
				a.store.sweeps[table.Table]++
				maps.DeleteFunc(stored, func(_ string, r storedRow) bool { return r.mark < mark })
			})
		},
		Cascade: func(_ context.Context, table event.Table, where, set handler.Columns) error {
			return a.write(table, func(stored map[string]storedRow) {
				maps.DeleteFunc(stored, func(_ string, r storedRow) bool {
					matches := r.columns["up"] == where["up"]
					if matches {
						maps.Copy(r.columns, set)
					}
					return matches && set == nil
				})
			})
		},
		OnReady: func() { close(a.ready) },
	}
}

// keep starts an instance that copies all of the fixture's tables.
func (f *fixture) keep(t *testing.T, s *store) *application {
	t.Helper()
	return f.keepWith(t, s, func(*handler.Copy[handler.Columns]) {})
}

// keepWith starts one whose Copy is edited first.
func (f *fixture) keepWith(t *testing.T, s *store, edit func(*handler.Copy[handler.Columns])) *application {
	t.Helper()
	nc := nats.Conn(t)
	js, err := jetstream.New(nc)
	check(t, err)
	a := &application{store: s, ready: make(chan struct{})}
	cfg := handler.Config{Env: f.Name, Name: "copy", AckWait: time.Second, Concurrency: 3}
	cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	c := a.copy(f.Name + ".*")
	edit(&c)
	go func() { done <- handler.Run(ctx, js, cfg, c) }()
	a.kill = sync.OnceFunc(func() {
		s.mu.Lock()
		a.dead = true
		nc.Close()
		s.mu.Unlock()
		cancel()
		if err := <-done; err != nil && !errors.Is(err, natsgo.ErrConnectionClosed) {
			t.Errorf("Run has failed: %v", err)
		}
	})
	t.Cleanup(a.kill)
	return a
}

func (a *application) awaitReady(t *testing.T) {
	t.Helper()
	rig.Eventually(t, "the copy to be ready", func() error {
		select {
		case <-a.ready:
			return nil
		default:
			return errors.New("it is not")
		}
	})
}

// selected returns what SELECT shows of each table that has rows, as one line for each row. It leaves out NULLs.
func (f *fixture) selected(t *testing.T) map[string][]string {
	t.Helper()
	tables := map[string][]string{}
	for _, name := range f.server.Rows(t, "SELECT table_name t FROM information_schema.tables WHERE table_schema = '"+f.Name+"'") {
		for _, row := range f.server.Rows(t, "SELECT * FROM "+f.Name+"."+name["t"]) {
			tables[name["t"]] = append(tables[name["t"]], fmt.Sprint(row))
		}
		slices.Sort(tables[name["t"]])
	}
	return tables
}

// differs compares the store with what selected has returned.
func (s *store) differs(want map[string][]string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, table := range slices.Concat(slices.Collect(maps.Keys(s.tables)), slices.Collect(maps.Keys(want))) {
		var got []string
		for _, r := range s.tables[table] {
			row := maps.Clone(r.columns)
			maps.DeleteFunc(row, func(_ string, value any) bool { return value == nil })
			got = append(got, fmt.Sprint(row))
		}
		slices.Sort(got)
		if !slices.Equal(got, want[table]) {
			return fmt.Errorf("%s has the wrong rows %.200q, and lacks %.200q", table, without(got, want[table]), without(want[table], got))
		}
	}
	return nil
}

// without returns the first few of a that b lacks.
func without(a, b []string) []string {
	rest := slices.DeleteFunc(slices.Clone(a), func(row string) bool { return slices.Contains(b, row) })
	return rest[:min(len(rest), 5)]
}

func (f *fixture) agree(t *testing.T, s *store) {
	t.Helper()
	f.exec(t, "INSERT marks VALUES ()")
	want := f.selected(t)
	rig.Eventually(t, "the copy to equal SELECT", func() error { return s.differs(want) })
}
