package test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

func TestSourceFaults(t *testing.T) {
	t.Parallel()
	f := shared.withMySQL(rig.MySQL(t)).newFixture(t, "source").impatient("source.timeout")
	f.mysql.Exec(t, "CREATE DATABASE other", "CREATE TABLE other.traffic (data LONGBLOB)")
	r := f.startLinked(t, "a")
	r.Await(t, api.Streaming)
	// noticed requires that a fault ends a run.
	noticed := func(t *testing.T, fault func()) {
		t.Helper()
		before := failures(t, r.Replica)
		f.ledger.Sync(t, f.stream) // between two runs there would be nothing to break
		fault()
		r.AwaitMetric(t, "binlogd_errors_total", atLeast(before+1))
	}

	f.survive(t, "connection killed", func(t *testing.T, _ *rig.Writer) {
		noticed(t, func() { killDump(t, f.mysql, ".*") })
	})
	f.survive(t, "connection half-open", func(t *testing.T, _ *rig.Writer) {
		noticed(t, r.links["MySQL"].Strand)
		f.ledger.Sync(t, f.stream)
		r.links["MySQL"].Cut() // the server would wait for the stranded reader at its shutdown
	})
	f.survive(t, "server restarted", func(t *testing.T, _ *rig.Writer) {
		f.mysql.Stop(t)
		f.mysql.Start(t)
	})
	f.survive(t, "server killed", func(t *testing.T, _ *rig.Writer) {
		f.mysql.Kill(t)
		awaitError(t, r.Replica, r.links["MySQL"].Addr)
		f.mysql.Start(t)
	})

	step(t, "quiet tables while the binlog is purged", func(t *testing.T) {
		count := f.stream.Count(t)
		for range 3 {
			f.mysql.Exec(t, "INSERT INTO other.traffic VALUES ('x')", "FLUSH BINARY LOGS")
			f.awaitRecord(t)
			purgeBinlog(t, f.mysql)
		}
		f.expectCount(t, count)
		r.Kill(t) // so that only what was stored along the way can serve
		f.expireLeader(t)
		f.ledger.Insert(t, 3)
		r.Start(t)
		f.ledger.Audit(t, f.stream)
	})
	f.survive(t, "connection dropped under back-pressure", func(t *testing.T, _ *rig.Writer) {
		f.ledger.Sync(t, f.stream)
		// The first transaction fills binlogd's queue, and the second the sockets behind it. Both
		// are logged before it may read: its pings wait behind the first batch, and soon end the run.
		r.links["MySQL"].Refuse()
		const rows = 10_000
		last := f.ledger.Insert(t, rows)
		f.mysql.Exec(t, "INSERT INTO other.traffic VALUES (REPEAT('x', 12e6)), (REPEAT('y', 12e6))")
		r.links["NATS"].Throttle(64 << 10)
		r.links["MySQL"].Heal(t)
		f.stream.AwaitLast(t, f.db, rig.LedgerTable, event.Insert, func(e event.Event) bool { return tick(t, e) > last-rows })
		killDump(t, f.mysql, "^(Sending|Writing)")
		r.links["NATS"].Heal(t)
	})
}

// killDump has the server drop a reader whose state matches a pattern.
func killDump(t *testing.T, source *rig.MySQLServer, state string) {
	t.Helper()
	rig.Eventually(t, "a reader in state "+state, func() error {
		const query = "SELECT id AS id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%' AND state REGEXP ? ORDER BY id DESC"
		threads := source.Rows(t, query, state)
		if len(threads) == 0 {
			return fmt.Errorf("there are %v", source.Rows(t, "SHOW PROCESSLIST"))
		}
		_, err := source.DB.ExecContext(t.Context(), "KILL "+threads[0]["id"])
		return err
	})
}

// purgeBinlog removes all files but the last. A file stays while somebody reads it.
func purgeBinlog(t *testing.T, source *rig.MySQLServer) {
	t.Helper()
	rig.Eventually(t, "the binlog to be purged", func() error {
		files := source.Rows(t, "SHOW BINARY LOGS")
		if len(files) == 1 {
			return nil
		}
		_, err := source.DB.ExecContext(t.Context(), "PURGE BINARY LOGS TO ?", files[len(files)-1]["Log_name"])
		return errors.Join(err, fmt.Errorf("it has %d files", len(files)))
	})
}

// awaitRecord waits until the stream's last record covers all that the source has.
func (f *fixture) awaitRecord(t *testing.T) {
	t.Helper()
	stream, want := f.handle(t), f.mysql.GTIDs(t)
	rig.Eventually(t, "a record of "+want, func() error {
		msg, err := stream.GetLastMsgForSubject(t.Context(), f.recordSubject())
		if err != nil {
			return err
		}
		record, err := record.Decode[record.Record](msg.Data)
		if err == nil && record.Position.Done.String() != want {
			return fmt.Errorf("the last is %s", msg.Data)
		}
		return err
	})
}

// Two environments follow one pair of servers: one through an address that
// moves, and one that lists both hosts.
func TestSourceFailover(t *testing.T) {
	t.Parallel()
	shared.mysql.SkipWithoutGTIDs(t)
	first, second := rig.MySQL(t), rig.MySQL(t)
	second.Follow(t, first.Addr)
	address, toFirst := rig.NewProxy(t, first.Addr), rig.NewProxy(t, first.Addr)
	moving := shared.withMySQL(first).newFixture(t, "address").steady()
	listing := moving.sibling(t, "hosts").steady()
	moving.Settings["source.url"], listing.Settings["source.url"] = rig.SourceURL(address.Addr), rig.SourceURL(toFirst.Addr, second.Addr)
	envs, ledger := []*fixture{moving, listing}, moving.ledger
	second.CatchUp(t, first)
	for _, f := range envs {
		// A demotion must be sign enough that an address may move.
		f.Start(t, "a", rig.Settings{"source.recheck": "5m"}).Await(t, api.Streaming)
	}
	writeAndAudit := func(t *testing.T) {
		writer := ledger.StartWriter(t, writerPause)
		writer.Advance(t, 10)
		writer.Stop()
		for _, f := range envs {
			ledger.Audit(t, f.stream)
		}
	}
	const lacks = "lacks transactions that were already published"

	step(t, "a replica that is behind is waited for", func(t *testing.T) {
		second.StopReplication(t)
		writeAndAudit(t)
		toFirst.Refuse()
		address.Retarget(second.Addr)
		address.Cut()
		for _, f := range envs {
			if s := awaitError(t, f.Replicas[0], lacks); s.State != api.Connecting {
				t.Errorf("%s is %s, although the replica can catch up", f.Name, s.State)
			}
		}
		ledger.Insert(t, 3) // only the replica can pass these on
		second.StartReplication(t)
		second.CatchUp(t, first)
	})
	step(t, "the replica is promoted", func(t *testing.T) {
		first.Kill(t)
		second.Promote(t)
		ledger.MoveTo(second)
		writeAndAudit(t)
	})
	step(t, "a demoted server is left", func(t *testing.T) {
		first.Start(t)
		first.Follow(t, second.Addr)
		toFirst.Heal(t)
		second.Exec(t, "SET GLOBAL read_only = ON")
		first.CatchUp(t, second)
		first.Promote(t)
		ledger.MoveTo(first)
		address.Retarget(first.Addr) // the open connection stays healthy, and silent
		writeAndAudit(t)
	})
	step(t, "a server promoted too early is refused", func(t *testing.T) {
		second.Promote(t)
		second.Exec(t, "CREATE TABLE "+moving.db+".stray (id INT PRIMARY KEY)")
		toFirst.Refuse()
		address.Retarget(second.Addr)
		address.Cut()
		for _, f := range envs {
			awaitHalt(t, f.Replicas[0], lacks)
		}
		toFirst.Heal(t)
		address.Retarget(first.Addr)
		for _, f := range envs {
			f.Replicas[0].Post(t, "/v1/connect", "") // sooner than its own retry
		}
		writeAndAudit(t)
		for _, f := range envs {
			for _, m := range f.stream.Read(t, 1) {
				if m.Table == "stray" {
					t.Errorf("%s published %s from the server that it refused", f.Name, m.ID)
				}
			}
		}
	})
}
