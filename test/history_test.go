package test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

const otherHistory = "has another history"

// commitRows commits a transaction for each of the ids from first to last.
func (f *fixture) commitRows(t *testing.T, server *rig.MySQLServer, table string, first, last int, note string) {
	t.Helper()
	var statements []string
	for id := first; id <= last; id++ {
		statements = append(statements, fmt.Sprintf("INSERT %s.%s VALUES (%d, '%s')", f.db, table, id, note))
	}
	server.Exec(t, statements...)
}

// withTables adds the selected table t, and the unselected table beat.
func (f *fixture) withTables(t *testing.T) *fixture {
	t.Helper()
	f.mysql.Exec(t, "USE "+f.db, "CREATE TABLE t (id INT PRIMARY KEY, note TEXT)", "CREATE TABLE beat LIKE t")
	f.Settings["tables.exclude"] = f.db + ".beat"
	return f
}

func (f *fixture) awaitRow(t *testing.T, id int) {
	t.Helper()
	f.stream.AwaitLast(t, f.db, "t", event.Insert, func(e event.Event) bool { return string(e.Key) == fmt.Sprintf(`{"id":%d}`, id) })
}

// requireRows waits for row n of table t, and requires that the stream has the rows from 1 to n, once and in order.
func (f *fixture) requireRows(t *testing.T, n int) {
	t.Helper()
	f.awaitRow(t, n)
	var got, want []string
	for _, m := range f.stream.Read(t, n) {
		if m.Table == "t" && m.Op == event.Insert {
			got = append(got, string(m.Key))
		}
	}
	for id := 1; id <= n; id++ {
		want = append(want, fmt.Sprintf(`{"id":%d}`, id))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the stream has the rows %v, want 1 to %d", got, n)
	}
}

// awaitRead waits until the leader has read all that a server has.
func awaitRead(t *testing.T, r *rig.Replica, server *rig.MySQLServer) {
	t.Helper()
	want := server.GTIDs(t)
	r.AwaitStatus(t, "read "+want, func(s api.Status) bool { return s.Position == want })
}

func TestRestoredSourceHalts(t *testing.T) {
	t.Parallel()
	shared.mysql.SkipWithoutGTIDs(t)
	own := shared.withMySQL(rig.MySQL(t))
	crash := func(t *testing.T, f *fixture, r *rig.Replica) {
		r.Kill(t)
		f.expireLeader(t)
	}
	// Each case does what it will after the backup, and ends the leader.
	for name, afterBackup := range map[string]func(*testing.T, *fixture, *rig.Replica){
		"killed before its next record": func(t *testing.T, f *fixture, r *rig.Replica) {
			f.commitRows(t, f.mysql, "t", 11, 30, "same")
			f.awaitRow(t, 30)
			crash(t, f, r)
		},
		"stopped with an open XA transaction": func(t *testing.T, f *fixture, r *rig.Replica) {
			f.mysql.Exec(t, "XA START 'x'", "INSERT "+f.db+".t VALUES (0, '')", "XA END 'x'", "XA PREPARE 'x'")
			f.mysql.Exec(t, "FLUSH BINARY LOGS")
			f.commitRows(t, f.mysql, "t", 11, 30, "same")
			f.awaitRow(t, 30)
			stopCleanly(t, r)
		},
		"stopped after transactions with nothing to publish": func(t *testing.T, f *fixture, r *rig.Replica) {
			f.mysql.Exec(t, "FLUSH BINARY LOGS")
			f.commitRows(t, f.mysql, "beat", 11, 30, "same")
			awaitRead(t, r, f.mysql)
			stopCleanly(t, r)
		},
		"killed before it read anything from a new position": func(t *testing.T, f *fixture, r *rig.Replica) {
			r.Post(t, "/v1/disconnect", "")
			f.commitRows(t, f.mysql, "t", 11, 30, "same")
			if code, body := r.Request(t, "PUT", "/v1/position", `{"to":"latest"}`); code != 200 {
				t.Fatalf("%d %s", code, body)
			}
			r.Post(t, "/v1/connect", "")
			r.Await(t, api.Streaming)
			crash(t, f, r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := own.newFixture(t, "restored").steady().withTables(t)
			r := f.Start(t, "a")
			r.Await(t, api.Streaming)
			f.commitRows(t, f.mysql, "t", 1, 10, "same")
			backup := f.mysql.Backup(t)
			afterBackup(t, f, r)
			count := f.stream.Count(t)

			f.mysql.Restore(t, backup)
			if f.mysql.MariaDB {
				f.mysql.Exec(t, "DO SLEEP(1)") // it logs whole seconds, and these are the same rows under the same GTIDs
			}
			f.commitRows(t, f.mysql, "t", 11, 40, "same")
			r.Start(t)
			halt := r.Await(t, api.Halted).Error
			if !strings.Contains(halt, "restored from a backup") || !strings.Contains(halt, "position set latest") {
				t.Errorf("the halt lacks its cause or its remedy: %s", halt)
			}
			f.expectCount(t, count)

			code, body := r.Request(t, "PUT", "/v1/position", `{"to":"earliest","dry_run":true}`)
			if code != 200 || strings.Contains(string(body), "more may be skipped") {
				t.Fatalf("%d %s", code, body)
			}
			// It skips 30 transactions, but only 10 GTIDs.
			code, body = r.Request(t, "PUT", "/v1/position", `{"to":"latest"}`)
			if code != 200 || !strings.Contains(string(body), "more may be skipped") {
				t.Fatalf("%d %s", code, body)
			}
			f.commitRows(t, f.mysql, "t", 41, 41, "new")
			f.awaitRow(t, 41)
			f.expectCount(t, count+1)
		})
	}
}

// The twin has the same GTIDs, and on MariaDB the same times too.
func TestUnrelatedServerWithTheSameIdentityHalts(t *testing.T) {
	t.Parallel()
	shared.mysql.SkipWithoutGTIDs(t)
	first := rig.MySQL(t, "--server-id=7")
	twin := rig.MySQL(t, "--server-id=7")
	if !first.MariaDB {
		twin.Kill(t)
		first.CopyUUID(t, twin)
		twin.Start(t)
	}
	f := shared.withMySQL(first).newFixture(t, "twin").steady().withTables(t)
	rig.NewLedger(t, twin, f.db)
	twin.Exec(t, "USE "+f.db, "CREATE TABLE t (id INT PRIMARY KEY, note TEXT)", "CREATE TABLE beat LIKE t")
	r := f.Start(t, "a")
	r.Await(t, api.Streaming)
	write := func(server *rig.MySQLServer, rows int, note string) {
		statements := []string{"SET timestamp = 1800000000"}
		for id := range rows {
			statements = append(statements, fmt.Sprintf("INSERT %s.t VALUES (%d, '%s')", f.db, id+1, note))
		}
		server.Exec(t, statements...)
	}
	write(first, 20, "first")
	write(twin, 30, "twin")
	f.awaitRow(t, 20)
	stopCleanly(t, r)

	r.Set(rig.Settings{"source.url": twin.URL()})
	r.Start(t)
	if halt := r.Await(t, api.Halted).Error; !strings.Contains(halt, otherHistory) && first.MariaDB {
		t.Errorf("the halt is %s", halt)
	}
	f.expectCount(t, 20)
	runCheck(t, 1, f.Settings, rig.Settings{"source.url": twin.URL()}).expect(t, "fail .* position: .*"+otherHistory)

	expectProbeToFail(t, mergedSettings(f.Settings, rig.Settings{"source.url": twin.URL()}), otherHistory)
	f.Start(t, "b").Await(t, api.Streaming)
}

// Each kind of transaction is the last before a failover, to a replica that logs its rows in another way.
func TestFailoverRecognisesTheLastTransaction(t *testing.T) {
	t.Parallel()
	shared.mysql.SkipWithoutGTIDs(t)
	primary := rig.MySQL(t)
	replica := rig.MySQL(t, "--binlog-row-event-max-size=256")
	replica.Follow(t, primary.Addr)
	f := shared.withMySQL(primary).newFixture(t, "recognise").steady().withTables(t)
	primary.Exec(t, "USE "+f.db, "CREATE TABLE m (id INT) ENGINE = MyISAM",
		"CREATE TABLE v (id INT PRIMARY KEY, twice INT AS (id * 2), b BIT(3))")
	address := rig.NewProxy(t, primary.Addr)
	r := f.Start(t, "a", rig.Settings{"source.url": rig.SourceURL(address.Addr)})
	r.Await(t, api.Streaming)

	many := "INSERT t SELECT n + 99, REPEAT('x', 500) FROM " + rig.Numbers(301) + " ORDER BY n"
	for _, statements := range [][]string{
		{many},
		{"BEGIN", "INSERT t VALUES (1, 'slow')", "INSERT beat VALUES (1, '')", "DO SLEEP(1.1)", "COMMIT"},
		{"SET binlog_row_image = MINIMAL", "UPDATE t SET note = 'minimal' WHERE id = 1"},
		{"INSERT v (id, b) VALUES (1, 5)", "UPDATE v SET id = 2"},
		{"INSERT m VALUES (1)"},
		{"BEGIN", "INSERT t VALUES (2, '')", "SAVEPOINT s", "INSERT t VALUES (3, '')", "ROLLBACK TO s", "COMMIT"},
		{"XA START 'x'", "INSERT t VALUES (4, '')", "XA END 'x'", "XA PREPARE 'x'", "XA COMMIT 'x'"},
		{"INSERT beat VALUES (2, '')"},
		{"DROP TABLE m"},
	} {
		primary.Exec(t, append([]string{"USE " + f.db}, statements...)...)
		awaitRead(t, r, primary)
		replica.CatchUp(t, primary)
		for _, next := range []*rig.MySQLServer{replica, primary} {
			r.Post(t, "/v1/disconnect", "")
			address.Retarget(next.Addr)
			r.Post(t, "/v1/connect", "")
			if s := r.Status(t); !s.State.Publishes() {
				t.Fatalf("after %.60q it is %s: %s", statements, s.State, s.Error)
			}
		}
	}
	primary.Exec(t, "FLUSH BINARY LOGS")
	purgeBinlog(t, primary)
	r.Post(t, "/v1/connect", "")
	f.ledger.Audit(t, f.stream)
}

func TestAddressThatMovesIsFollowedUnderLoad(t *testing.T) {
	t.Parallel()
	shared.mysql.SkipWithoutGTIDs(t)
	old, next := rig.MySQL(t), rig.MySQL(t)
	next.Follow(t, old.Addr)
	address := rig.NewProxy(t, old.Addr)
	f := shared.withMySQL(old).newFixture(t, "moves").steady()
	r := f.Start(t, "a", rig.Settings{"source.url": rig.SourceURL(address.Addr), "source.recheck": "3s"})
	r.Await(t, api.Streaming)
	// The old primary never falls idle, and logs transactions that the new one will never have.
	rig.NewLedger(t, old, "monitor").StartWriter(t, writerPause/4).Advance(t, 5)
	f.ledger.Sync(t, f.stream)
	next.CatchUp(t, old)
	next.Promote(t)
	address.Retarget(next.Addr)

	f.ledger.MoveTo(next)
	f.ledger.Insert(t, 3)
	f.ledger.Audit(t, f.stream)
}

func TestRetiredDomainIsNoLoss(t *testing.T) {
	t.Parallel()
	if !shared.mysql.MariaDB {
		t.Skip("only MariaDB has domains")
	}
	own := shared.withMySQL(rig.MySQL(t))
	domain := 4
	begin := func(t *testing.T) (*fixture, *rig.Replica, func(id int)) {
		domain++
		f := own.newFixture(t, "domain").steady().withTables(t)
		r := f.Start(t, "a")
		r.Await(t, api.Streaming)
		write := func(id int) {
			f.mysql.Exec(t, fmt.Sprint("SET gtid_domain_id = ", domain), fmt.Sprintf("INSERT %s.t VALUES (%d, '')", f.db, id))
		}
		write(1)
		write(2)
		f.awaitRow(t, 2)
		return f, r, write
	}
	purge := func(t *testing.T) {
		own.mysql.Exec(t, "FLUSH BINARY LOGS")
		purgeBinlog(t, own.mysql)
	}
	retire := func(t *testing.T) {
		purge(t)
		own.mysql.Exec(t, fmt.Sprintf("FLUSH BINARY LOGS DELETE_DOMAIN_ID = (%d)", domain))
	}
	restart := func(t *testing.T, f *fixture, r *rig.Replica) {
		stopCleanly(t, r)
		r.Start(t)
		f.ledger.Audit(t, f.stream)
	}

	t.Run("while streaming", func(t *testing.T) {
		f, r, write := begin(t)
		retire(t)
		restart(t, f, r)
		purge(t)
		restart(t, f, r)
		stopCleanly(t, r)
		write(3) // the domain starts again from 1
		r.Start(t)
		f.awaitRow(t, 3)
	})
	// Three new rows take the domain past its old number, and one leaves it below.
	for _, c := range []struct {
		name                       string
		noticed, purged, streaming bool
		rows                       int
	}{
		{name: "after a purge", noticed: true, purged: true, rows: 3},
		{name: "before a purge", noticed: true, rows: 3},
		{name: "before a purge, below its old number", noticed: true, rows: 1},
		{name: "while streaming", noticed: true, streaming: true, rows: 3},
		{name: "while streaming, below its old number", noticed: true, streaming: true, rows: 1},
		{name: "with no replica running since before it was deleted", rows: 3},
		{name: "with no replica running since before it was deleted, up to its old number", rows: 2},
	} {
		t.Run("used again "+c.name, func(t *testing.T) {
			f, r, write := begin(t)
			if c.noticed {
				retire(t)
				restart(t, f, r)
			} else {
				stopCleanly(t, r)
				retire(t)
			}
			if c.purged {
				purge(t)
			}
			if c.noticed && !c.streaming {
				stopCleanly(t, r)
			}
			for i := range c.rows {
				write(3 + i)
			}
			if !c.streaming {
				r.Start(t)
			}
			f.awaitRow(t, 2+c.rows)
			stopCleanly(t, r)
			r.Start(t)
			r.Await(t, api.Streaming)
			write(3 + c.rows)
			f.requireRows(t, 3+c.rows)
		})
	}
	t.Run("while stopped", func(t *testing.T) {
		f, r, _ := begin(t)
		stopCleanly(t, r)
		retire(t)
		f.ledger.Insert(t, 3)
		r.Start(t)
		f.ledger.Audit(t, f.stream)
	})
	t.Run("with every trace purged, the remedy loses nothing", func(t *testing.T) {
		f, r, _ := begin(t)
		stopCleanly(t, r)
		retire(t)
		purge(t)
		f.ledger.Insert(t, 3)
		r.Start(t)
		halt := r.Await(t, api.Halted)
		advice := regexp.MustCompile("position set ([0-9][^`]+)`, which loses nothing").FindStringSubmatch(halt.Error)
		if advice == nil || !strings.Contains(halt.Remedy.Commands[0].Line, advice[1]) {
			t.Fatalf("the halt is %s, with the remedy %+v", halt.Error, halt.Remedy)
		}
		code, body := r.Request(t, "PUT", "/v1/position", `{"to":"`+advice[1]+`"}`)
		if code != 200 || strings.Contains(string(body), "more may be skipped") {
			t.Fatalf("%d %s", code, body)
		}
		f.ledger.Audit(t, f.stream)
	})
	t.Run("with changes unread, it halts", func(t *testing.T) {
		f, r, write := begin(t)
		stopCleanly(t, r)
		write(3)
		retire(t)
		r.Start(t)
		awaitHalt(t, r, "has purged")
		if code, body := r.Request(t, "PUT", "/v1/position", `{"to":"latest"}`); code != 200 {
			t.Fatalf("%d %s", code, body)
		}
		f.ledger.Audit(t, f.stream)
	})
}

func TestRestoreThatLosesAWholeDomainHalts(t *testing.T) {
	t.Parallel()
	if !shared.mysql.MariaDB {
		t.Skip("only MariaDB has domains")
	}
	f := shared.withMySQL(rig.MySQL(t)).newFixture(t, "restored").steady().withTables(t)
	r := f.Start(t, "a")
	r.Await(t, api.Streaming)
	backup := f.mysql.Backup(t)
	f.mysql.Exec(t, "SET gtid_domain_id = 9", "INSERT "+f.db+".t VALUES (1, '')", "SET gtid_domain_id = 0")
	f.awaitRow(t, 1)
	r.Kill(t)
	f.expireLeader(t)
	f.mysql.Restore(t, backup)
	r.Start(t)
	if halt := r.Await(t, api.Halted).Error; !strings.Contains(halt, "restored from a backup") || strings.Contains(halt, "loses nothing") {
		t.Errorf("the halt is %s", halt)
	}
}

func TestAFirstRunWhoseFirstTransactionIsSlowToArrive(t *testing.T) {
	t.Parallel()
	f := shared.withMySQL(rig.MySQL(t)).newFixture(t, "slow").steady().withTables(t)
	start := f.mysql.GTIDs(t)
	f.mysql.Exec(t, "INSERT "+f.db+".t SELECT n, REPEAT('x', 10000) FROM "+rig.Numbers(400)+" ORDER BY n")
	link := rig.NewProxy(t, f.mysql.Addr)
	link.Throttle(1 << 20) // so that the source is surveyed before there is any position to report
	f.Start(t, "a", rig.Settings{"source.url": rig.SourceURL(link.Addr), "source.start": start})
	f.awaitRow(t, 400)
}
