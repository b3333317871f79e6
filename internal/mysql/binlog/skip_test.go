package binlog

import (
	"fmt"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/statement"
)

func TestATransactionWithACauseCanBeFoundAndSkipped(t *testing.T) {
	for _, c := range []struct {
		cause   fault.Cause
		events  [][]byte
		changed statement.Table
	}{
		{fault.Statement, transactionOf(1, write("a"), sql("DELETE FROM d.u"), write("b"), commit()), statement.Table{DB: "d", Name: "u"}},
		{fault.Statement, [][]byte{begin(1), sql("SELECT d.f()")}, statement.Table{}},
		{fault.Incident, [][]byte{begin(1), raw(incidentEvent)}, statement.Table{}},
		{fault.Savepoint, transactionOf(1, write("a"), sql("SAVEPOINT `ß`"), sql("ROLLBACK TO `s`"), write("b"), commit()),
			statement.Table{DB: "d", Name: "t"}},
	} {
		t.Run(string(c.cause), func(t *testing.T) {
			events := slices.Concat(c.events, transactionOf(2, write("c"), commit()))
			if _, err := steps(t, Config{}, events); fault.Of(err).Cause != c.cause {
				t.Errorf("the halt has the cause %q: %v", fault.Of(err).Cause, err)
			}
			expect := func(cfg Config, first string) {
				var got []string
				err := read(t, cfg, events, func(s *Step) {
					got = append(got, fmt.Sprintf("%s, skipped %t, %s", describe(t, s), s.Skipped, fault.Of(s.Fault).Cause))
					if s.GTID.Seq == 1 && !s.Changed[c.changed] {
						t.Errorf("the step has changed %v, want %v among them", s.Changed, c.changed)
					}
				})
				if want := []string{first, "finished 2 t:c, skipped false, "}; err != nil || !slices.Equal(got, want) {
					t.Errorf("got %q and %v, want %q", got, err, want)
				}
			}
			expect(Config{Tolerant: true}, "finished 1, skipped false, "+string(c.cause))
			expect(Config{Skips: func(g gtid.GTID) bool { return g.Seq == 1 }}, "finished 1, skipped true, ")
		})
	}
}
