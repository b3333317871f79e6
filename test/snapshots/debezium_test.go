package snapshots

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/testbed/rig/sqlgen"
	"github.com/binlogd/binlogd/pkg/event"
)

// requireSameEnvelopes runs statements in a new database, and compares its inserts with a snapshot of it.
func (f *fixture) requireSameEnvelopes(t rig.T, statements ...string) {
	t.Helper()
	db := uniqueName(f.Name)
	f.mysql.Exec(t, append([]string{sqlgen.Session, "CREATE DATABASE " + db, "USE " + db}, statements...)...)
	f.awaitState(t, f.askFor(t, db+".*"), api.Done)
	// This format has no DDL, by which drain finds the end.
	f.mysql.Exec(t, "CREATE TABLE "+db+".last (id INT)", "TRUNCATE "+db+".last")
	messages := f.cursor.Until(t, func(m rig.Message) bool { return m.Subject == event.Subject(f.Name, db, "last", event.Truncate) })
	for i := range messages {
		var e struct{ Source event.Table }
		m := &messages[i]
		check(t, json.Unmarshal(m.Data, &e))
		m.DB, m.Table, m.Op = e.Source.DB, e.Source.Table, m.Subject[strings.LastIndex(m.Subject, ".")+1:]
	}
	requireSame(t, slices.DeleteFunc(messages, func(m rig.Message) bool { return m.DB != db }))
}

func TestRowsReadAsTheyWereLoggedInDebeziumsFormat(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql)
	f.Settings["nats.format"] = "debezium"
	f.start(t)
	// These depend on more of a column's definition than they do in binlogd's own format.
	f.requireSameEnvelopes(t, "CREATE TABLE t (a DATE PRIMARY KEY, b DATE, c DATETIME(3), d DATETIME(4) NOT NULL, e TIMESTAMP NULL, "+
		"f TIMESTAMP(2) NOT NULL, g GEOMETRY, h POINT, i BIT(1), j BIT(9), k YEAR, l DATE AS (a), m DATETIME(4) AS (d) STORED)",
		"INSERT INTO t (a, b, c, d, e, f, g, h, i, j, k) VALUES (0, 0, 0, 0, 0, 0, POINT(1, 2), POINT(1, 2), 0, 0, 0), "+
			"('2026-02-31', '2026-00-01', NOW(3), NOW(4), NOW(), NOW(2), NULL, NULL, 1, 256, 2026)")
	dialect := sqlgen.For(t, f.mysql)
	rapid.Check(t, func(t *rapid.T) {
		table := dialect.WideTable(t, sqlgen.Name(t, 0))
		statements := []string{table.Create(t)}
		if !table.Keyed() {
			statements = append(statements, "ALTER TABLE "+sqlgen.Quote(table.Name)+" ADD serial_key SERIAL")
		}
		f.requireSameEnvelopes(t, append(statements, table.Insert(t, 6))...)
	})
}
