package test

import (
	"regexp"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// remedySQL finds the statements in a halt's message.
var remedySQL = regexp.MustCompile(`\b(?:SET (?:GLOBAL|PERSIST)|GRANT) [^;]+;`)

func TestUnfitSourceHaltsWithTheSQLThatMendsIt(t *testing.T) {
	t.Parallel()
	source := rig.AsInstalled.MySQL(t)
	faults := map[string][]string{
		"statement format":        {"SET GLOBAL binlog_format = STATEMENT"},
		"no replication grants":   {"REVOKE REPLICATION SLAVE, REPLICATION CLIENT ON *.* FROM " + rig.User},
		"no sight of definitions": {"REVOKE SELECT ON *.* FROM " + rig.User},
	}
	for name, fault := range faults {
		mended := t.Run(name, func(t *testing.T) {
			f := shared.withMySQL(source).newFixture(t, "halt").steady()
			source.Unlogged(t, fault...)
			r := f.Start(t, "a")
			status := r.Await(t, api.Halted)
			awaitReady(t, r)
			r.AwaitMetric(t, "binlogd_state", is(1), "state=halted")

			remedy := remedySQL.FindAllString(status.Error, -1)
			if len(remedy) == 0 {
				t.Fatalf("the halt offers no SQL: %s", status.Error)
			}
			source.Exec(t, remedy...)
			// These rows come before the replica tries again.
			source.DB.SetMaxIdleConns(0) // an old session keeps the old binlog_format
			f.ledger.Insert(t, 3)
			if name != "statement format" { // one wait for the replica's own retry is enough
				r.Post(t, "/v1/connect", "")
			}
			r.AwaitStatus(t, "stream without an error", func(s api.Status) bool {
				return s.State == api.Streaming && s.Error == ""
			})
			f.ledger.Audit(t, f.stream)
		})
		if !mended {
			return // the other cases need a sound server
		}
	}
}
