package test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// awaitHeard returns once a standby has had an answer from the leader, after which it misses one.
func awaitHeard(t *testing.T, standby *rig.Replica) {
	t.Helper()
	standby.AwaitMetric(t, "binlogd_last_progress_timestamp_seconds", atLeast(1))
	first := standby.Metrics(t).Sum("binlogd_last_progress_timestamp_seconds")
	standby.AwaitMetric(t, "binlogd_last_progress_timestamp_seconds", atLeast(first+0.1))
}

func TestAFrozenLeaderIsReplacedLongBeforeItsLeaseEnds(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "frozen")
	f.Settings["etcd.lease_ttl"] = longLease
	a, b := f.startPair(t)
	awaitHeard(t, b)
	f.survive(t, "frozen", func(t *testing.T, _ *rig.Writer) {
		a.Freeze(t)
		b.Await(t, api.Streaming)
		a.Thaw(t)
		a.Await(t, api.Standby)
	})
}

// Each run reads the file of its key. A pipe that nobody writes to blocks that for good.
func TestAWedgedLeaderIsReplacedAndSaysWhy(t *testing.T) {
	t.Parallel()
	user := rig.NewUserNKey(t)
	login := rig.Settings{"nats.nkey_file": rig.WriteFile(t, user.Seed)}
	f := onNATS(t, shared, rig.Settings{"nats.user": "u", "nats.password": "p"},
		"authorization {timeout: 30, users: [{user: u, password: p}, {nkey: "+user.Public+"}]}")
	f.Settings["etcd.lease_ttl"] = longLease
	key := rig.WriteFile(t, user.Seed)
	a := f.Start(t, "a", rig.Settings{"nats.nkey_file": key})
	a.Await(t, api.Streaming)
	b := f.Start(t, "b", login)
	awaitReady(t, b)
	a.ExpectExit()

	f.survive(t, "wedged", func(t *testing.T, _ *rig.Writer) {
		orFatal(t, os.Remove(key), syscall.Mkfifo(key, 0o600))
		retryOrder(t, b, "/v1/connect", "")
		b.Await(t, api.Streaming)
	})
	if code, log := a.Wait(t), a.Log(t); code != 1 || !strings.Contains(log, "must be restarted") {
		t.Errorf("the wedged replica exits with %d, and has logged:\n%s", code, log)
	}
}
