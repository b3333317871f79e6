package test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// longLease outlasts rig.Patience, so its expiry cannot explain a change of leader.
const longLease = "5m"

// impatient makes the fixture's replicas notice a silent source or NATS sooner.
func (f *fixture) impatient() *fixture {
	f.Settings["source.timeout"], f.Settings["nats.timeout"] = "1s", "1s"
	return f
}

// steady keeps a busy machine from ending a run or a term.
func (f *fixture) steady() *fixture {
	f.Settings["source.timeout"], f.Settings["nats.timeout"], f.Settings["etcd.lease_ttl"] = "30s", "30s", longLease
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
