package transactions

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
)

// keepLog makes MariaDB log what the transaction goes on to roll back. A change to MyISAM does so too,
// but MySQL, with GTIDs, allows one only before a transaction's first change to InnoDB.
const keepLog = "CREATE TEMPORARY TABLE scratch (id INT)"

func TestOnlyWhatCommitsIsPublished(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, "rollback")
	f.lead(t)
	create := "create copy"
	if f.mysql.Is57() {
		create += "!" // it logs the rows as a transaction of their own
	}
	cases := []struct {
		name string
		sql  []string
		want string
	}{
		{"nested savepoints", []string{
			"BEGIN", keepLog, insert("t", 1), "SAVEPOINT a", insert("t", 90), "SAVEPOINT b", insert("t", 91), "ROLLBACK TO b", insert("t", 92),
			"ROLLBACK TO A", insert("t", 93), "ROLLBACK TO a", insert("t", 2), "SAVEPOINT c", insert("t", 3), "RELEASE SAVEPOINT c", "COMMIT",
		}, "insert t 1, insert t 2, insert t 3!"},
		{"a savepoint set again", []string{
			"BEGIN", keepLog, insert("t", 4), "SAVEPOINT `a``b`", insert("t", 5),
			"SAVEPOINT `a``b`", insert("t", 90), "ROLLBACK TO `a``b`", "COMMIT",
		}, "insert t 4, insert t 5!"},
		{"a savepoint before the first change", []string{
			"BEGIN", "SAVEPOINT a", insert("t", 90), keepLog, "ROLLBACK TO a", insert("t", 6), "COMMIT",
		}, "insert t 6!"},
		{"a savepoint under another spelling", []string{
			"BEGIN", insert("m", 1), insert("t", 7), "SAVEPOINT `Étape`", insert("t", 90), keepLog, "ROLLBACK TO etape", "COMMIT",
		}, "insert m 1!, insert t 7!"},
		{"a rollback", []string{"BEGIN", insert("t", 90), keepLog, "ROLLBACK"}, ""},
		{"MyISAM outlives a rollback", []string{"BEGIN", insert("m", 2, 3), insert("t", 90), "ROLLBACK"}, "insert m 2, insert m 3!"},
		{"MyISAM commits by itself", []string{
			"BEGIN", insert("m", 4), insert("t", 8), "DELETE FROM t WHERE id = 1", "COMMIT",
		}, "insert m 4!, insert t 8, delete t 1!"},
		{"CREATE TABLE SELECT", []string{
			"CREATE TABLE copy (PRIMARY KEY (id)) SELECT id FROM t WHERE id < 4 ORDER BY id", "CREATE TABLE bare SELECT id FROM t WHERE id < 0",
		}, create + ", insert copy 2, insert copy 3!, create bare!"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			f.exec(t, c.sql...)
			f.expect(t, c.want)
		})
	}
	fail := func(t *testing.T, statement string) {
		if _, err := f.mysql.Open(t, f.Name).ExecContext(t.Context(), statement); err == nil {
			t.Fatalf("%s succeeds", statement)
		}
	}
	t.Run("a statement that fails halfway", func(t *testing.T) {
		fail(t, insert("t", 90, 2))
		fail(t, insert("m", 5, 1))
		f.expect(t, "insert m 5!")
	})
	t.Run("CREATE TABLE SELECT into MyISAM", func(t *testing.T) {
		f.exec(t, "CREATE TABLE plain (id INT PRIMARY KEY) ENGINE = MyISAM", "INSERT plain SELECT 1")
		want := "create plain!, insert plain 1!"
		if f.mysql.MariaDB { // MySQL refuses it under GTIDs
			f.exec(t, "CREATE OR REPLACE TABLE plain (PRIMARY KEY (id)) ENGINE = MyISAM SELECT 2 AS id")
			want += ", drop plain, create plain, insert plain 2!"
		}
		f.expect(t, want)
	})
	if f.mysql.MariaDB {
		t.Run("a failed CREATE OR REPLACE drops the table", func(t *testing.T) {
			fail(t, "CREATE OR REPLACE TABLE copy (PRIMARY KEY (id)) SELECT 1 AS id FROM t")
			f.expect(t, "drop copy!")
		})
		t.Run("MyISAM inside what is rolled back", func(t *testing.T) {
			f.exec(t, "BEGIN", insert("t", 9), "SAVEPOINT a", insert("t", 90), insert("m", 6), "ROLLBACK TO a", "COMMIT",
				"BEGIN", insert("t", 91), insert("m", 7), "ROLLBACK")
			f.expect(t, "insert m 6!, insert t 9!, insert m 7!")
		})
		requireLogged(t, "Query ROLLBACK;")
		requireLogged(t, "ROLLBACK TO `etape`")
	}
}

func TestALargeTransactionIsHeldOnDisk(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, "spool")
	dir := filepath.Join(t.TempDir(), "spool")
	check(t, os.Mkdir(dir, 0o700))
	f.Settings["spool_dir"] = dir
	r := f.lead(t)
	check(t, os.Remove(dir))

	// Both the part that commits and the part that does not are over 4 MiB.
	const rows, size = 9, 500_000
	body := func(id int) string { return strings.Repeat(fmt.Sprint(id%10), size) }
	fill := func(from int) (statements []string) {
		for id := from; id < from+rows; id++ {
			statements = append(statements, fmt.Sprintf("INSERT t VALUES (%d, REPEAT('%d', %d))", id, id%10, size))
		}
		return statements
	}
	statements := append(append([]string{"BEGIN"}, fill(1)...), "SAVEPOINT a")
	f.exec(t, append(append(statements, fill(100)...), keepLog, "ROLLBACK TO a", insert("t", 50), "COMMIT")...)

	if s := r.Await(t, api.Halted); !strings.Contains(s.Error, "spool_dir") {
		t.Fatalf("without its directory, the halt is %q", s.Error)
	}
	// A standby with a sound disk takes over unasked.
	dir = t.TempDir()
	f.Settings["spool_dir"] = dir
	f.lead(t)
	want := ""
	for id := 1; id <= rows; id++ {
		want += fmt.Sprintf("insert t %d, ", id)
	}
	for _, m := range f.expect(t, want+"insert t 50!")[:rows] {
		if value(t, m.After) != body(id(t, m.Event)) {
			t.Errorf("%s has another value than was inserted", m.ID)
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("spool_dir holds %v, %v", left, err)
	}
}
