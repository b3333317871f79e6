package definitions

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// outline describes events by table, operation or action, and key.
func outline(messages []rig.Message) []string {
	var lines []string
	for _, m := range messages {
		what := m.Op
		if m.Op == event.DDL {
			what = m.Action
		}
		lines = append(lines, strings.Join(strings.Fields(m.Table+" "+what+" "+string(m.Key)), " "))
	}
	return lines
}

func onMariaDB(t *testing.T, test func(t *testing.T, server *rig.MySQLServer)) {
	if !mysql.MariaDB {
		t.Skip("only MariaDB has this")
	}
	onBoth(t, test)
}

func TestADroppedDatabaseDropsItsTables(t *testing.T) {
	onBoth(t, func(t *testing.T, server *rig.MySQLServer) {
		f := newFixture(t, server, "CREATE TABLE older (id INT)", "CREATE TABLE excluded (id INT)", "CREATE VIEW v AS SELECT 1")
		f.Settings["tables.exclude"] = "*.excluded"
		f.start(t).exec(t, "CREATE TABLE newer (id INT)", "CREATE TABLE brief (id INT)", "DROP TABLE brief")
		f.news(t)
		f.whileDown(t, "DROP DATABASE "+f.Name)
		news := f.news(t)
		requireLines(t, outline(news), []string{"newer drop", "older drop", "drop"})
		check(t, rig.CheckFraming(news))
	})
}

func TestADroppedDatabaseThatTheAccountCannotSee(t *testing.T) {
	t.Parallel()
	full.SkipOn57(t, "row metadata")
	f := newFixture(t, full, "CREATE TABLE `line.items` (id INT)")
	f.account(t, "")
	f.start(t).whileDown(t, "INSERT `line.items` VALUES (1)", "DROP DATABASE "+f.Name)
	requireLines(t, outline(f.news(t)), []string{"line.items insert", "line.items drop", "drop"})
}

func TestARestartTruncatesATableInMemory(t *testing.T) {
	t.Parallel()
	f := newFixture(t, serverWithoutMetadata(t), "CREATE TABLE t (id INT PRIMARY KEY) ENGINE=MEMORY").start(t)
	f.exec(t, "INSERT t VALUES (1)")
	f.expect(t, `t {"id":1}`)
	f.replica.Stop(t)
	f.server.Stop(t)
	f.server.Start(t)
	f.exec(t, "INSERT t VALUES (2)")
	f.replica.Start(t)
	requireLines(t, outline(f.news(t)), []string{"t truncate", `t insert {"id":2}`})
}

func TestOrReplaceDropsFirst(t *testing.T) {
	onMariaDB(t, func(t *testing.T, server *rig.MySQLServer) {
		f := newFixture(t, server, "CREATE TABLE t (id INT PRIMARY KEY)").start(t)
		f.exec(t, "CREATE OR REPLACE TABLE t (id INT PRIMARY KEY) SELECT 2 AS id", "CREATE OR REPLACE DATABASE "+f.Name)
		news := f.news(t)
		requireLines(t, outline(news), []string{"t drop", "t create", `t insert {"id":2}`, "t drop", "drop", "create"})
		check(t, rig.CheckFraming(news))
		if !strings.HasSuffix(news[2].ID, "/2") {
			t.Errorf("the row has the id %s, and had one that ends in /2 before a drop was published", news[2].ID)
		}
	})
}

func TestASequenceIsNoTable(t *testing.T) {
	onMariaDB(t, func(t *testing.T, server *rig.MySQLServer) {
		f := newFixture(t, server, "CREATE SEQUENCE older NOCACHE", "CREATE TABLE t (id BIGINT PRIMARY KEY)").start(t)
		f.exec(t, "CREATE SEQUENCE newer START WITH 10", "INSERT t VALUES (NEXT VALUE FOR older), (NEXT VALUE FOR newer)",
			"RENAME TABLE newer TO renamed", "CREATE TABLE twin LIKE renamed", "DO SETVAL(twin, 5000)", "DROP TABLE twin",
			"CREATE TABLE saved SELECT * FROM older", "DROP DATABASE "+f.Name)
		requireLines(t, outline(f.news(t)), []string{
			`t insert {"id":1}`, `t insert {"id":10}`, "saved create", "saved insert", "saved drop", "t drop", "drop",
		})
	})
}

func TestAVersionedTableIsPublishedAsSelectShowsIt(t *testing.T) {
	onMariaDB(t, func(t *testing.T, server *rig.MySQLServer) {
		f := newFixture(t, server, "CREATE TABLE rates (id INT PRIMARY KEY, pct INT) WITH SYSTEM VERSIONING",
			"CREATE SEQUENCE numbers NOCACHE")
		if server == full {
			f.account(t, "") // the names of the columns tell all
		}
		f.start(t).exec(t, "INSERT rates VALUES (NEXT VALUE FOR numbers, 7), (2, 19)", "UPDATE rates SET pct = 8 WHERE id = 1",
			"DELETE FROM rates WHERE id = 2", "DELETE HISTORY FROM rates")
		var got []string
		for _, m := range f.news(t) {
			got = append(got, fmt.Sprintf("%s %s %s %s %s %t", m.Op, m.Key, m.Before, m.After, m.Changed, m.Commit))
		}
		requireLines(t, got, []string{
			`insert {"id":1}  {"id":1,"pct":7} [] false`, `insert {"id":2}  {"id":2,"pct":19} [] true`,
			`update {"id":1} {"id":1,"pct":7} {"id":1,"pct":8} [pct] true`, `delete {"id":2} {"id":2,"pct":19}  [] true`,
		})
	})
}

func TestRandomChangesToVersionedTablesMakeARightCopy(t *testing.T) {
	onMariaDB(t, func(t *testing.T, server *rig.MySQLServer) {
		const columns, versioned = "(id INT PRIMARY KEY, u INT UNIQUE, v INT", ") WITH SYSTEM VERSIONING"
		tables := map[string]string{
			"plain": columns + versioned,
			"declared": columns + ", since TIMESTAMP(6) AS ROW START, till TIMESTAMP(6) AS ROW END, " +
				"PERIOD FOR SYSTEM_TIME (since, till)" + versioned,
			"partly": columns + " WITHOUT SYSTEM VERSIONING, long_text TEXT UNIQUE" + versioned,
			"parted": columns + versioned + " PARTITION BY SYSTEM_TIME",
			"myisam": columns + ") ENGINE=MyISAM WITH SYSTEM VERSIONING",
			"later":  columns + ")",
			"alike": "(id INT, u INT, v INT, row_start TIMESTAMP(6) NOT NULL DEFAULT '2001-01-01', " +
				"row_end TIMESTAMP(6) NOT NULL DEFAULT '2002-02-02', PRIMARY KEY (id, row_end))",
		}
		f := newFixture(t, server).start(t)
		random := rand.New(rand.NewPCG(1, 2))
		for _, name := range slices.Sorted(maps.Keys(tables)) {
			statements := []string{"CREATE TABLE " + name + " " + tables[name]}
			for i := range 80 {
				statements = append(statements, randomChange(random, name))
				if i == 20 && name == "later" {
					statements = append(statements, "ALTER TABLE later ADD SYSTEM VERSIONING")
				}
				if i%30 == 29 && name != "alike" {
					statements = append(statements, "DELETE HISTORY FROM "+name)
				}
			}
			f.exec(t, statements...)
		}
		want := server.Select(t, f.Name)
		var streamed, read rig.Mirror
		changes := f.news(t)
		if i := slices.IndexFunc(changes, func(m rig.Message) bool { return m.Partial }); i >= 0 {
			t.Errorf("a row that was logged whole is called partial: %s", changes[i].Data)
		}
		streamed.Replay(t, changes...)
		check(t, streamed.Compare(want))
		read.Replay(t, f.snapshot(t)...)
		check(t, read.Compare(want))
	})
}

func randomChange(random *rand.Rand, table string) string {
	id, other := random.IntN(8), random.IntN(8)
	row := fmt.Sprintf("%s (id, u, v) VALUES (%d, %d, %d)", table, id, other, random.IntN(99))
	return []string{
		"INSERT IGNORE " + row, "INSERT IGNORE " + row, "REPLACE " + row, "INSERT " + row + " ON DUPLICATE KEY UPDATE v = v + 1",
		fmt.Sprintf("UPDATE %s SET v = %d WHERE id >= %d", table, other, id),
		fmt.Sprintf("UPDATE IGNORE %s SET id = %d WHERE id = %d", table, other, id),
		fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, id),
		fmt.Sprintf("BEGIN; REPLACE %s; DELETE FROM %s WHERE id = %d; COMMIT", row, table, id),
	}[random.IntN(8)]
}

func TestPartialImagesOfAVersionedTable(t *testing.T) {
	onMariaDB(t, func(t *testing.T, server *rig.MySQLServer) {
		f := newFixture(t, server, "CREATE TABLE t (id INT PRIMARY KEY, v INT, w INT) WITH SYSTEM VERSIONING").start(t)
		f.exec(t, "SET binlog_row_image = MINIMAL", "INSERT t (id) VALUES (1)", "UPDATE t SET v = 1", "DELETE FROM t", "DELETE HISTORY FROM t")
		requireLines(t, outline(f.news(t)), []string{`t insert {"id":1}`, `t update {"id":1}`, `t delete {"id":1}`})
	})
}

func TestWhatMariaDBCannotGiveIsNamed(t *testing.T) {
	onMariaDB(t, func(t *testing.T, server *rig.MySQLServer) {
		f := newFixture(t, server, "CREATE TABLE hashed (t TEXT NOT NULL UNIQUE)", "CREATE TABLE stamped (id INT PRIMARY KEY, "+
			"s BIGINT UNSIGNED AS ROW START, e BIGINT UNSIGNED AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING").start(t)
		f.snapshot(t)
		mention(t, fmt.Sprint(f.replica.Status(t).Snapshots[0].Failures), `"t", is a hash`, "by transaction id")
		out, _ := f.try(t, "check")
		mention(t, out, "versioned by transaction id")
		f.exec(t, "INSERT stamped (id) VALUES (1)")
		mention(t, f.awaitHalt(t, "stamped"), "versioned by transaction id", "tables.exclude")
	})
}

func TestNativeTypes(t *testing.T) {
	onMariaDB(t, func(t *testing.T, server *rig.MySQLServer) {
		const id = "0b5e2c1a-7f00-4c3d-9a00-000000000000"
		f := newFixture(t, server, "CREATE TABLE older (id UUID PRIMARY KEY, v4 INET4, raw BINARY(4), doc JSON, text LONGTEXT)")
		mention(t, f.command(t, "check"), "nats.mariadb_native_types")
		f.Settings["nats.mariadb_native_types"] = "true"
		f.start(t).whileDown(t, "CREATE TABLE newer (n INT PRIMARY KEY, doc JSON)",
			"INSERT older VALUES ('"+id+`', '192.0.2.0', 0x01, '{"a": [1,\n 2.0]}', '[]')`,
			`INSERT newer VALUES (1, NULL), (2, '"é"'), (3, '1.')`, "DROP TABLE newer")
		host := `{"id":"` + id + `","v4":"192.0.2.0","raw":"AQAAAA==","doc":{"a":[1,2.0]},"text":"[]"}`
		f.expect(t, "older "+host, `newer {"n":1,"doc":null}`, `newer {"n":2,"doc":"é"}`, `newer {"n":3,"doc":"1."}`)
		if read := f.snapshot(t)[0]; string(read.After) != host || string(read.Key) != `{"id":"`+id+`"}` {
			t.Errorf("the snapshot has %s", read.Data)
		}

		f.exec(t, "CREATE TABLE v6 (n INT PRIMARY KEY, a INET6)", "INSERT v6 VALUES "+everyShapeOfAddress())
		var want []string
		for _, row := range server.Rows(t, "SELECT n, a FROM "+f.Name+".v6 ORDER BY n") {
			want = append(want, fmt.Sprintf(`v6 {"n":%s,"a":%q}`, row["n"], row["a"]))
		}
		f.expect(t, want...)
	})
}

// everyShapeOfAddress gives rows in which each group is zero or not. In half of them, one that is not zero is ffff.
func everyShapeOfAddress() string {
	var rows []string
	for n := range 512 {
		var addr [16]byte
		for i := range addr {
			if n>>(i/2)&1 != 0 {
				addr[i] = byte(i%2*0xa | n/256*0xff)
			}
		}
		rows = append(rows, fmt.Sprintf("(%d, '%s')", n, netip.AddrFrom16(addr)))
	}
	return strings.Join(rows, ", ")
}

func TestNativeTypesHaltWithoutADefinition(t *testing.T) {
	onMariaDB(t, func(t *testing.T, server *rig.MySQLServer) {
		f := newFixture(t, server, "CREATE TABLE seen (n INT)", "CREATE TABLE t (id UUID)")
		user := f.account(t, "")
		f.unlogged(t, "GRANT SELECT ON seen TO "+user)
		f.Settings["nats.mariadb_native_types"] = "true"
		f.start(t).exec(t, "INSERT t VALUES (UUID())")
		mention(t, f.awaitHalt(t, ".t"), "GRANT REFERENCES")
		f.unlogged(t, "GRANT REFERENCES ON t TO "+user)
		f.command(t, "connect")
		f.replica.Await(t, api.Streaming)
		if got := rows(f.news(t)); len(got) != 1 || strings.Count(got[0], "-") != 4 {
			t.Errorf("the rows are %q", got)
		}
	})
}
