package test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// longLease outlasts rig.Patience, so its expiry cannot explain a change of leader.
const longLease = "5m"

// patient returns limits that a busy machine does not reach. A request to etcd gets a quarter of the lease.
func patient() rig.Settings {
	return rig.Settings{"source.timeout": "30s", "nats.timeout": "30s", "etcd.lease_ttl": longLease}
}

// steady keeps a busy machine from ending a run or a term. A test needs it if it
// gives an order only once, or counts on who leads.
func (f *fixture) steady() *fixture {
	maps.Copy(f.Settings, patient())
	return f
}

// impatient is steady, but for the one timeout that the test is about.
func (f *fixture) impatient(timeout string) *fixture {
	f.steady().Settings[timeout] = "1s"
	return f
}

// startPair starts a leader and then a standby.
func (f *fixture) startPair(t *testing.T) (a, b *rig.Replica) {
	t.Helper()
	a = f.Start(t, "a")
	a.Await(t, api.Streaming)
	b = f.Start(t, "b")
	awaitReady(t, b)
	return a, b
}

// awaitStandbys waits until r knows of n standbys. It hears of one later than that one does itself.
func awaitStandbys(t *testing.T, r *rig.Replica, n int) {
	t.Helper()
	r.AwaitStatus(t, fmt.Sprintf("see %d standbys", n), func(s api.Status) bool {
		return n == len(slices.DeleteFunc(s.Members, func(m api.Member) bool { return m.State != api.Standby || m.Leader }))
	})
}

// awaitServerID waits until r streams and has its id, which reaches the status by way of etcd.
func awaitServerID(t *testing.T, r *rig.Replica) uint32 {
	t.Helper()
	streaming := func(s api.Status) bool { return s.State == api.Streaming && s.ServerID != 0 }
	return r.AwaitStatus(t, "stream under a server id", streaming).ServerID
}

// retryOrder repeats an order until it is carried out. It is for replicas whose lease is short enough to lapse on a busy machine.
func retryOrder(t *testing.T, r *rig.Replica, path, body string) {
	t.Helper()
	rig.Eventually(t, r.Name+" to carry out "+path, func() error {
		if code, answer := r.Request(t, http.MethodPost, path, body); code != http.StatusOK {
			return fmt.Errorf("%d: %s", code, answer)
		}
		return nil
	})
}

// step runs a subtest on which the later ones depend.
func step(t *testing.T, name string, run func(*testing.T)) {
	t.Helper()
	if !t.Run(name, run) {
		t.FailNow()
	}
}

// survive runs a fault, from its start to its end, under a writer, and then audits the stream.
func (f *fixture) survive(t *testing.T, name string, fault func(*testing.T, *rig.Writer)) {
	t.Helper()
	step(t, name, func(t *testing.T) {
		writer := f.ledger.StartWriter(t, writerPause)
		writer.Advance(t, 5)
		fault(t, writer)
		writer.Advance(t, 5)
		writer.Stop()
		f.ledger.Audit(t, f.stream)
	})
}

// awaitError waits until a replica's status has an error with phrase in it.
func awaitError(t *testing.T, r *rig.Replica, phrase string) api.Status {
	t.Helper()
	return r.AwaitStatus(t, "report "+phrase, func(s api.Status) bool { return strings.Contains(s.Error, phrase) })
}

// awaitGrowingLag waits until the lag has risen, in metrics and in status.
func awaitGrowingLag(t *testing.T, r *rig.Replica) {
	t.Helper()
	want := max(r.Metrics(t).Sum("binlogd_lag_seconds")+0.2, 1)
	r.AwaitMetric(t, "binlogd_lag_seconds", atLeast(want))
	r.AwaitStatus(t, "show a growing lag", func(s api.Status) bool { return s.LagSeconds >= want })
}

func failures(t *testing.T, r *rig.Replica) float64 {
	t.Helper()
	return r.Metrics(t).Sum("binlogd_errors_total")
}

func (f *fixture) expectCount(t *testing.T, want int) {
	t.Helper()
	if got := f.stream.Count(t); got != want {
		t.Errorf("the stream went from %d events to %d when nobody should publish", want, got)
	}
}

// handle returns the environment's stream, as its operator would use it.
func (f *fixture) handle(t *testing.T) jetstream.Stream {
	t.Helper()
	stream, err := f.nats.JetStream(t).Stream(t.Context(), event.StreamName(f.Name))
	must(t, err)
	return stream
}

func (f *fixture) recordSubject() string { return "binlogd." + f.Name + ".position" }

func (f *fixture) etcdKey(name string) string {
	return f.Settings["etcd.prefix"] + "/envs/" + f.Name + "/" + name
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
