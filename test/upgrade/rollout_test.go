//go:build upgrade

package upgrade

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	published = "binlogd_events_published_total"
	// expectedWarning is provoked on purpose. A standby can learn it only by asking the leader.
	expectedWarning = "sync_binlog is 0"
)

// TestUpgradeAndRollBack replaces both replicas by the present build and then by the release again, once for each way
// in which a leader can go. The load, one snapshot and two XA transactions last through all of it.
func TestUpgradeAndRollBack(t *testing.T) {
	t.Parallel()
	programs := map[build]string{}
	for _, b := range []build{released, present} {
		programs[b] = b.compile(t, "consumer", testdata(t, "consumer/main.go"))
	}
	env, mysql, nats := newEnv(t, "--sync-binlog=0")
	r := &rollout{load: newWorkload(t, mysql), stream: rig.NewStream(t, nats.Conn(t), env.Name)}
	r.leader = released.start(t, env, "a")
	r.leader.Await(t, api.Streaming)
	r.standby = released.start(t, env, "b")
	r.standby.Await(t, api.Standby)

	r.writer = r.load.ledger.StartWriter(t, 50*time.Millisecond)
	r.snapshot = startSnapshot(t, r.leader, api.SnapshotRequest{Tables: []string{database + "." + stockTable}, Rate: snapshotRate})
	toCommit := r.load.prepareXA(t)
	toRollBack := r.load.prepareXA(t)
	shared := startConsumer(t, programs[released], nats.URL(), env.Name, "shared")
	consumers := []*consumer{shared}
	for b, program := range programs {
		consumers = append(consumers, startConsumer(t, program, nats.URL(), env.Name, b.name))
	}
	r.requirePublishing(t, released)

	for _, way := range []struct {
		name     string
		handOver func(*testing.T)
	}{
		{"SIGTERM", r.terminateLeader},
		{"kill -9", r.killLeader},
		{"a switchover while disconnected", r.switchOverDisconnected},
	} {
		for _, to := range []build{present, released} {
			t.Logf("to the %s build, by %s", to.name, way.name)
			r.replaceReplicas(t, to, way.handOver)
			shared.replace(t, programs[to])
		}
	}

	r.load.commitXA(t, toCommit)
	r.load.rollBackXA(t, toRollBack)
	snapshot := r.finishSnapshot(t)
	r.writer.Stop()
	messages := r.load.audit(t, r.stream)
	reads := slices.DeleteFunc(slices.Clone(messages), func(m rig.Message) bool { return m.Op != event.Read })
	if snapshot.Rows != uint64(len(reads)) {
		t.Errorf("the snapshot counts %d rows, and the stream has %d", snapshot.Rows, len(reads))
	}
	shared.awaitEvent(t)
	for _, c := range consumers {
		c.audit(t, messages)
	}
	t.Logf("audited %d events, %d of them from the snapshot", len(messages), len(reads))
}

// rollout is an environment of two replicas under load.
type rollout struct {
	leader, standby *rig.Replica
	load            *workload
	writer          *rig.Writer
	stream          *rig.Stream
	snapshot        string // its id
}

// replaceReplicas moves the environment to another build: first the standby, then the leadership, then the other replica.
// When handOver returns, the standby must be about to stream.
func (r *rollout) replaceReplicas(t *testing.T, to build, handOver func(*testing.T)) {
	t.Helper()
	r.restartStandby(t, to)
	// One build reads the prepare, and the other the commit.
	prepared := r.load.prepareXA(t)
	r.load.ledger.Sync(t, r.stream)
	// This row may be on its way to the object store when the leader goes.
	r.load.insertLargeRow(t)

	handOver(t)
	r.leader, r.standby = r.standby, r.leader
	r.leader.Await(t, api.Streaming)
	r.load.commitXA(t, prepared)
	r.awaitNote(t, prepared.id)
	r.requirePublishing(t, to)
	r.restartStandby(t, to)
}

// restartStandby returns once the leader and the standby, in its new build, know of each other.
func (r *rollout) restartStandby(t *testing.T, b build) {
	t.Helper()
	if r.standby.Running() {
		terminate(t, r.standby)
	}
	r.standby.SetBinary(b.binary)
	r.standby.Start(t)
	// A standby takes over early only from a leader that has answered it before.
	r.standby.AwaitStatus(t, "hear from the leader", func(s api.Status) bool {
		return s.State == api.Standby && slices.ContainsFunc(s.Warnings, isExpected)
	})
	status := r.leader.AwaitStatus(t, "see a standby of the "+b.name+" build", func(s api.Status) bool {
		return slices.ContainsFunc(s.Members, func(m api.Member) bool {
			return m.Node == r.standby.Node && m.State == api.Standby && m.Version == b.name
		})
	})
	if status.SettingsDiffer() {
		t.Errorf("the same settings have different digests: %+v", status.Members)
	}
}

func isExpected(warning string) bool { return strings.Contains(warning, expectedWarning) }

func terminate(t *testing.T, r *rig.Replica) {
	t.Helper()
	if code := r.Stop(t); code != 0 {
		t.Fatalf("%s exits with %d", r.Name, code)
	}
}

func (r *rollout) terminateLeader(t *testing.T) { terminate(t, r.leader) }

func (r *rollout) killLeader(t *testing.T) { r.leader.Kill(t) }

// switchOverDisconnected requires that one build's order to disconnect binds the other, which can also end it.
func (r *rollout) switchOverDisconnected(t *testing.T) {
	t.Helper()
	r.leader.Post(t, "/v1/disconnect", `{"reason": "maintenance", "for": "1h"}`)
	order := r.leader.Await(t, api.Disconnected).Disconnect
	events := r.stream.Count(t)

	r.leader.Post(t, "/v1/switchover", "")
	status := r.standby.AwaitStatus(t, "lead and stay disconnected", func(s api.Status) bool {
		return s.Leader == r.standby.Node && s.State == api.Disconnected
	})
	if got, want := toJSON(t, status.Disconnect), toJSON(t, order); order == nil || got != want {
		t.Errorf("the order was %s, and the successor has %s", want, got)
	}
	r.writer.Advance(t, 10)
	if now := r.stream.Count(t); now != events {
		t.Errorf("%d events were published while disconnected", now-events)
	}
	r.standby.Post(t, "/v1/connect", "")
}

func toJSON(t *testing.T, order *api.Disconnect) string {
	t.Helper()
	text, err := json.Marshal(order)
	check(t, err)
	return string(text)
}

// requirePublishing shows that the leader is of build b, and publishes the load, a large row and the unfinished snapshot.
// Each leader is a process that has not led before, so its counters tell of this term alone.
func (r *rollout) requirePublishing(t *testing.T, b build) {
	t.Helper()
	if r.leader.Metrics(t).Sum("binlogd_build_info", "version="+b.name) != 1 {
		t.Fatalf("%s is not of the %s build", r.leader.Name, b.name)
	}
	r.load.updateStock(t)
	if large := r.awaitNote(t, r.load.insertLargeRow(t)); large.Object == nil {
		t.Errorf("the %s build has not put a large row in the object store", b.name)
	}
	r.writer.Advance(t, 10)
	positive := func(n float64) bool { return n > 0 }
	r.leader.AwaitMetric(t, published, positive, "table="+notesTable)
	r.leader.AwaitMetric(t, published, positive, "table="+rig.LedgerTable)
	r.leader.AwaitMetric(t, published, positive, "table="+stockTable, "op="+event.Read)
	awaitSnapshot(t, r.leader, r.snapshot, api.Running)
	// The former leader may not be back yet.
	isHarmless := func(warning string) bool { return isExpected(warning) || warning == api.NoStandby }
	if warnings := slices.DeleteFunc(r.leader.Status(t).Warnings, isHarmless); len(warnings) > 0 {
		t.Errorf("the %s build warns: %q", b.name, warnings)
	}
}

// awaitNote waits until a note is the last in the stream, and returns its message as it is stored.
func (r *rollout) awaitNote(t *testing.T, id int64) event.Event {
	t.Helper()
	var last event.Event
	r.stream.AwaitLast(t, database, notesTable, event.Insert, func(e event.Event) bool {
		last = e
		return decodeRow(t, e.Key).ID == id
	})
	return last
}

func (r *rollout) finishSnapshot(t *testing.T) api.Snapshot {
	t.Helper()
	r.leader.Post(t, "/v1/disconnect", "")
	r.load.trimStock(t, r.stream)
	r.leader.Post(t, "/v1/connect", "")
	return awaitSnapshot(t, r.leader, r.snapshot, api.Done)
}
