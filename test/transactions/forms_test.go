package transactions

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// MariaDB's setting is global, so the tests that run beside this one meet compressed events too.
func TestCompressed(t *testing.T) {
	t.Parallel()
	shared.mysql.SkipOn57(t, "compressed transactions")
	f := newFixture(t, shared.mysql, "compressed")
	f.lead(t)
	on, logged := "SET SESSION binlog_transaction_compression = ON", []string{"Transaction_payload"}
	if f.mysql.MariaDB {
		on = "SET GLOBAL log_bin_compress = ON"
		logged = []string{"Query_compressed", "Write_rows_compressed", "Update_rows_compressed", "Delete_rows_compressed"}
		defer f.exec(t, "SET GLOBAL log_bin_compress = OFF")
	}
	comment := strings.Repeat("long ", 100)
	f.exec(t, on, "ALTER TABLE t COMMENT '"+comment+"'",
		"BEGIN", "INSERT t VALUES (1, REPEAT('a', 300000)), (2, REPEAT('b', 1000))", "UPDATE t SET v = REPEAT('c', 1000) WHERE id = 2",
		"DELETE FROM t WHERE id = 1", "COMMIT", insert("m", 1))
	xid := f.xid("a")
	f.exec(t, on, "XA START "+xid, "INSERT t VALUES (3, REPEAT('d', 1000))", "XA END "+xid, "XA PREPARE "+xid, "XA COMMIT "+xid)

	got := f.expect(t, "alter t!, insert t 1, insert t 2, update t 2, delete t 1!, insert m 1!, insert t 3!")
	if !strings.Contains(got[0].SQL, comment) {
		t.Errorf("the DDL is %q", got[0].SQL)
	}
	values := value(t, got[3].Before) + value(t, got[3].After) + value(t, got[4].Before) + value(t, got[6].After)
	if values != strings.Repeat("b", 1000)+strings.Repeat("c", 1000)+strings.Repeat("a", 300000)+strings.Repeat("d", 1000) {
		t.Error("the rows have other values than were written")
	}
	for _, kind := range logged {
		requireLogged(t, kind)
	}
}

// origin returns a statement that gives a session's transactions GTIDs of
// another origin, and how those begin: a domain, a tag, or else another UUID.
func origin(t *testing.T, server *rig.MySQLServer, n, seq int) (statement, prefix string) {
	switch {
	case server.MariaDB:
		return fmt.Sprint("SET SESSION gtid_domain_id = ", n), fmt.Sprint(n, "-")
	case shared.mysql.MySQLAtLeast(8, 3):
		return fmt.Sprintf("SET gtid_next = 'AUTOMATIC:Tag_%d'", n), fmt.Sprintf("%s:tag_%d:", server.Value(t, "SELECT @@server_uuid"), n)
	}
	prefix = fmt.Sprintf("00000000-0000-0000-0000-%012d:", n)
	return fmt.Sprintf("SET gtid_next = '%s%d'", prefix, seq), prefix
}

// The cases follow each other on a server of their own, which they purge and restart.
func TestOnAServerThatFoldsNames(t *testing.T) {
	t.Parallel()
	server := newServer(t, "--lower-case-table-names=1")

	t.Run("GTIDs of several origins", func(t *testing.T) {
		server.SkipWithoutGTIDs(t)
		f := newFixture(t, server, "origins")
		r := f.lead(t)
		prefixes := map[int]string{}
		write := func(n, id int) {
			var set string
			set, prefixes[id] = origin(t, server, n, id)
			f.exec(t, set, insert("t", id))
		}
		expect := func(want string) {
			t.Helper()
			for _, m := range f.expect(t, want) {
				if prefix := prefixes[id(t, m.Event)]; !strings.HasPrefix(m.GTID, prefix) || time.Since(m.Time).Abs() > time.Hour {
					t.Errorf("row %s has GTID %s and time %v, want %s… and now", m.Key, m.GTID, m.Time, prefix)
				}
			}
		}
		write(1, 1)
		write(2, 2) // then idle
		write(1, 3)
		expect("insert t 1!, insert t 2!, insert t 3!")

		purge(t, server)
		r = f.takeOver(t, r, func() {
			write(3, 4) // new to the position
			write(1, 5)
		})
		expect("insert t 4!, insert t 5!")

		// The successor must read all origins again from before the prepare.
		f.prepare(t, "a", insert("t", 6))
		write(4, 7)
		write(1, 8)
		expect("insert t 7!, insert t 8!")
		f.takeOver(t, r, func() { write(2, 9) })
		f.settle(t, "COMMIT", "a")
		expect("insert t 9!, insert t 6!")
	})

	t.Run("filters", func(t *testing.T) {
		f := newFixture(t, server, "fold")
		db := strings.ToUpper(f.Name)
		f.Settings["tables.include"], f.Settings["tables.exclude"] = db+".Ord*,"+db+".MARK", db+".OrdersOld"
		f.lead(t)
		f.exec(t, "CREATE TABLE "+db+".ORDERS LIKE t", "CREATE TABLE ORDERSOLD LIKE t",
			insert("oRdErS", 1), insert("ordersOLD", 1), insert("T", 1), "TRUNCATE Orders")
		for _, m := range f.expect(t, "create orders!, insert orders 1!, truncate orders!") {
			if m.DB != f.Name {
				t.Errorf("%s is in database %s, want %s", m.ID, m.DB, f.Name)
			}
		}
	})

	t.Run("table ids reused after a restart", func(t *testing.T) {
		server.SkipOn57(t, "a first table id that is the same at each start")
		f := newFixture(t, server, "ids")
		f.exec(t, "CREATE TABLE a (id INT PRIMARY KEY, v VARCHAR(9))", "CREATE TABLE b (n BIGINT, id INT PRIMARY KEY)")
		f.Settings["source.start"] = server.Position(t)
		// The first table to be opened after a start gets the same id each time.
		for _, statement := range []string{"INSERT a VALUES (1, 'one')", "INSERT b VALUES (-2, 2)"} {
			server.Stop(t)
			server.Start(t)
			f.exec(t, statement)
		}
		files := server.BinlogEvents(t)
		if a, b := firstTableID(t, files[len(files)-2]), firstTableID(t, files[len(files)-1]); a != b {
			t.Errorf("the tables have different ids, %s and %s", a, b)
		}
		f.lead(t) // reads both files in one run
		got := f.expect(t, "insert a 1!, insert b 2!")
		if rows := string(got[0].After) + string(got[1].After); rows != `{"id":1,"v":"one"}{"n":-2,"id":2}` {
			t.Errorf("the rows are %s", rows)
		}
	})
}

// purge leaves the server one new binlog file. It keeps a file for as long as a reader or a checkpoint needs it.
func purge(t *testing.T, server *rig.MySQLServer) {
	t.Helper()
	server.Exec(t, "FLUSH BINARY LOGS")
	rig.Eventually(t, "the purge", func() error {
		files := server.Rows(t, "SHOW BINARY LOGS")
		if len(files) == 1 {
			return nil
		}
		server.Exec(t, "PURGE BINARY LOGS TO '"+files[len(files)-1]["Log_name"]+"'")
		return fmt.Errorf("%d files are left", len(files))
	})
}

func firstTableID(t *testing.T, events []map[string]string) string {
	t.Helper()
	for _, e := range events {
		if e["Event_type"] == "Table_map" {
			return strings.Fields(e["Info"])[1]
		}
	}
	t.Fatal("the file has no table map")
	return ""
}

// Some servers misstate the length of the number 251 in a compressed transaction's header, which has the sizes before and after.
func TestCompressedTransactionsOfEverySmallSize(t *testing.T) {
	t.Parallel()
	if !shared.mysql.MySQLAtLeast(8, 0, 20) {
		t.Skip("the server does not compress transactions")
	}
	f := newFixture(t, shared.mysql, "size")
	f.exec(t, "CREATE TABLE b (id INT PRIMARY KEY, v BLOB)")
	f.lead(t)
	statements, want := []string{"SET binlog_transaction_compression = ON"}, []string(nil)
	for n := range 400 {
		statements = append(statements, fmt.Sprintf("INSERT b VALUES (%d, LEFT(RANDOM_BYTES(200), %d))", n, n/2))
		want = append(want, fmt.Sprintf("insert b %d!", n))
	}
	f.exec(t, statements...)
	f.expect(t, strings.Join(want, ", "))
}
