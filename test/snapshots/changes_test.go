package snapshots

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

const churnRows = 1200

// name spells a key so that the collation orders it otherwise than its bytes. It is SQL, of a number.
func name(n string) string {
	return fmt.Sprintf("CONCAT(ELT(1 + %[1]s %% 5, 'a', 'B', 'é', 'Z', '_'), %[1]s)", n)
}

// churn changes rows at random, with one statement for each turn. Each row has a serial number, which a key change keeps.
func churn(t *testing.T, f *fixture, seed uint64, image string, serials *atomic.Int64, turns <-chan struct{}) {
	random := rand.New(rand.NewPCG(seed, 0))
	key := func() string { return name(strconv.Itoa(random.IntN(churnRows + churnRows/4))) }
	pool := f.mysql.Open(t, f.Name)
	pace := time.NewTicker(5 * time.Millisecond)
	defer pace.Stop()
	for range turns {
		<-pace.C
		var statement string
		switch random.IntN(8) {
		case 0:
			statement = fmt.Sprintf("INSERT IGNORE INTO t VALUES (%s, %d, 0, 0, 'new')", key(), serials.Add(1))
		case 1:
			statement = "DELETE FROM t WHERE id = " + key()
		case 2, 3:
			statement = "UPDATE IGNORE t SET id = " + key() + " WHERE id = " + key()
		case 4:
			statement = "BEGIN; UPDATE t SET a = -1 WHERE id >= " + key() + " ORDER BY id LIMIT 50; ROLLBACK"
		default: // many rows, so that chunks meet them
			statement = fmt.Sprintf("UPDATE t SET %[1]c = %[1]c + 1 WHERE id >= %s ORDER BY id LIMIT 8", 'a'+random.IntN(2), key())
		}
		// A deadlock between the writers undoes a statement, which is as good as any other outcome.
		_, _ = pool.ExecContext(t.Context(), "SET binlog_row_image = "+image+"; "+statement)
	}
}

// TestSnapshotUnderChangesAndKills gives the writers so many turns for each chunk. On any machine, then, they
// cannot outrun the leader, and the snapshot cannot end before the last kill.
func TestSnapshotUnderChangesAndKills(t *testing.T) {
	t.Parallel()
	for seed, images := range [][]string{{"FULL", "FULL"}, {"MINIMAL", "NOBLOB"}} {
		t.Run(images[0], func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, shared.mysql,
				"CREATE TABLE t (id VARCHAR(20) PRIMARY KEY, serial_number INT, a INT, b INT, body TEXT) COLLATE utf8mb4_general_ci",
				"INSERT INTO t SELECT "+name("n")+", n, 0, 0, SHA2(n, 256) FROM "+rig.Numbers(churnRows))
			g := newGate(t, f)
			f.start(t).Start(t, "b").Await(t, api.Standby)

			var serials atomic.Int64
			var writers sync.WaitGroup
			turns := make(chan struct{}, 50)
			stop := sync.OnceFunc(func() { close(turns); writers.Wait() })
			defer stop()
			serials.Store(churnRows)
			for i, image := range images {
				writers.Go(func() { churn(t, f, uint64(2*seed+i), image, &serials, turns) })
			}
			// Ten are taken before it returns, and the others while the next chunk is read.
			write := func() {
				for range cap(turns) + 10 {
					turns <- struct{}{}
				}
			}
			id := f.ask(t, "t", `"rate": 500`)
			for chunk := range 15 {
				g.next(t)
				write()
				g.pass()
				if chunk%5 == 2 {
					killed := f.leader
					f.depose(t, killed.Kill)
					killed.Launch(t)
					f.leader = f.Await(t, api.Streaming)
				}
			}
			g.open()
			for range 5 {
				write()
			}
			s := f.awaitState(t, id, api.Done)
			stop()

			f.audit(t)
			requireReadOnce(t, f.events)
			if got := len(reads(f.events)); uint64(got) != s.Rows {
				t.Errorf("the stream has %d reads, and the snapshot counts %d", got, s.Rows)
			}
			first := slices.IndexFunc(f.events, func(m rig.Message) bool { return m.Op == event.Read })
			t.Logf("%d reads among %d events, from number %d on", s.Rows, len(f.events), first)
		})
	}
}

// requireReadOnce allows a second read of a key only after another row has taken it.
func requireReadOnce(t *testing.T, messages []rig.Message) {
	t.Helper()
	read, ids := map[string]bool{}, map[string]bool{}
	for _, m := range messages {
		var row struct{ ID json.RawMessage }
		switch {
		case ids[m.ID]:
			t.Fatalf("the id %s is used twice", m.ID)
		case m.Before != nil && (m.After == nil || slices.Contains(m.Changed, "id")):
			check(t, json.Unmarshal(m.Before, &row))
			delete(read, string(row.ID))
		case m.Op == event.Read:
			check(t, json.Unmarshal(m.Key, &row))
			if read[string(row.ID)] {
				t.Fatalf("the row %s is read twice", m.Key)
			}
			read[string(row.ID)] = true
		}
		ids[m.ID] = true
	}
}

// TestBusyRowsDoNotHoldItUp has one row locked throughout, and others changed in part during every SELECT.
func TestBusyRowsDoNotHoldItUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, wide...)
	g := newGate(t, f)
	uncommitted, err := f.mysql.Open(t, f.Name).BeginTx(t.Context(), nil)
	check(t, err)
	_, err = uncommitted.ExecContext(t.Context(), "UPDATE t SET v = -1 WHERE id = 50")
	check(t, err)
	g.passUntil(t, f, f.start(t).ask(t, "t"), api.Done, func() {
		f.exec(t, minimal, "UPDATE t SET v = v + 1 WHERE id IN (1, 2, 100, 101)")
	})
	check(t, uncommitted.Rollback())
	f.audit(t)
}

// TestACommitThatIsPublishedButNotYetVisible holds a commit back as semi-synchronous replication does.
func TestACommitThatIsPublishedButNotYetVisible(t *testing.T) {
	t.Parallel()
	f := newFixture(t, newServer(t), filled("t", 3)...).start(t)
	prefix := "SET GLOBAL rpl_semi_sync_master_"
	if f.mysql.MySQLAtLeast(8, 0, 26) {
		prefix = "SET GLOBAL rpl_semi_sync_source_"
		f.mysql.Unlogged(t, "INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'")
	} else if !f.mysql.MariaDB {
		f.mysql.Unlogged(t, "INSTALL PLUGIN rpl_semi_sync_master SONAME 'semisync_master.so'")
	}
	f.mysql.Exec(t, prefix+"wait_point = AFTER_SYNC", prefix+"timeout = 600000", prefix+"enabled = ON")
	committed, pool := make(chan error, 1), f.mysql.Open(t, f.Name)
	go func() {
		_, err := pool.ExecContext(t.Context(), "UPDATE t SET v = 1 WHERE id = 2")
		committed <- err
	}()
	f.events = append(f.events, f.cursor.Next(t))

	f.requireWait(t, func() {
		f.mysql.Exec(t, prefix+"enabled = OFF")
		check(t, <-committed)
	})
	if !f.mysql.MariaDB {
		return
	}

	// To a new run, an XA transaction that is prepared looks like one whose commit has been published.
	session, err := pool.Conn(t.Context())
	check(t, err)
	defer session.Close()
	xa := func(statements string) {
		_, err := session.ExecContext(t.Context(), statements)
		check(t, err)
	}
	xa("XA START 'x'; UPDATE t SET v = 2; XA END 'x'; XA PREPARE 'x'")
	f.requireWait(t, func() { xa("XA COMMIT 'x'") })
}

// requireWait takes a snapshot that must read nothing before commit. No other test may use the server.
func (f *fixture) requireWait(t *testing.T, commit func()) {
	t.Helper()
	id := f.ask(t, "t")
	f.awaitState(t, id, api.Running)
	questions := func() int {
		n, err := strconv.Atoi(f.mysql.Rows(t, "SHOW GLOBAL STATUS LIKE 'Questions'")[0]["Value"])
		check(t, err)
		return n
	}
	enough := questions() + 100
	f.await(t, id, "keep asking, and read nothing", func(s api.Snapshot) bool { return questions() > enough && s.Rows == 0 })
	commit()
	f.awaitState(t, id, api.Done)
	f.audit(t)
}

func TestDDLMidway(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql)
	g := newGate(t, f)
	f.start(t)
	for i, c := range []struct {
		statements []string
		failure    string
	}{
		{[]string{"ALTER TABLE %s ADD extra VARCHAR(9) DEFAULT 'new' FIRST, DROP v"}, ""},
		{[]string{"CREATE TABLE IF NOT EXISTS %s (id INT)"}, ""},
		{[]string{"TRUNCATE %s", "INSERT INTO %s VALUES (1, 1), (500, 1)"}, ""},
		{[]string{"ALTER TABLE %s ADD `primary key` INT COMMENT 'EXCHANGE PARTITION' /*!99999 , DROP PRIMARY KEY */"}, ""},
		{[]string{"ALTER TABLE %s MODIFY id VARCHAR(9)"}, "its key"},
		{[]string{"ALTER TABLE %s DROP PRIMARY KEY, DROP id, ADD id INT AUTO_INCREMENT PRIMARY KEY"}, "its key"},
		{[]string{"ALTER TABLE %s DROP KEY `PRIMARY`, DROP id, ADD id INT AUTO_INCREMENT KEY"}, "its key"},
		{[]string{"ALTER TABLE %s DROP /* old */ PRIMARY /* */ KEY, ADD /*!50100 PRIMARY */ KEY (id)"}, "its key"},
		{[]string{"CREATE TABLE %[1]s_new LIKE %[1]s", "RENAME TABLE %[1]s TO %[1]s_old, %[1]s_new TO %[1]s"}, "renamed"},
		{[]string{"DROP TABLE %s"}, "dropped"},
	} {
		// The statements come after the second chunk's SELECT, and then before it.
		for _, early := range []bool{false, true} {
			table := fmt.Sprintf("t%d_%t", i, early)
			f.unlogged(t, filled(table, 70)...)
			g.early.Store(early)
			id := f.ask(t, table)
			g.next(t)
			g.next(t)
			for _, statement := range c.statements {
				f.exec(t, fmt.Sprintf(statement, table))
			}
			if c.failure != "" {
				mention(t, g.passUntil(t, f, id, api.Failed, func() {}).Error, table, c.failure)
				continue
			}
			g.passUntil(t, f, id, api.Done, func() {})
			f.audit(t)
		}
	}
}
