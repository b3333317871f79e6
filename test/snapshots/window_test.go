package snapshots

import (
	"fmt"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// wide is a table whose first chunk is the keys 1 to 64, and whose last column no test changes.
var wide = []string{"CREATE TABLE t (id INT PRIMARY KEY, v INT, constant INT)", "INSERT INTO t SELECT n, 0, n FROM " + rig.Numbers(200)}

const minimal = "SET binlog_row_image = MINIMAL"

// TestChangesThatAChunkHasMissed commits each group of statements between a SELECT and the publishing of its rows.
func TestChangesThatAChunkHasMissed(t *testing.T) {
	t.Parallel()
	var (
		inChunk = []string{"UPDATE t SET v = 1 WHERE id IN (1, 64)", "UPDATE t SET v = 2 WHERE id = 1", "DELETE FROM t WHERE id = 2"}
		// Rows go behind the cursor, past the table's end, out of the chunk and in place of one of its rows.
		moves = []string{
			"UPDATE t SET id = -1 WHERE id = 100", "UPDATE t SET id = 900 WHERE id = 101", "UPDATE t SET id = 800 WHERE id = 3",
			"DELETE FROM t WHERE id = 4", "UPDATE t SET id = 4 WHERE id = 102",
		}
		later = []string{"UPDATE t SET v = 3 WHERE id IN (-1, 70)",
			"UPDATE t SET id = 1000 WHERE id = 199", "UPDATE t SET id = 0 WHERE id = 198"}
		away      = []string{"UPDATE t SET id = -1 WHERE id = 100", "UPDATE t SET id = -2 WHERE id = -1"}
		back      = []string{"UPDATE t SET id = -1 WHERE id = -2", "UPDATE t SET v = 1 WHERE id = -1"}
		scenarios = map[string][][]string{"updates": {inChunk}, "keys": {moves, later}, "a key that comes back": {away, back}}
	)
	for _, omit := range []string{"", "*.*.update"} {
		f := newFixture(t, shared.mysql)
		g := newGate(t, f)
		f.Settings["shape.omit_ops"] = omit
		f.start(t)
		for _, image := range []string{"FULL", "MINIMAL"} {
			for name, groups := range scenarios {
				t.Logf("%s, with %s images and omit_ops %q", name, image, omit)
				f.events = nil
				f.unlogged(t, append([]string{"DROP TABLE IF EXISTS t"}, wide...)...)
				id := f.ask(t, "t")
				for _, statements := range groups {
					g.next(t)
					f.exec(t, append([]string{"SET binlog_row_image = " + image}, statements...)...)
					f.drain(t)
				}
				g.passUntil(t, f, id, api.Done, func() {})
				f.audit(t)
				requireReadOnce(t, f.events)
			}
		}
		f.leader.Stop(t)
	}
}

func TestKeysToReadAgainOutliveTheLeader(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, wide...)
	g := newGate(t, f)
	id := f.start(t).ask(t, "t")
	successor := f.Start(t, "b")
	successor.Await(t, api.Standby)
	g.next(t)
	g.next(t)
	f.exec(t, minimal, "UPDATE t SET id = -id WHERE id IN (100, 101)", "UPDATE t SET id = 900 WHERE id = 102")
	f.drain(t)
	f.depose(t, f.leader.Kill)
	g.open()
	f.leader = successor
	f.awaitState(t, id, api.Done)
	f.audit(t)
	requireReadOnce(t, f.events)
}

func TestTooManyKeysToReadAgainFailOnlyTheirTable(t *testing.T) {
	t.Parallel()
	// A dozen keys of this length take the room of thousands of integers.
	f := newFixture(t, shared.mysql, append(filled("z", 1),
		"CREATE TABLE t (id VARCHAR(3000) CHARSET ascii PRIMARY KEY, v INT)", "INSERT t SELECT LPAD(n, 2999, '0'), 0 FROM "+rig.Numbers(12))...)
	g := newGate(t, f)
	id := f.start(t).ask(t, "*")
	g.next(t)
	f.exec(t, minimal, "UPDATE t SET id = CONCAT('-', id)")
	g.open()
	s := f.awaitState(t, id, api.Failed)
	mention(t, s.Error, "1 of 2 tables failed", ".t: too many rows got new keys",
		"binlog_row_image = FULL", "shape.omit_ops", "ask for it again")
	if got := f.drain(t); len(got) != 13 || len(reads(got)) != 1 {
		t.Errorf("the stream has %d events, want the 12 updates and the other table's row", len(got))
	}
}

func TestRowsAddedLaterAreLeftToTheBinlog(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, filled("t", 200)...)
	g := newGate(t, f)
	id := f.start(t).ask(t, "t", sixtyFour)
	g.next(t)
	g.next(t)
	// A snapshot that went after these would never end on a table that grows faster than its rate.
	f.exec(t, "INSERT INTO t SELECT 200 + n, 0 FROM "+rig.Numbers(200))
	f.drain(t)
	g.open()
	if s := f.awaitState(t, id, api.Done); s.Rows != 200 {
		t.Errorf("%d rows were read, want the 200 that the table had", s.Rows)
	}
	f.audit(t)
}

func TestAKeyTooLongForAnIDFailsOnlyItsTable(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, append(filled("z", 1),
		"CREATE TABLE a_prefix (id MEDIUMTEXT, PRIMARY KEY (id(9)))", "INSERT INTO a_prefix VALUES (REPEAT('x', 100000))",
		"CREATE TABLE b_long (id VARBINARY(3000) PRIMARY KEY)", "INSERT INTO b_long VALUES (REPEAT('x', 3000))",
		"CREATE TABLE c_large (id VARBINARY(3000) PRIMARY KEY, v LONGTEXT)",
		"INSERT INTO c_large VALUES (REPEAT('x', 3000), REPEAT('x', 1100000))")...).start(t)
	s := f.awaitState(t, f.ask(t, "*"), api.Failed)
	mention(t, fmt.Sprint(s.Failures), "a_prefix a row's key")
	if got := len(f.drain(t)); got != 3 {
		t.Errorf("%d rows were read, want those of the other three tables", got)
	}
}
