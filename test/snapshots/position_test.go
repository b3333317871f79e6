package snapshots

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func purge(t *testing.T, server *rig.MySQLServer) {
	t.Helper()
	// A file stays while a dump that has just been closed, or MariaDB's crash recovery, still needs it.
	file := server.Rotate(t).File
	rig.Eventually(t, "the binlog to be purged", func() error {
		server.Unlogged(t, "PURGE BINARY LOGS TO '"+file+"'")
		if files := server.Rows(t, "SHOW BINARY LOGS"); len(files) > 1 {
			return fmt.Errorf("%d files are left", len(files))
		}
		return nil
	})
}

func TestRunbook(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	t.Run("after binlogs were purged", func(t *testing.T) {
		server.SkipWithoutGTIDs(t) // test/filepos has the runbook for that
		f := newFixture(t, server).start(t)
		f.exec(t, filled("t", 100)...)
		f.drain(t)
		f.leader.Stop(t)
		f.exec(t, "UPDATE t SET v = 1", "DELETE FROM t WHERE id > 90", "INSERT INTO t VALUES (200, 2)")
		purge(t, server)
		f.leader.Start(t)
		mention(t, f.leader.Await(t, api.Halted).Error, "purged", "`binlogd position set earliest`", "`binlogd snapshot`")

		f.events = nil // the consumer empties its copy
		mention(t, f.command(t, 0, "y\n", "position", "set", "latest"), "skips    3 transaction")
		mention(t, f.command(t, 0, "", "snapshot", f.Name+".*"), "done: 91 rows")
		f.audit(t)
	})
	t.Run("restoring a test database from a dump", func(t *testing.T) {
		f := newFixture(t, server, filled("t", 10)...).start(t)
		f.command(t, 0, "", "disconnect", "--reason", "restore")
		f.exec(t, append([]string{"DROP TABLE t"}, filled("t", 1000)...)...)
		f.command(t, 0, "", "position", "set", "latest", "--yes")
		f.command(t, 0, "", "connect")
		f.exec(t, "DELETE FROM t WHERE id = 7")
		if got := f.drain(t); len(got) != 1 || string(got[0].Key) != `{"id":7}` {
			t.Errorf("the stream has %d events, want only the delete", len(got))
		}
	})
	t.Run("an idle source with a new binlog file", func(t *testing.T) {
		f := newFixture(t, server, filled("t", 200)...)
		g := newGate(t, f)
		server.Rotate(t)
		id := f.start(t).ask(t, "t")
		g.next(t)
		server.Rotate(t)
		g.open()
		f.awaitState(t, id, api.Done)
		f.audit(t)
	})
	t.Run("replaying since a time", func(t *testing.T) { testReplaySince(t, server) })
}

func testReplaySince(t *testing.T, server *rig.MySQLServer) {
	purge(t, server) // so that there is a time before the binlog
	f := newFixture(t, server, filled("t", 0)...).start(t)
	// MariaDB logs whole seconds.
	nextSecond := func() time.Time {
		next := time.Now().Truncate(time.Second).Add(time.Second)
		rig.Eventually(t, "the next second", func() error {
			if time.Until(next) > -10*time.Millisecond {
				return fmt.Errorf("it is before %v", next)
			}
			return nil
		})
		return next
	}
	var since time.Time
	for i := range 6 {
		if i == 3 {
			since = nextSecond()
		}
		if i%2 == 0 {
			server.Rotate(t)
		}
		f.exec(t, fmt.Sprintf("INSERT INTO t VALUES (%d, 0)", i))
	}
	first := f.drain(t)

	set := func(code int, input string, at time.Time) string {
		return f.command(t, code, input, "position", "set", at.In(time.FixedZone("", -7*3600)).Format("2006-01-02 15:04:05 -07:00"))
	}
	mention(t, set(1, "y\n", since), "binlogd disconnect")
	f.command(t, 0, "", "disconnect")
	mention(t, set(2, "y\n", since.Add(time.Hour)), "in the future")
	mention(t, set(2, "y\n", since.Add(-time.Hour)), "has no binlog from before")
	mention(t, f.command(t, 2, "y\n", "position", "set", "last night"), "or a time")
	replays := "replays  binlog."
	if server.HasGTIDs(t) {
		replays = "replays  4 transaction"
	}
	mention(t, set(1, "n\n", since), replays, "nothing was changed")
	mention(t, set(0, "y\n", since), "The position is changed")

	f.depose(t, f.leader.Kill)
	f.leader.Start(t)
	f.leader.Await(t, api.Disconnected)
	f.command(t, 0, "", "connect")
	sameData := func(a, b rig.Message) bool { return string(a.Data) == string(b.Data) }
	if again := f.drain(t); len(again) != 4 || !slices.EqualFunc(again[:3], first[3:], sameData) {
		t.Errorf("%d events came again, want the last three rows as they were and a database", len(again))
	}
	mention(t, f.leader.Log(t), "the position was changed by order")
}
