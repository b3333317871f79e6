package test

import (
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

func TestASuccessorWithMoreTablesDoesNotGoBack(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "wider").steady()
	a, b := f.db+".a", f.db+".b"
	f.mysql.Exec(t, "CREATE TABLE "+a+" (id INT PRIMARY KEY)", "CREATE TABLE "+b+" LIKE "+a)
	narrow := f.Start(t, "narrow", rig.Settings{"tables.include": a})
	narrow.Await(t, api.Streaming)
	wide := f.Start(t, "wide")
	wide.Await(t, api.Standby)

	f.mysql.Exec(t, "INSERT "+b+" VALUES (1)", "BEGIN", "INSERT "+a+" VALUES (2)", "INSERT "+b+" VALUES (2)", "COMMIT")
	f.stream.AwaitCount(t, 1)
	f.killLeader(t, narrow)
	// Nor does the next one, if that dies before it has recorded any progress.
	wide.Await(t, api.Streaming)
	f.Start(t, "wider").Await(t, api.Standby)
	f.killLeader(t, wide)
	f.mysql.Exec(t, "INSERT "+b+" VALUES (3)")
	f.stream.AwaitLast(t, f.db, "b", "insert", func(e event.Event) bool { return string(e.Key) == `{"id":3}` })
	if n := f.stream.Count(t); n != 2 {
		t.Errorf("%d events, want row 2 of a and row 3 of b", n)
	}
}

func TestWhatTheSourceHidesIsWarnedOf(t *testing.T) {
	t.Parallel()
	primary := rig.MySQL(t, "--binlog-ignore-db=hidden")
	replica := rig.MySQL(t)
	replica.Follow(t, primary.Addr)
	f := shared.withMySQL(primary).newFixture(t, "hides")
	primary.Exec(t, "CREATE DATABASE other", "CREATE TABLE other.t (id INT PRIMARY KEY)")
	r := f.Start(t, "a", rig.Settings{"tables.include": f.db + ".*,hidden.*"})
	r.Await(t, api.Streaming)
	awaitWarning(t, r, "binlog_ignore_db keeps database hidden")

	primary.Exec(t, "SET SESSION binlog_format = STATEMENT", "INSERT other.t VALUES (1)", "SET SESSION binlog_format = ROW")
	awaitWarning(t, r, "changed other.t in statement format")

	replica.CatchUp(t, primary)
	second := f.sibling(t, "hides").Start(t, "a", rig.Settings{"source.url": replica.URL()})
	second.Await(t, api.Streaming)
	replica.StopReplication(t)
	awaitWarning(t, second, "replication is not running")
}

func TestAFirstRunCanSkipItsFirstTransaction(t *testing.T) {
	t.Parallel()
	f := shared.withMySQL(rig.MySQL(t)).newFixture(t, "first").steady()
	f.mysql.Exec(t, "CREATE TABLE "+f.db+".t (id INT PRIMARY KEY)")
	start := f.mysql.GTIDs(t)
	f.mysql.Exec(t, "SET SESSION binlog_format = STATEMENT", "INSERT "+f.db+".t VALUES (1)",
		"SET SESSION binlog_format = ROW", "INSERT "+f.db+".t VALUES (2)")
	r := f.Start(t, "a", rig.Settings{"source.start": start})
	_, rest, _ := strings.Cut(r.Await(t, api.Halted).Error, "position skip ")
	gtid, _, _ := strings.Cut(rest, "`")
	if code, body := r.Request(t, "PUT", "/v1/position", `{"skip":"`+gtid+`"}`); code != 200 {
		t.Fatalf("%d %s", code, body)
	}
	f.stream.AwaitLast(t, f.db, "t", "insert", func(e event.Event) bool { return string(e.Key) == `{"id":2}` })
}
