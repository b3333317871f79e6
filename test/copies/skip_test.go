package copies

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

func asStatements(statements ...string) []string {
	return slices.Concat([]string{"SET binlog_format = STATEMENT"}, statements, []string{"SET binlog_format = ROW"})
}

func minimal(statement string) []string {
	return []string{"SET binlog_row_image = MINIMAL", statement, "SET binlog_row_image = DEFAULT"}
}

// misspelt is a transaction that halts for its savepoint. The temporary table makes MariaDB log what it rolls back.
func misspelt(id int) []string {
	return []string{
		"BEGIN", fmt.Sprintf("INSERT a VALUES (%d, 0)", id), "SAVEPOINT `ß`", "INSERT a VALUES (-1, 0)",
		"CREATE TEMPORARY TABLE scratch (id INT)", "ROLLBACK TO `s`", "COMMIT",
	}
}

// awaitHalt returns the transaction that a halt names.
func (f *fixture) awaitHalt(t *testing.T, cause string) string {
	t.Helper()
	status := f.replica.AwaitStatus(t, "a halt for: "+cause, func(s api.Status) bool {
		return s.EnvState == api.Halted && strings.Contains(s.Error, cause)
	})
	works := cause != "without all of its key" || f.server.HasMetadata(t)
	if strings.Contains(status.Error, "`binlogd position skip --all`") != works {
		t.Errorf("the halt must offer --all just if that works, which is %t: %s", works, status.Error)
	}
	return regexp.MustCompile("position skip ([^`]+)`").FindStringSubmatch(status.Error)[1]
}

func (f *fixture) skipAll(t *testing.T, flags ...string) api.Listing {
	t.Helper()
	var moved api.Moved
	check(t, json.Unmarshal([]byte(f.command(t, append([]string{"position", "skip", "--all", "--json"}, flags...)...)), &moved))
	return *moved.Listing
}

// agreeToSkipAll answers the command's question after meanwhile has run, and returns what the command has shown.
func (f *fixture) agreeToSkipAll(t *testing.T, meanwhile func()) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), rig.Binary(t), "position", "skip", "--all")
	cmd.Env = f.Settings.Environ()
	stdin, err := cmd.StdinPipe()
	check(t, err)
	stderr, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	shown, err := bufio.NewReader(stderr).ReadString('?')
	if err != nil {
		t.Fatalf("the command asked nothing: %s", shown)
	}
	meanwhile()
	_, err = io.WriteString(stdin, "y\n")
	check(t, err)
	rest, _ := io.ReadAll(stderr)
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%v: %s", err, rest)
	}
	return shown
}

func (f *fixture) refuses(t *testing.T, body string, code int, text string) {
	t.Helper()
	if got, answer := f.replica.Request(t, http.MethodPut, "/v1/position", body); got != code || !strings.Contains(string(answer), text) {
		t.Errorf("%s was answered with %d %s, want %d and %q", body, got, answer, code, text)
	}
}

// story describes the news: each change by its table and new id, and each notice of a stale table.
func (f *fixture) story(t *testing.T) (lines []string) {
	t.Helper()
	for _, m := range f.news(t) {
		var e struct{ After struct{ ID int } }
		switch m.Op {
		case event.NoticeOp:
			if line := describe(t, m); strings.Contains(line, "stale") {
				lines = append(lines, line)
			}
		case event.Insert, event.Update, event.Delete:
			check(t, json.Unmarshal(m.data, &e))
			lines = append(lines, fmt.Sprint(m.Table.Table, " ", e.After.ID))
		}
	}
	return lines
}

func (f *fixture) expectStory(t *testing.T, want ...string) {
	t.Helper()
	got := f.story(t)
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			t.Fatalf("from message %d on, the stream has %q, want %q", i, got[i:min(i+8, len(got))], want[i:min(i+8, len(want))])
		}
	}
}

// The tests that count notices run alone, since an ALTER in any database adds one.
func TestSkipAllPassesOverABatchJobAndNothingElse(t *testing.T) {
	if logsCascades(mysql) {
		t.Skip("the server logs cascaded rows itself")
	}
	const size = 2000
	f := newFixture(t, mysql, parent("a"), child("b", "a", "ON DELETE CASCADE"), parent("c"), parent("good"),
		"CREATE TABLE d (id INT PRIMARY KEY DEFAULT 1, n INT)", fill("a", "n, 0", 20), fill("b", "n, n", 20))
	f.Settings["nats.partitions"] = "2"
	f.start(t)
	s := newStore()
	f.keep(t, s).awaitReady(t)
	f.news(t)
	f.refuses(t, `{"all": true}`, http.StatusConflict, "has not halted on a transaction")

	var job []string
	want := []string{"a stale skipped", "b stale skipped"}
	for i := range size {
		job = append(job, asStatements("UPDATE a SET n = n + 1 WHERE id = 0 AND 'private' <> ''")...)
		job = append(job, fmt.Sprintf("INSERT good VALUES (%d, 0)", i))
		want = append(want, fmt.Sprint("good ", i))
		switch i {
		case 100: // its rows go with its statement
			job = append(job, "SET binlog_format = MIXED", "BEGIN", "INSERT c VALUES (1, LENGTH(UUID()))", "DELETE FROM a WHERE id = 5",
				"COMMIT", "SET binlog_format = ROW")
			want = append(want, "a stale skipped", "b stale skipped", "c stale skipped")
		case size / 2:
			job = append(job, minimal("INSERT d (n) VALUES (1)")...)
			want = append(want, "d stale skipped")
		}
	}
	// A copy that had read the table again before this row's event would end up with the wrong n.
	job = append(job, "UPDATE a SET n = 7 WHERE id = 1")
	f.exec(t, append(job, asStatements("UPDATE a SET n = 8 WHERE id = 1")...)...)
	want = append(want, "a 1", "a stale skipped", "b stale skipped")

	first := f.awaitHalt(t, "logged as a statement")
	listing := f.skipAll(t, "--dry-run")
	tables := []string{f.Name + ".a", f.Name + ".c"}
	listing.Tables = slices.DeleteFunc(listing.Tables, func(name string) bool { return name == f.Name+".b" }) // some servers map children
	if len(listing.Transactions) != size+2 || listing.Transactions[0] != first || !slices.Equal(listing.Tables, tables) ||
		listing.AnyTable || listing.Incomplete != "" || listing.First.IsZero() || listing.Last.Before(listing.First) {
		t.Fatalf("%d transactions are listed, want %d from %s: %.200v", len(listing.Transactions), size+2, first, listing.Tables)
	}
	f.refuses(t, `{"all": true, "listed": "2002-0123456789abcdef"}`, http.StatusConflict, "not those that were listed")
	f.refuses(t, `{"all": true, "listed": "x"}`, http.StatusBadRequest, "not the id of a listing")
	f.refuses(t, `{"all": true, "to": "latest"}`, http.StatusBadRequest, "or else")

	shown := f.agreeToSkipAll(t, func() { f.exec(t, asStatements("INSERT c VALUES (2, 0)")...) })
	t.Log("\n" + shown)
	if !strings.Contains(shown, "2002 transaction(s)") || !strings.Contains(shown, first) || strings.Count(shown, "\n") > 20 ||
		strings.Contains(shown, "private") {
		t.Errorf("the command has shown:\n%s", shown)
	}

	other := f.awaitHalt(t, "without all of its key")
	f.crash(t)
	f.replica = f.Start(t, "successor")
	f.awaitHalt(t, "without all of its key")
	f.command(t, "position", "skip", other, "--yes")

	if late := f.awaitHalt(t, f.Name+".c was logged as a statement"); slices.Contains(listing.Transactions, late) {
		t.Errorf("the successor has halted on %s, which was listed", late)
	}
	if rest := f.skipAll(t, "--yes"); len(rest.Transactions) != 1 {
		t.Errorf("the second order has skipped %q, want only what was written after the listing", rest.Transactions)
	}
	f.expectStory(t, append(want, "c stale skipped")...)
	f.agree(t, s)
}

func TestSkipAllTakesALongJobInParts(t *testing.T) {
	const most = 10_000
	f := newFixture(t, installed, parent("a"), "INSERT a VALUES (1, 0)").start(t)
	f.exec(t, "CREATE PROCEDURE job(count INT) WHILE count > 0 DO UPDATE a SET n = n + 1; SET count = count - 1; END WHILE")
	f.exec(t, append(asStatements(fmt.Sprintf("CALL job(%d)", most+3)), "INSERT a VALUES (2, 0)")...)
	first := f.awaitHalt(t, "logged as a statement")
	part := f.skipAll(t, "--yes")
	if len(part.Transactions) != most || !strings.Contains(part.Incomplete, "--all` again") {
		t.Fatalf("the first order has skipped %d transactions, and says %q", len(part.Transactions), part.Incomplete)
	}
	f.crash(t) // at any point of the list
	f.replica = f.Start(t, "successor")
	f.replica.AwaitStatus(t, "the next halt", func(s api.Status) bool {
		return s.EnvState == api.Halted && !strings.Contains(s.Error, first+"`")
	})
	standby := f.Start(t, "standby")
	standby.AwaitStatus(t, "know of the halt", func(s api.Status) bool { return s.EnvState == api.Halted && s.Position != "" })
	if rest := f.skipAll(t, "--yes", "--admin", standby.URL); len(rest.Transactions) != 3 || rest.Incomplete != "" {
		t.Fatalf("the second order has skipped %d transactions, and says %q", len(rest.Transactions), rest.Incomplete)
	}
	f.expectStory(t, append(slices.Repeat([]string{"a stale skipped"}, 4), "a 2")...)
}

func TestSkipAllGivesNoticeBeforeAForeignKeyGoes(t *testing.T) {
	t.Parallel()
	if logsCascades(installed) {
		t.Skip("the server logs cascaded rows itself")
	}
	f := newFixture(t, installed, parent("a"), child("b", "a", "ON DELETE CASCADE"), parent("first"), parent("good"),
		"INSERT a VALUES (1, 0), (2, 0)", "INSERT b VALUES (1, 1)").start(t)
	f.exec(t, slices.Concat(
		asStatements("INSERT first VALUES (1, 0)", "DELETE FROM a WHERE id = 1"),
		[]string{"INSERT good VALUES (1, 0)", "ALTER TABLE b DROP FOREIGN KEY " + installed.Value(t,
			"SELECT CONCAT('`', constraint_name, '`') FROM information_schema.referential_constraints WHERE constraint_schema = ?", f.Name)},
		asStatements("DELETE FROM a WHERE id = 2"))...)
	f.awaitHalt(t, "logged as a statement")
	f.skipAll(t, "--yes")
	f.expectStory(t, "first stale skipped", "a stale skipped", "b stale skipped", "good 1", "a stale skipped")
}

func TestSkipAllEndsWhenTheSourceHasLostWhatWasListed(t *testing.T) {
	t.Parallel()
	mysql.SkipWithoutMetadata(t)
	mysql.SkipWithoutGTIDs(t)
	server := rig.MySQL(t)
	f := newFixture(t, server, parent("first"), parent("a"), parent("good"), "CREATE TABLE d (id INT PRIMARY KEY DEFAULT 1, n INT)")
	f.Settings["nats.partitions"] = "2"
	f.start(t)
	// A halt for another cause keeps the run in the middle of the list, where a has had no notice yet.
	f.exec(t, append(asStatements("INSERT first VALUES (1, 0)", "INSERT a VALUES (1, 0)"), minimal("INSERT d (n) VALUES (1)")...)...)
	backup := server.Backup(t)
	f.exec(t, asStatements("INSERT a VALUES (2, 0)")...)
	f.awaitHalt(t, "logged as a statement")
	listing := f.skipAll(t, "--yes")
	other := f.awaitHalt(t, "without all of its key")

	f.crash(t)
	server.Restore(t, backup)
	rig.Eventually(t, "the next second", func() error {
		if time.Since(listing.Last) < time.Second { // MariaDB logs whole seconds
			return errors.New("it is the second of the listing")
		}
		return nil
	})
	f.exec(t, "INSERT good VALUES (1, 0)") // it takes the GTID of the last that was listed
	f.replica = f.Start(t, "successor")
	f.awaitHalt(t, "without all of its key")
	f.command(t, "position", "skip", other, "--yes")
	if got := f.story(t); !slices.Contains(got, "good 1") || !slices.Contains(got, "a stale skipped") {
		t.Errorf("the stream has %q, want the new row of good, and a notice for a", got)
	}
}

func TestSkipAllTakesOtherCauses(t *testing.T) {
	for _, c := range []struct {
		cause, table, partitions string
		applies                  bool
		fault                    func(i int) []string
	}{
		{"savepoint", parent("a"), "0", mysql.MariaDB, misspelt},
		{"changed part", "CREATE TABLE a (id INT PRIMARY KEY, j JSON) SELECT 1 id, JSON_ARRAY(1, REPEAT('x', 99)) j", "0",
			mysql.MySQLAtLeast(8), func(i int) []string {
				return append([]string{"SET binlog_row_value_options = PARTIAL_JSON"},
					minimal(fmt.Sprintf("UPDATE a SET j = JSON_SET(j, '$[0]', %d)", i+2))...)
			}},
		{"without any column", "CREATE TABLE a (n INT DEFAULT 1, UNIQUE (n), id CHAR(36) PRIMARY KEY DEFAULT 'x')", "0", mysql.MariaDB,
			func(int) []string {
				return append(minimal("INSERT a VALUES ()"), "SET sql_log_bin = 0", "DELETE FROM a", "SET sql_log_bin = 1")
			}},
		{"without all of its key", "CREATE TABLE a (id INT, k INT DEFAULT 1, PRIMARY KEY (id, k))", "2", true,
			func(i int) []string { return minimal(fmt.Sprintf("INSERT a (id) VALUES (%d)", i)) }},
	} {
		t.Run(c.cause, func(t *testing.T) {
			t.Parallel()
			if !c.applies {
				t.Skip("the server does not log that")
			}
			f := newFixture(t, mysql, c.table, parent("good"))
			f.Settings["nats.partitions"] = c.partitions
			f.start(t)
			for i := range 3 {
				f.exec(t, append(c.fault(i), fmt.Sprintf("INSERT good VALUES (%d, 0)", i))...)
			}
			f.awaitHalt(t, c.cause)
			if c.partitions != "0" && !mysql.HasMetadata(t) {
				f.refuses(t, `{"all": true}`, http.StatusConflict, "pass over it alone")
				return
			}
			if got := f.skipAll(t, "--yes").Transactions; len(got) != 3 {
				t.Fatalf("the order has skipped %q, want 3 transactions", got)
			}
			f.expectStory(t, "a stale skipped", "good 0", "good 1", "a stale skipped", "good 2")
		})
	}
}

// It runs alone, since an environment that began between a prepare and its commit would call all its tables stale.
func TestSkipAllTakesBothHalvesOfAnXATransaction(t *testing.T) {
	f := newFixture(t, mysql, parent("a"), parent("good")).start(t)
	xa := func(i int, statement string) []string {
		xid := fmt.Sprintf("'%s-%d'", f.Name, i)
		return []string{"XA START " + xid, fmt.Sprintf(statement, i), "XA END " + xid, "XA PREPARE " + xid, "XA COMMIT " + xid}
	}
	for i := range 3 {
		f.exec(t, append(asStatements(xa(i, "INSERT a VALUES (%d, 0)")...), xa(i+10, "INSERT good VALUES (%d, 0)")...)...)
	}
	f.awaitHalt(t, "logged as a statement")
	if got := f.skipAll(t, "--yes"); len(got.Transactions) != 6 || !got.AnyTable {
		t.Fatalf("the order has skipped %+v, want 3 prepares and their commits", got)
	}
	// The last notice must follow the last commit, which does not name its tables.
	f.expectStory(t, "a stale skipped", "good 10", "good 11", "a stale skipped", "a stale skipped", "good stale skipped", "good 12")
}

func TestSkipAllRefusesACauseThatCannotBeSearchedFor(t *testing.T) {
	t.Parallel()
	f := newFixture(t, installed, parent("a")).start(t)
	f.command(t, "disconnect")
	installed.Unlogged(t, "CREATE TABLE "+f.Name+".unlogged (id INT)")
	f.exec(t, "INSERT unlogged VALUES (1)", "DROP TABLE unlogged")
	f.refuses(t, `{"all": true}`, http.StatusConflict, "has not halted on a transaction")
	f.replica.Request(t, http.MethodPost, "/v1/connect", "{}")
	if halt := f.replica.Await(t, api.Halted).Error; !strings.Contains(halt, "is unknown") || strings.Contains(halt, "--all") {
		t.Errorf("the halt is: %s", halt)
	}
	f.refuses(t, `{"all": true}`, http.StatusConflict, "cannot be searched for the cause")
}
