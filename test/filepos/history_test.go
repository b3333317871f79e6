package filepos

import (
	"fmt"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func (f *fixture) purgeAllButLast(t *testing.T) {
	t.Helper()
	rig.Eventually(t, "the files to be purged", func() error {
		f.exec(t, fmt.Sprintf("PURGE BINARY LOGS TO '%s'", f.mysql.End(t).File))
		if n := len(f.mysql.Rows(t, "SHOW BINARY LOGS")); n > 1 {
			return fmt.Errorf("%d are left", n)
		}
		return nil
	})
}

func TestTheServersOwnUpkeepIsNoHalt(t *testing.T) {
	needsMySQL(t)
	f := newFixture(t, newServer(t))
	f.start(t, api.Streaming)
	writer := f.ledger.StartWriter(t, time.Millisecond)
	writer.Advance(t, 10)
	f.mysql.Kill(t)
	f.mysql.Start(t)
	writer.Advance(t, 10)
	writer.Stop()
	f.mysql.Rotate(t)
	f.awaitEnd(t)
	f.crash(t)
	f.purgeAllButLast(t)
	f.mysql.Stop(t)
	f.mysql.Start(t)
	f.start(t, api.Streaming)
	f.ledger.Audit(t, f.stream)
	for _, r := range f.Replicas {
		refuseText(t, r.Log(t), "state=halted")
	}

	// A file that goes before its end was read may have held anything.
	f.crash(t)
	f.exec(t, "INSERT t (id) VALUES (1)")
	f.mysql.Rotate(t)
	f.exec(t, "INSERT t (id) VALUES (2)")
	f.purgeAllButLast(t)
	f.start(t, api.Halted)
	f.leader.AwaitMetric(t, "binlogd_binlog_unread_purged", func(v float64) bool { return v == 1 })
	f.follow(t, f.awaitHalt(t, "has purged binlog."), "set")
	f.expect(t, "2")
}

// TestOnAServerOfTheirOwn has the cases that can share one, if they take turns.
func TestOnAServerOfTheirOwn(t *testing.T) {
	needsMySQL(t)
	server := newServer(t)
	t.Run("a reset halts and gives new ids", func(t *testing.T) { reset(t, newFixture(t, server)) })
	t.Run("a restore halts", func(t *testing.T) { restore(t, newFixture(t, server)) })
	t.Run("a snapshot waits for what is published", func(t *testing.T) { snapshotDuringCommits(t, newFixture(t, server)) })
}

func reset(t *testing.T, f *fixture) {
	statement := "RESET MASTER"
	if f.mysql.MySQLAtLeast(8, 2) {
		statement = "RESET BINARY LOGS AND GTIDS"
	}
	f.exec(t, statement)
	f.start(t, api.Streaming)
	f.exec(t, "INSERT t (id) VALUES (1)")
	f.expect(t, "1")
	f.crash(t)
	// The same offset gets another row, and the file grows past the position.
	f.exec(t, "DO SLEEP(1)", statement, "INSERT t (id) VALUES (2)")
	f.ledger.Insert(t, 100)
	published := f.stream.Count(t)
	f.start(t, api.Halted)
	halt := f.awaitHalt(t, "no longer has the binlog", "reset or restored", "publishes again")
	if n := f.stream.Count(t); n != published {
		t.Fatalf("%d events were published from another binlog", n-published)
	}
	requireText(t, f.follow(t, halt, "set"), "replays  unknown")
	requireGrowingMarks(t, f.expect(t, "1 2"))
	f.ledger.Audit(t, f.stream)
}

func restore(t *testing.T, f *fixture) {
	f.start(t, api.Streaming)
	backup := f.mysql.Backup(t)
	f.exec(t, "INSERT t (id) VALUES (1)")
	f.expect(t, "1")
	f.mysql.Restore(t, backup)
	f.ledger.Insert(t, 100)
	f.awaitHalt(t, "no longer has the binlog", "does not reach that far")
}

func TestAFailoverHaltsAndGoesOnByTime(t *testing.T) {
	needsMySQL(t)
	primary, replica := newServer(t), newServer(t)
	replica.Follow(t, primary.Addr)
	f := newFixture(t, primary)
	f.Settings["source.url"] = rig.SourceURL(replica.Addr, primary.Addr)
	replica.CatchUp(t, primary)
	f.start(t, api.Streaming)
	f.exec(t, "INSERT t (id) VALUES (1)")
	f.expect(t, "1")
	f.command(t, "disconnect")
	_, refusal := f.plan(t, api.Move{To: primary.Position(t)})
	requireText(t, refusal, "one server only", "--server")
	if moved, refusal := f.plan(t, api.Move{To: primary.Position(t), Server: primary.Addr}); moved.Server != primary.Addr || moved.Unknown {
		t.Fatalf("the plan is %+v %s", moved, refusal)
	}
	f.command(t, "connect")
	f.awaitEnd(t)

	// The old primary stays up, and would be silent for ever.
	replica.CatchUp(t, primary)
	primary.Exec(t, "SET GLOBAL read_only = ON")
	replica.Promote(t)
	f.mysql = replica
	f.ledger.MoveTo(replica)
	f.exec(t, "INSERT t (id) VALUES (2)")
	halt := f.awaitHalt(t, "is another server than the one that was read", "publishes again")
	requireText(t, f.follow(t, halt, "set"), "on "+replica.Addr)
	rows := f.rows(t)
	if last := rows[len(rows)-1]; string(last.Key) != `{"id":2}` || len(rows) > 3 {
		t.Fatalf("the stream has %d rows, and ends with %s", len(rows), last.Data)
	}
	requireGrowingMarks(t, rows)
	check(t, rig.CheckFraming(f.stream.Read(t, 1)))
}

// The replica's own statement is later than a change that it never got.
func TestGoingFromAStoppedReplicaToItsPrimaryLosesNothing(t *testing.T) {
	needsMySQL(t)
	primary, replica := newServer(t), newServer(t)
	replica.Follow(t, primary.Addr)
	f := newFixture(t, primary)
	f.Settings["source.url"] = rig.SourceURL(replica.Addr)
	replica.CatchUp(t, primary)
	f.start(t, api.Streaming)
	f.exec(t, "INSERT t (id) VALUES (1)")
	f.expect(t, "1")

	replica.StopReplication(t)
	f.exec(t, "INSERT t (id) VALUES (2)")
	replica.Exec(t, "DO SLEEP(1)", "CREATE USER monitor") // the remedy goes by whole seconds
	f.leader.AwaitStatus(t, "read the replica's own statement", func(s api.Status) bool { return s.Position == replica.Position(t) })
	f.command(t, "disconnect") // so that the stream has that position
	f.crash(t)

	f.Settings["source.url"] = rig.SourceURL(primary.Addr)
	f.start(t, api.Disconnected)
	f.command(t, "connect")
	f.follow(t, f.awaitHalt(t, "is another server than the one that was read"), "set")
	rows := f.rows(t)
	if last := rows[len(rows)-1]; string(last.Key) != `{"id":2}` {
		t.Fatalf("the stream ends with %s", last.Data)
	}
}
