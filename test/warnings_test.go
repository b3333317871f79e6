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
	replica.StartReplication(t)
	awaitNoWarning(t, second, "replication is not running")

	// A disconnected leader has no run to look, and its successor never had one.
	r.Post(t, "/v1/disconnect", "")
	successor := f.Start(t, "b", rig.Settings{"tables.include": f.db + ".*,hidden.*"})
	awaitWarning(t, successor, "changed other.t in statement format")
	f.killLeader(t, r)
	warnings := strings.Join(successor.Await(t, api.Disconnected).Warnings, "\n")
	if !strings.Contains(warnings, "binlog_ignore_db") || !strings.Contains(warnings, "changed other.t") {
		t.Errorf("after a takeover the warnings are:\n%s", warnings)
	}
	primary.Exec(t, "SET GLOBAL binlog_row_image = MINIMAL")
	awaitWarning(t, successor, "binlog_row_image")
	primary.Exec(t, "SET GLOBAL binlog_row_image = FULL")
	awaitNoWarning(t, successor, "binlog_row_image")

	stopCleanly(t, successor)
	successor.Start(t)
	awaitWarning(t, successor, "changed other.t in statement format")
}

// awaitNoWarning is for a warning that has been seen.
func awaitNoWarning(t *testing.T, r *rig.Replica, phrase string) {
	t.Helper()
	r.AwaitStatus(t, "stop warning that "+phrase, func(s api.Status) bool { return !strings.Contains(strings.Join(s.Warnings, "\n"), phrase) })
}

func TestWarningsFollowTheStream(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "edited").steady()
	r := f.Start(t, "a")
	r.Await(t, api.Streaming)
	js := f.nats.JetStream(t)
	stream, err := js.Stream(t.Context(), event.StreamName(f.Name))
	must(t, err)
	usual := stream.CachedInfo().Config
	edited := usual
	edited.MaxBytes = 1 << 30
	must(t, errorOf(js.UpdateStream(t.Context(), edited)))
	awaitWarning(t, r, "has max_bytes")

	r.Post(t, "/v1/disconnect", "")
	must(t, errorOf(js.UpdateStream(t.Context(), usual)))
	awaitNoWarning(t, r, "has max_bytes")
}

func TestWarningsEndOnceNATSAllowsNotices(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "allowed").steady()
	f.mysql.SkipWithoutMetadata(t)
	if f.mysql.MySQLAtLeast(9, 6) {
		t.Skip("the server logs cascades, so their notices need no definitions")
	}
	notices, definitions := event.NoticeSubjects(f.Name), "binlogd."+f.Name+".definitions.>"
	broker := rig.NATS(t, strings.NewReplacer(notices, "no.notices", definitions, "no.definitions").Replace(rig.NATSUsers(t, f.Name, "")))
	r := f.Start(t, "a", rig.Settings{"nats.url": "nats://binlogd:x@" + broker.Nodes[0].Addr})
	awaitWarning(t, r, "there are no notices")
	broker.Reconfigure(t, "no.notices", notices)
	awaitWarning(t, r, "definitions are not followed")
	awaitNoWarning(t, r, "there are no notices")
	broker.Reconfigure(t, "no.definitions", definitions)
	awaitNoWarning(t, r, "definitions are not followed")
	r.Await(t, api.Streaming)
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
