package test

import (
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// A replica that has nothing more to send must not pass for a source that has nothing more.
func TestReplicaThatFallsBehind(t *testing.T) {
	t.Parallel()
	shared.mysql.SkipWithoutMetadata(t) // its account has only the replication grants
	shared.mysql.SkipWithoutGTIDs(t)
	primary, replica := rig.MySQL(t), rig.MySQL(t)
	for _, server := range []*rig.MySQLServer{primary, replica} {
		server.Unlogged(t, "REVOKE SELECT ON *.* FROM "+rig.User)
	}
	replica.Follow(t, primary.Addr)
	// MariaDB hides a replica's status from these grants, which leaves its primary's heartbeats to go by.
	replica.StopReplication(t)
	replica.Exec(t, replica.Worded("CHANGE REPLICATION SOURCE TO SOURCE_HEARTBEAT_PERIOD = 0.5"))
	replica.StartReplication(t)
	f := shared.withMySQL(primary).newFixture(t, "behind").steady()
	replica.CatchUp(t, primary)
	r := f.Start(t, "a", rig.Settings{"source.url": replica.URL()})
	r.Await(t, api.Streaming)

	awaitBehind := func(t *testing.T, cause string) {
		t.Helper()
		if s := r.Await(t, api.Behind); s.EnvState != api.Behind || !strings.Contains(s.Error, cause) {
			t.Errorf("the environment is %s, with the error %q", s.EnvState, s.Error)
		}
		r.AwaitMetric(t, "binlogd_state", is(1), "state=behind")
		awaitGrowingLag(t, r)
	}
	awaitRecovery := func(t *testing.T) {
		t.Helper()
		f.ledger.Audit(t, f.stream)
		r.AwaitStatus(t, "stream without lag", func(s api.Status) bool { return s.State == api.Streaming && s.LagSeconds == 0 && s.Error == "" })
	}

	step(t, "stopped", func(t *testing.T) {
		replica.StopReplication(t)
		f.ledger.Insert(t, 1)
		awaitBehind(t, "replication is not running")
		// A new leader knows it from the start, and a replica need not be read-only.
		replica.Exec(t, "SET GLOBAL read_only = OFF")
		stopCleanly(t, r)
		r.Start(t)
		awaitBehind(t, "replication is not running")
		replica.Exec(t, "SET GLOBAL read_only = ON")
		replica.StartReplication(t)
		awaitRecovery(t)
	})
	step(t, "blocked", func(t *testing.T) {
		lock, err := replica.DB.BeginTx(t.Context(), nil)
		must(t, err)
		_, err = lock.ExecContext(t.Context(), "SELECT tick FROM "+f.db+".clock LOCK IN SHARE MODE")
		must(t, err)
		writer := f.ledger.StartWriter(t, writerPause)
		awaitBehind(t, "blocked, delayed or too slow")
		writer.Stop()
		must(t, lock.Rollback())
		awaitRecovery(t)
	})
	step(t, "delayed, with the primary listed", func(t *testing.T) {
		toPrimary := rig.NewProxy(t, primary.Addr)
		toPrimary.Refuse()
		stopCleanly(t, r)
		replica.StopReplication(t)
		replica.Exec(t, replica.Worded("CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 3600, SOURCE_HEARTBEAT_PERIOD = 0.5"))
		replica.StartReplication(t)
		r.Set(rig.Settings{"source.url": rig.SourceURL(replica.Addr, toPrimary.Addr)})
		r.Start(t)
		writer := f.ledger.StartWriter(t, writerPause)
		awaitBehind(t, "blocked, delayed or too slow")
		writer.Stop()
		toPrimary.Heal(t)
		awaitRecovery(t)
	})
	step(t, "promoted with its replication only stopped", func(t *testing.T) {
		stopCleanly(t, r)
		replica.StopReplication(t)
		replica.Exec(t, replica.Worded("CHANGE REPLICATION SOURCE TO SOURCE_DELAY = 0"))
		replica.StartReplication(t)
		replica.CatchUp(t, primary)
		replica.StopReplication(t)
		// A statement of its own does not make it a primary, for an old environment or a new one.
		replica.Exec(t, "SET GLOBAL read_only = OFF", "FLUSH PRIVILEGES")
		r.Set(rig.Settings{"source.url": replica.URL()})
		r.Start(t)
		awaitRead(t, r, replica)
		awaitBehind(t, "replication is not running")
		first := shared.withMySQL(primary).newFixture(t, "first").steady().Start(t, "a", rig.Settings{"source.url": replica.URL()})
		first.Await(t, api.Behind)
		stopCleanly(t, first)
		f.ledger.MoveTo(replica)
		awaitRecovery(t)
	})
}

func TestReplicaThatDoesNotLogWhatItApplies(t *testing.T) {
	t.Parallel()
	shared.mysql.SkipWithoutGTIDs(t)
	primary, replica := rig.MySQL(t), rig.MySQL(t, "--skip-log-slave-updates", "--loose-slave-preserve-commit-order=OFF")
	f := shared.withMySQL(primary).newFixture(t, "unlogged").steady()
	f.Settings["source.url"] = replica.URL()
	r := f.Start(t, "a")
	r.Await(t, api.Streaming)

	replica.Follow(t, primary.Addr)
	replica.Exec(t, "SET GLOBAL read_only = OFF") // as both servers are by default
	const cause = "keeps what it applies out of its binlog"
	awaitHalt(t, r, cause)
	runCheck(t, 1, f.Settings).expect(t, "fail .*"+cause)
}
