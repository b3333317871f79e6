package copies

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/pkg/handler"
)

func TestANarrowerSelectionMakesTablesStale(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, parent("a"), parent("b"), parent("c"), parent("d")).start(t)
	f.Settings["tables.include"] = fmt.Sprintf("%[1]s.marks,%[1]s.b,%[1]s.c,%[1]s.d", f.Name)
	f.Settings["tables.exclude"] = f.Name + ".b"
	f.Settings["shape.omit_ops"] = f.Name + ".c.delete"
	f.crash(t).start(t).expect(t, "a narrower selection", "a stale unselected", "b stale unselected", "c stale shape")
	f.crash(t).start(t).expect(t, "a takeover")
	f.Settings["tables.include"] = f.Name + ".*"
	f.crash(t).start(t).expect(t, "a wider selection", "a stale selected")
}

func TestASeriesOfNoticesIsCutShort(t *testing.T) {
	t.Parallel()
	const tables = 150
	var statements, all []string
	for i := range tables {
		name := fmt.Sprintf("t%03d", i)
		statements, all = append(statements, parent(name)+" ENGINE = MEMORY"), append(all, name+" stale unselected")
	}
	f := newFixture(t, mysql, statements...).start(t)
	f.news(t)
	// interrupt narrows the selection, and kills the leader once a part of its notices is stored.
	interrupt := func() {
		relay := rig.NewProxy(t, nats.Nodes[0].Addr)
		relay.Throttle(15 << 10)
		f.Settings["tables.exclude"], f.Settings["nats.url"] = f.Name+".t*", "nats://"+relay.Addr
		f.crash(t).replica = f.Start(t, fmt.Sprint("node", nameCount.Add(1)))
		stored := func() uint64 { return f.stream(t).CachedInfo().State.LastSeq - f.read }
		rig.Eventually(t, "a part of the series", func() error {
			if stored() < 10 {
				return errors.New("there is none")
			}
			return nil
		})
		relay.Refuse()
		f.crash(t).Settings["nats.url"] = nats.URL()
		if stored() >= tables {
			t.Fatal("the series was not cut short")
		}
	}

	interrupt()
	delete(f.Settings, "tables.exclude")
	got := f.start(t).notices(t)
	want := slices.Clone(all[:len(got)/2])
	for _, line := range all[:len(got)/2] {
		want = append(want, strings.Replace(line, "unselected", "selected", 1))
	}
	if len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("after a rollback, the notices are %q, want each unselected table to be selected again", got)
	}

	interrupt()
	f.start(t).expect(t, "a successor with the same settings", all...)
}

// unselections counts the calls of an application's OnUnselected.
type unselections struct{ atomic.Int64 }

func (u *unselections) answer(forget bool) func(*handler.Copy[handler.Columns]) {
	return func(c *handler.Copy[handler.Columns]) {
		c.OnUnselected = func(_ context.Context, table event.Table) bool {
			if table.Table == "a" {
				u.Add(1)
			}
			return forget
		}
	}
}

func (u *unselections) await(t *testing.T, want int64) {
	t.Helper()
	rig.Eventually(t, "the copy to report its table", func() error {
		if got := u.Load(); got != want {
			return fmt.Errorf("it has done so %d times, want %d", got, want)
		}
		return nil
	})
}

func TestACopyOfAnUnselectedTableWaitsAndMends(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, parent("a"), parent("b"), "INSERT a VALUES (1, 1), (2, 2)").start(t)
	s := newStore()
	var reports unselections
	app := f.keepWith(t, s, reports.answer(false))
	app.awaitReady(t)
	frozen := f.selected(t)["a"]
	othersGoOn := func(sql ...string) {
		f.exec(t, sql...)
		want := f.selected(t)
		want["a"] = frozen
		rig.Eventually(t, "the other tables to go on", func() error { return s.differs(want) })
	}

	f.Settings["tables.exclude"] = f.Name + ".a"
	f.crash(t).start(t)
	reports.await(t, 1)
	app.kill()
	app = f.keepWith(t, s, reports.answer(false))
	reports.await(t, 2)
	othersGoOn("DELETE FROM a WHERE id = 1", "INSERT b VALUES (1, 1)", "ALTER TABLE b ADD m INT DEFAULT 1")
	select {
	case <-app.ready:
		t.Error("the copy says that it is ready")
	default:
	}

	delete(f.Settings, "tables.exclude")
	f.crash(t).start(t)
	app.awaitReady(t)
	check(t, s.differs(f.selected(t)))
}

func TestACopyThatMissedTheNoticeKeepsItsRowsAndMayForgetTheTable(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, parent("a"), "INSERT a VALUES (1, 1)").start(t)
	s := newStore()
	first := f.keep(t, s)
	first.awaitReady(t)
	first.kill()
	f.Settings["tables.exclude"] = f.Name + ".a"
	f.crash(t).start(t).news(t)
	check(t, f.stream(t).Purge(t.Context(), jetstream.WithPurgeSequence(f.read)))

	var reports unselections
	second := f.keepWith(t, s, reports.answer(true))
	reports.await(t, 1)
	second.kill()
	f.keepWith(t, s, reports.answer(true)).awaitReady(t)
	f.agree(t, s)
}
