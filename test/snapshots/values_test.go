package snapshots

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/object"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/testbed/rig/sqlgen"
	"github.com/binlogd/binlogd/pkg/event"
)

// images lists the bytes of the keys and rows of some events, in no particular order.
func images(messages []rig.Message, op string) []string {
	var list []string
	for _, m := range messages {
		if m.Op == op {
			list = append(list, fmt.Sprintf("%q %q %s %s", m.DB, m.Table, m.Key, m.After))
		}
	}
	slices.Sort(list)
	return list
}

func requireSame(t rig.T, messages []rig.Message) {
	t.Helper()
	inserted, read := images(messages, event.Insert), images(messages, event.Read)
	if len(read) != len(inserted) || len(read) == 0 {
		t.Fatalf("%d rows were inserted and %d read", len(inserted), len(read))
	}
	for i := range read {
		if read[i] != inserted[i] {
			t.Fatalf("the binlog gives\n%.6000s\nand the snapshot\n%.6000s", inserted[i], read[i])
		}
	}
}

// oneAtATime makes chunks of a single row, so that every key serves as a cursor.
const oneAtATime = `"rate": 19`

func TestRandomRowsReadAsTheyWereLogged(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql).start(t)
	dialect := sqlgen.For(t, f.mysql)
	rapid.Check(t, func(t *rapid.T) {
		db := uniqueName(f.Name)
		f.mysql.Exec(t, "CREATE DATABASE "+db)
		for i := range 2 {
			table := dialect.WideTable(t, sqlgen.Name(t, i))
			statements := []string{sqlgen.Session, "USE " + db, table.Create(t)}
			if !table.Keyed() {
				statements = append(statements, "ALTER TABLE "+sqlgen.Quote(table.Name)+" ADD serial_key SERIAL")
			}
			f.mysql.Exec(t, append(statements, table.Insert(t, 6))...)
		}
		f.awaitState(t, f.askFor(t, db+".*", oneAtATime), api.Done)
		requireSame(t, slices.DeleteFunc(f.drain(t), func(m rig.Message) bool { return m.DB != db }))
	})
}

// TestKindsOfKey has more rows than a first chunk, in orders that differ from that of their bytes.
func TestKindsOfKey(t *testing.T) {
	t.Parallel()
	const word = "CONCAT(ELT(1 + n % 7, 'a', 'B', 'é', 'Z', '_', 'ß', '\\''), n)"
	tables := [][2]string{
		{"a VARCHAR(20) COLLATE utf8mb4_general_ci PRIMARY KEY", word},
		{"a CHAR(20) CHARSET latin1 COLLATE latin1_german2_ci PRIMARY KEY", word},
		{"a VARCHAR(20) CHARSET utf16 PRIMARY KEY", word},
		{"a VARCHAR(20) CHARSET gbk PRIMARY KEY", "CONCAT(ELT(1 + n % 3, '表', '啊', '中'), n)"},
		{"a TEXT, PRIMARY KEY (a(700))", "CONCAT(REPEAT('x', 600), " + word + ")"},
		{"a BINARY(16) PRIMARY KEY", "UNHEX(LEFT(SHA2(n, 256), 32))"},
		{"a VARBINARY(16) PRIMARY KEY", "CONCAT(CHAR(n % 3), REPEAT(CHAR(0), n % 5), CHAR(n DIV 15))"},
		{"a BIGINT UNSIGNED PRIMARY KEY", "18446744073709551615 - n"},
		{"a DECIMAL(30,10) PRIMARY KEY", "12345678901234567890 + n / 1000 - 1"},
		{"a INT(8) ZEROFILL PRIMARY KEY, b DECIMAL(9,2) ZEROFILL, c FLOAT(7,2), d DOUBLE", "n, n / 100, n / 7, -0e0"},
		{"a FLOAT PRIMARY KEY", "(n - 70) / 7"},
		{"a BIT(64) PRIMARY KEY", "n << 56"},
		{"a TIME(3) PRIMARY KEY", "SEC_TO_TIME((n - 75) * 9000.5)"},
		{"a TIMESTAMP(6) PRIMARY KEY", "'2026-03-29 02:00:00' + INTERVAL n MICROSECOND"},
		{"a DATE, b INT, PRIMARY KEY (a, b)", "ELT(1 + n % 3, '0000-00-00', '2026-02-31', '2026-00-01'), n"},
		{"a ENUM('z', 'a', 'm'), b SET('', 'y', 'x'), c INT, PRIMARY KEY (a, b, c)", "1 + n % 3, n % 8, n"},
		{"a INT, b VARCHAR(9), c INT, PRIMARY KEY (c DESC, a, b DESC)", "n % 5, " + word + ", n % 3"},
		{"a INT UNIQUE, b INT NOT NULL UNIQUE", "NULL, n"},
		{"a TEXT NOT NULL, UNIQUE (a(9))", word},
	}
	if sqlgen.For(t, shared.mysql).UUIDs {
		tables = append(tables,
			[2]string{"a UUID PRIMARY KEY", "IF(n % 2, UUID(), INSERT(INSERT(LEFT(SHA2(n, 256), 32), 13, 1, '4'), 17, 1, '8'))"},
			[2]string{"a INET6 PRIMARY KEY", "CONCAT(HEX(n), '::')"})
	}
	f := newFixture(t, shared.mysql)
	g := newGate(t, f)
	f.start(t)
	for i, table := range tables {
		f.exec(t, fmt.Sprintf("CREATE TABLE t%d (%s)", i, table[0]), fmt.Sprintf("INSERT t%d SELECT %s FROM %s", i, table[1], rig.Numbers(150)))
	}
	// The binlog and a chunk must also agree on which key is which, or deleted rows would be read.
	var names []string
	for i, table := range tables {
		names = append(names, fmt.Sprint("gone", i))
		f.unlogged(t, fmt.Sprintf("CREATE TABLE gone%d (%s)", i, table[0]),
			fmt.Sprintf("INSERT INTO gone%d SELECT %s FROM %s", i, table[1], rig.Numbers(20)))
	}
	slices.Sort(names)
	id := f.ask(t, "gone*")
	for _, name := range names {
		g.next(t)
		f.exec(t, "DELETE FROM "+name)
	}
	g.open()
	f.awaitState(t, id, api.Done)
	if stale := reads(f.drain(t)); len(stale) > 0 {
		t.Fatalf("%d deleted rows were read, such as %s", len(stale), stale[0].Data)
	}

	s := f.awaitState(t, f.ask(t, "t*"), api.Done)
	if want := 150 * len(tables); s.Rows != uint64(want) || s.TablesDone != len(tables) {
		t.Errorf("got %+v, want %d rows", s, want)
	}
	f.drain(t)
	requireSame(t, f.events)
}

func TestChunksAreBoundedInBytes(t *testing.T) {
	t.Parallel()
	// The large rows come where a chunk expects small ones, and one is longer than a packet.
	const long = 17_000_000
	f := newFixture(t, shared.mysql, "CREATE TABLE t (v LONGTEXT, id INT PRIMARY KEY)",
		fmt.Sprintf("INSERT t SELECT REPEAT('~', CASE n WHEN 70 THEN %d WHEN 71 THEN 2000000 ELSE 1 END), n FROM %s", long, rig.Numbers(100)))
	f.Plain = true
	f.awaitState(t, f.start(t).ask(t, "t"), api.Done)
	rows := rig.NewStream(t, shared.nats.Conn(t), f.Name).Read(t, 100)
	if len(rows) != 100 || rows[69].Time.Equal(rows[70].Time) || !rows[68].Time.Equal(rows[69].Time) {
		t.Fatalf("of %d rows, 69 to 71 were read at %v, %v and %v; want a new chunk after the large one",
			len(rows), rows[68].Time, rows[69].Time, rows[70].Time)
	}
	whole, err := object.Fetch(t.Context(), shared.nats.JetStream(t), *rows[69].Object)
	check(t, err)
	if bytes.Count(whole, []byte("~")) != long {
		t.Errorf("the long row's event has %d bytes", len(whole))
	}
}

func TestRanges(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, append(filled("t", 300),
		"CREATE TABLE pairs (a VARCHAR(9) COLLATE utf8mb4_general_ci, b BIGINT, PRIMARY KEY (a, b))",
		"INSERT INTO pairs VALUES ('a', 1), ('B', 1), ('B', 9007199254740992), ('B', 9007199254740993), "+
			"('c', 1), ('D', 1), ('c''; --', 1)")...).start(t)
	for _, c := range []struct{ table, bounds, want string }{
		{"t", `"from": 299`, `{"id":299} {"id":300}`},
		{"t", `"from": "7", "to": [8]`, `{"id":7} {"id":8}`},
		{"t", `"from": 9, "to": 8`, ``},
		{"pairs", `"from": ["b", 9007199254740993], "to": "C'; --"`, `{"a":"B","b":9007199254740993} {"a":"c","b":1} {"a":"c'; --","b":1}`},
	} {
		f.awaitState(t, f.ask(t, c.table, c.bounds), api.Done)
		var keys []string
		for _, m := range f.drain(t) {
			keys = append(keys, string(m.Key))
		}
		if got := strings.Join(keys, " "); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.bounds, got, c.want)
		}
	}
}

// MySQL 5.7 prints these documents as invalid JSON.
func TestJSONWithControlCharacters(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, "CREATE TABLE t (id INT PRIMARY KEY, doc JSON)").start(t)
	f.exec(t, "INSERT INTO t VALUES (1, JSON_ARRAY(CONVERT(0x011F20 USING utf8mb4), CAST(REPEAT('b', 58) AS BINARY)))")
	f.awaitState(t, f.ask(t, "t"), api.Done)
	requireSame(t, f.drain(t))
}
