//go:build interop

package libraries

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/binlogd/binlogd/test/libraries/wire"
)

// store is the copy that the instances keep. Its tables have the key id.
type store struct {
	mu     sync.Mutex
	tables map[string]map[string]storedRow
	// counts holds how often each kind of call came for each table, as in "sweep t".
	counts map[string]int
	// ready holds the number of rows at the time when each instance called the copy ready.
	ready map[string]int
	marks []string
}

type storedRow struct {
	// columns is as a row of rig.MySQLServer.Rows.
	columns map[string]string
	mark    string
}

func newStore(tables ...string) *store {
	s := &store{tables: map[string]map[string]storedRow{}, counts: map[string]int{}, ready: map[string]int{}}
	for _, name := range tables {
		s.tables[name] = map[string]storedRow{}
	}
	return s
}

func asText(values map[string]any) map[string]string {
	texts := map[string]string{}
	for column, value := range values {
		if value != nil {
			texts[column] = fmt.Sprint(value)
		}
	}
	return texts
}

func (s *store) respond(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer c.succeed()
	s.counts[c.Kind+" "+c.Table]++
	table := s.tables[c.Table]
	switch c.Kind {
	case "upsert":
		s.marks = append(s.marks, c.Mark)
		for _, row := range c.Rows {
			table[fmt.Sprint(row["id"])] = storedRow{asText(row), c.Mark}
		}
	case "delete":
		for _, key := range c.Rows {
			delete(table, fmt.Sprint(key["id"]))
		}
	case "sweep":
		s.marks = append(s.marks, c.Mark)
		maps.DeleteFunc(table, func(_ string, row storedRow) bool { return row.mark < c.Mark })
	case "cascade":
		for id, row := range table {
			switch {
			case row.columns["up"] != fmt.Sprint(c.Where["up"]):
			case len(c.Set) == 0:
				delete(table, id)
			default:
				maps.Copy(row.columns, asText(c.Set))
			}
		}
	case "ready":
		rows := 0
		for _, table := range s.tables {
			rows += len(table)
		}
		s.ready[c.Instance] = rows
	}
}

// awaitReady returns how many rows the copy had when the instance called it ready.
func (f *fixture) awaitReady(t *testing.T, s *store, in *instance) (rows int) {
	t.Helper()
	f.eventually(t, in.Name+" to be ready", func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		var ready bool
		rows, ready = s.ready[in.Name]
		if !ready {
			return fmt.Errorf("the calls are %v", s.counts)
		}
		return nil
	})
	return rows
}

// awaitEqual waits until the copy has what SELECT gives, and has swept each table so often.
func (f *fixture) awaitEqual(t *testing.T, s *store, sweeps map[string]int) {
	t.Helper()
	for name, count := range sweeps {
		want := mysql.Rows(t, "SELECT * FROM "+f.Name+"."+name)
		f.eventually(t, "the copy of "+name, func() error {
			s.mu.Lock()
			defer s.mu.Unlock()
			if got := s.counts["sweep "+name]; got != count {
				return fmt.Errorf("it was swept %d times, want %d", got, count)
			}
			for _, row := range want {
				if got := s.tables[name][row["id"]].columns; !reflect.DeepEqual(got, row) {
					return fmt.Errorf("it has %v, want %v", got, row)
				}
			}
			if got := len(s.tables[name]); got != len(want) {
				return fmt.Errorf("it has %d rows, want %d", got, len(want))
			}
			return nil
		})
	}
	f.awaitDone(t)
}

// prepareCopy has ten rows in t, each with a child in u.
func prepareCopy(t *testing.T) (*fixture, *store) {
	t.Helper()
	if mysql.MySQLAtLeast(9, 6) {
		t.Skip("the server logs the rows of a cascade")
	}
	f := prepare(t)
	f.exec(t, "ALTER TABLE u ADD up BIGINT, ADD FOREIGN KEY (up) REFERENCES t (id) ON DELETE CASCADE ON UPDATE CASCADE",
		fill("t", 10), fill("u", 10), "UPDATE u SET up = id")
	f.publish(t)
	s := newStore("t", "u")
	f.respondWith(s.respond)
	return f, s
}

func TestACopyIsKeptByWhicheverInstanceRuns(t *testing.T) {
	eachPair(t, func(t *testing.T, first, second library) {
		f, s := prepareCopy(t)
		s.tables["t"]["-1"] = storedRow{columns: map[string]string{"id": "-1"}}
		copies := f.on(wire.CascadingCopy, "*")
		copies.MaxChanges = 4
		in := f.start(t, first, copies)
		if rows := f.awaitReady(t, s, in); rows != 20 {
			t.Errorf("the copy had %d rows when it was ready, want 20", rows)
		}
		f.exec(t, "INSERT t VALUES (11, 'x')", "UPDATE t SET note = 'y' WHERE id < 6", "DELETE FROM u WHERE id = 3",
			"UPDATE t SET id = 12 WHERE id = 1", "DELETE FROM t WHERE id = 2")
		f.awaitEqual(t, s, map[string]int{"t": 1, "u": 1})
		in.stop(t)

		// The next instance knows that t is whole, and reads only the stale table again.
		f.exec(t, "ALTER TABLE u ADD added INT DEFAULT 7")
		in = f.start(t, second, copies)
		f.awaitReady(t, s, in)
		f.awaitEqual(t, s, map[string]int{"u": 2})
		f.awaitEqual(t, s, map[string]int{"t": 1})
		in.stop(t)

		// After a gap, only a sweep removes the rows whose deletes are lost.
		f.exec(t, "DELETE FROM t WHERE id > 7")
		f.insert(t, "t", 20)
		check(t, f.stored(t).Purge(t.Context()))
		f.start(t, first, copies)
		f.awaitEqual(t, s, map[string]int{"t": 2, "u": 3})

		created := fmt.Sprintf("%016x", f.stored(t).CachedInfo().Created.UnixMicro())
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, mark := range s.marks {
			if len(mark) != 32 || !strings.HasPrefix(mark, created) {
				t.Fatalf("a mark is %q, want 32 characters that begin with %s", mark, created)
			}
		}
	})
}

func TestACopyReadsATableAgainForAChangeThatWasLoggedInPart(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := prepare(t)
		f.exec(t, "ALTER TABLE t ADD n INT NOT NULL DEFAULT 7", fill("t", 2))
		f.publish(t)
		s := newStore("t")
		f.respondWith(s.respond)
		f.awaitReady(t, s, f.start(t, l, f.on(wire.Copy, "t")))
		for i, c := range []struct{ image, statement string }{
			{"MINIMAL", "INSERT t (id, note) VALUES (3, 'x')"},
			{"MINIMAL", "UPDATE t SET id = 4 WHERE id = 1"},
			{"MINIMAL", "UPDATE t SET n = 8 WHERE id = 2"},
			{"NOBLOB", "UPDATE t SET n = 9 WHERE id = 2"},
		} {
			f.exec(t, "SET binlog_row_image = "+c.image, c.statement, "SET binlog_row_image = DEFAULT")
			f.awaitEqual(t, s, map[string]int{"t": 2 + i})
		}
	})
}

func TestACopyWithoutCascadesReadsTheChildAgain(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f, s := prepareCopy(t)
		f.awaitReady(t, s, f.start(t, l, f.on(wire.Copy, "*")))
		f.exec(t, "DELETE FROM t WHERE id = 1")
		f.awaitEqual(t, s, map[string]int{"t": 1, "u": 2})
		f.exec(t, "TRUNCATE u")
		f.awaitEqual(t, s, map[string]int{"t": 1, "u": 3})
	})
}
