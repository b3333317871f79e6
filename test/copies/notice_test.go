package copies

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

func child(name, parent, rules string) string {
	return "CREATE TABLE " + name + " (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES " + parent + " (id) " + rules + ")"
}

func parent(name string) string { return "CREATE TABLE " + name + " (id INT PRIMARY KEY, n INT)" }

func TestCascades(t *testing.T) {
	t.Parallel()
	const both = "ON DELETE CASCADE ON UPDATE CASCADE"
	f := newFixture(t, mysql, parent("a"), child("a1", "a", both), child("a2", "a1", "ON DELETE CASCADE"), child("a3", "a", ""),
		parent("unselected"), child("b1", "unselected", "ON DELETE SET NULL"), child("unselected1", "unselected", both),
		child("tree", "tree", "ON DELETE CASCADE"), parent("c"), parent("c1"),
		"CREATE TABLE d (x INT, y INT, PRIMARY KEY (x, y))",
		"CREATE TABLE d1 (id INT PRIMARY KEY, p INT, q INT, FOREIGN KEY (p, q) REFERENCES d (x, y) "+both+")",
		"CREATE TABLE e (name VARCHAR(9) PRIMARY KEY)",
		"CREATE TABLE e1 (id INT PRIMARY KEY, name VARCHAR(9), FOREIGN KEY (name) REFERENCES e (name) "+both+")",
		"INSERT a (id) VALUES (1), (2), (3)", "INSERT a1 VALUES (1, 1), (2, 2)", "INSERT unselected (id) VALUES (1)",
		"INSERT tree VALUES (1, NULL)", "INSERT c (id) VALUES (1), (2), (3)", "INSERT d VALUES (1, 2)", "INSERT e VALUES ('x')").start(t)
	for _, c := range []struct {
		sql  string
		want []string
	}{
		{"UPDATE a SET n = 1", nil},
		{"DELETE FROM a WHERE id = 1", []string{`a1 cascade delete {"up":1}`, "a2 stale cascade"}},
		{"UPDATE a SET id = 20 WHERE id = 2", []string{`a1 cascade update {"up":2} {"up":20}`}},
		{"SET foreign_key_checks = 0; DELETE FROM a WHERE id = 3; SET foreign_key_checks = 1", nil},
		{"DELETE FROM unselected", []string{`b1 cascade update {"up":1} {"up":null}`}},
		{"DELETE FROM tree", []string{`tree cascade delete {"up":1}`, "tree stale cascade"}},
		{"DELETE FROM c WHERE id = 1", nil},
		{
			"ALTER TABLE c1 ADD CONSTRAINT k FOREIGN KEY (n) REFERENCES c (id) ON DELETE CASCADE; DELETE FROM c WHERE id = 2",
			[]string{`c1 cascade delete {"n":2}`},
		},
		{"ALTER TABLE c1 DROP FOREIGN KEY k; DELETE FROM c", nil},
		{"UPDATE d SET y = 3", []string{`d1 cascade update {"p":1,"q":2} {"q":3}`}},
		{"DELETE FROM e", []string{"e1 stale cascade"}},
	} {
		f.exec(t, strings.Split(c.sql, "; ")...)
		if logsCascades(mysql) {
			c.want = nil
		}
		f.expect(t, c.sql, c.want...)
	}
}

func TestOnlyDDLThatChangesRowsMakesATableStale(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(10), spare INT, price DECIMAL(8, 2))",
		"CREATE TABLE p (id INT PRIMARY KEY) PARTITION BY RANGE (id) "+
			"(PARTITION a VALUES LESS THAN (10), PARTITION b VALUES LESS THAN (20), PARTITION c VALUES LESS THAN (30))",
		"CREATE TABLE x (id INT PRIMARY KEY)").start(t)
	for _, c := range []struct{ sql, stale string }{
		{"ALTER TABLE t ADD note VARCHAR(10)", ""},
		{"ALTER TABLE t MODIFY name VARCHAR(40), ADD INDEX (name), COMMENT 'wider'", ""},
		{"ALTER TABLE t DROP spare, MODIFY id BIGINT", ""},
		{"ALTER TABLE t ENGINE = InnoDB, ALTER note SET DEFAULT 'x'", ""},
		{"ALTER TABLE p ADD PARTITION (PARTITION d VALUES LESS THAN (40))", ""},
		{"ALTER TABLE t ADD blank INT DEFAULT /*!80013 ( */ NULL /*!80013 ) */", ""},
		{"ALTER TABLE t ADD spare INT", "t"},
		{"ALTER TABLE t ADD seats INT NOT NULL DEFAULT 5", "t"},
		{"ALTER TABLE t MODIFY price DECIMAL(8, 1)", "t"},
		{"ALTER TABLE t CHANGE note remark VARCHAR(10)", "t"},
		{"ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id), ADD UNIQUE (seats)", ""},
		{"ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, seats)", "t"},
		{"ALTER TABLE t DROP PRIMARY KEY", "t"},
		{"ALTER TABLE p DROP PARTITION a", "p"},
		{"ALTER TABLE p TRUNCATE PARTITION b", "p"},
		{"ALTER TABLE p EXCHANGE PARTITION c WITH TABLE x", "p x"},
		{"RENAME TABLE x TO unselected", "x"},
		{"RENAME TABLE unselected TO y", "y"},
		{"TRUNCATE y", ""},
	} {
		var want []string
		for table := range strings.FieldsSeq(c.stale) {
			want = append(want, table+" stale ddl")
		}
		f.exec(t, c.sql)
		f.expect(t, c.sql, want...)
	}
}

func TestOrdersAndSettingsMakeTablesStale(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, parent("a"), parent("b"), parent("unselected")).start(t)
	f.crash(t).start(t).expect(t, "a takeover")

	f.command(t, "disconnect", "--reason", "a test", "--for", "1h")
	f.replica.Await(t, api.Disconnected)
	f.exec(t, "INSERT a VALUES (1, 1)")
	f.command(t, "position", "set", "latest", "--yes")
	f.command(t, "connect")
	f.expect(t, "a position set forward", "a stale skipped")

	f.Settings["shape.mask_columns"] = f.Name + ".b.n"
	f.crash(t).start(t).expect(t, "a new mask", "b stale shape")
	delete(f.Settings, "tables.exclude")
	f.crash(t).start(t).expect(t, "a wider selection", "unselected stale selected")
}

func TestASkippedTransactionMakesItsTableAndTheChildrenStale(t *testing.T) {
	t.Parallel()
	if logsCascades(mysql) {
		t.Skip("the server logs cascaded rows itself")
	}
	f := newFixture(t, mysql, parent("a"), child("b", "a", "ON DELETE CASCADE"), parent("c"), "INSERT a VALUES (1, 1)",
		parent("unselected"), child("d", "unselected", "ON DELETE CASCADE"), "INSERT unselected VALUES (1, 1)").start(t)
	f.exec(t, "SET binlog_format = STATEMENT", "DELETE FROM unselected", "SET binlog_format = DEFAULT")
	f.expect(t, "a statement on a parent that is not selected", "d stale cascade")

	f.exec(t, "SET binlog_format = STATEMENT", "DELETE FROM a", "SET binlog_format = DEFAULT")
	var advice []string
	f.replica.AwaitStatus(t, "halt", func(s api.Status) bool {
		advice = regexp.MustCompile("position skip ([^`]+)`").FindStringSubmatch(s.Error)
		return advice != nil
	})
	f.command(t, "position", "skip", advice[1], "--yes")
	f.expect(t, "a skipped transaction", "a stale skipped", "b stale skipped")
}

func TestNoticesComeOnceThroughATakeover(t *testing.T) {
	t.Parallel()
	if logsCascades(mysql) {
		t.Skip("the server logs cascaded rows itself")
	}
	const rows = 1500
	f := newFixture(t, mysql, parent("a"), child("b", "a", "ON DELETE CASCADE"), fill("a", "n, 0", rows))
	relay := rig.NewProxy(t, nats.Nodes[0].Addr)
	f.Settings["nats.url"] = "nats://" + relay.Addr
	f.start(t).news(t)
	relay.Throttle(50 << 10)
	f.exec(t, "DELETE FROM a ORDER BY id")
	rig.Eventually(t, "a part of the transaction", func() error {
		if n := f.stream(t).CachedInfo().State.LastSeq - f.read; n < 100 || n >= 2*rows {
			return fmt.Errorf("%d messages are stored", n)
		}
		return nil
	})
	f.Settings["nats.url"] = nats.URL()
	var notices, want []string
	var commits []int
	deletes := 0
	for _, m := range f.crash(t).start(t).news(t) {
		if m.Op == event.NoticeOp {
			notices = append(notices, describe(t, m))
			continue
		}
		var e event.Event
		check(t, json.Unmarshal(m.data, &e))
		deletes++
		if e.Commit {
			commits = append(commits, deletes)
		}
	}
	for id := range rows {
		want = append(want, fmt.Sprintf(`b cascade delete {"up":%d}`, id))
	}
	if !slices.Equal(notices, want) || deletes != rows || !slices.Equal(commits, []int{rows}) {
		t.Errorf("there are %d notices and %d deletes, with commits at %v; want %d of each in order", len(notices), deletes, commits, rows)
	}
}

func TestSnapshotsAreEnclosedAndTakeParentsFirst(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, parent("z"), child("a", "z", ""), "INSERT z VALUES (1, 1)", "INSERT a VALUES (1, 1)").start(t)
	f.command(t, "snapshot", f.Name+".a", f.Name+".z")
	f.expect(t, "a snapshot", "z snapshot_begin", "z snapshot_end true", "a snapshot_begin", "a snapshot_end true")
	if out := f.command(t, "tail", "--all", "--notices", "--count", "3"); !regexp.MustCompile(`\.z  #\d+  snapshot_end `).MatchString(out) {
		t.Errorf("tail prints\n%s", out)
	}
}

func TestWithoutThePermissionEventsGoOn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, parent("a"))
	users := rig.NATSUsers(t, f.Name, "")
	for _, subject := range []string{event.NoticeSubjects(f.Name), event.BackfillSubjects(f.Name), event.BackfillRequestSubject(f.Name)} {
		users = strings.ReplaceAll(users, subject, "nothing")
	}
	broker := rig.NATS(t, users)
	f.js, f.Settings["nats.url"] = broker.JetStream(t), "nats://binlogd:x@"+broker.Nodes[0].Addr
	f.start(t).exec(t, "ALTER TABLE a ADD m INT DEFAULT 1", "INSERT a (id) VALUES (1)")
	if news := f.news(t); len(news) != 2 || news[1].Op != event.Insert {
		t.Errorf("the news are %v, want the DDL and the insert", news)
	}
	f.replica.AwaitStatus(t, "say what to grant", func(s api.Status) bool {
		return strings.Contains(strings.Join(s.Warnings, " "), "publish to "+event.NoticeSubjects(f.Name))
	})

	f.js, f.Settings["nats.url"] = broker.JetStream(t), broker.URL()
	f.crash(t).start(t).expect(t, "the permission is given", "a stale skipped")
}
