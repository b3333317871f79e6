package consumers

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/handler"
)

func TestSkipAndRewindOnACluster(t *testing.T) {
	t.Parallel()
	f := fixtureOn(t, rig.NATSCluster(t, rig.NATSUsers(t, env, "")))
	f.commit(1, 1, 1, 1, 1)
	f.start(f.js, handler.Config{}, f.table(failAt(2)))
	f.awaitReport()
	f.succeeds("skip", name, "--yes")
	f.expect(1, 3, 4, 5)
	f.succeeds("rewind", name, "3", "--yes")
	f.expect(3, 4, 5)
}

// Such a stream is asked for its messages on other subjects, which need permissions of their own.
func TestSkipAndRewindOnAStreamThatAllowsDirectGets(t *testing.T) {
	f := newFixture(t)
	config := f.stream.CachedInfo().Config
	config.AllowDirect = true
	f.stream = must(f.js.UpdateStream(t.Context(), config))
	f.commit(1, 2, 1)
	f.start(f.js, handler.Config{}, f.transactions(0, failAt(3)))
	f.awaitReport()
	f.succeeds("skip", name, "--yes")
	f.expect(1, 4)
	f.succeeds("rewind", name, "4", "--yes")
	f.expect(4)
}

func TestSkipAndRewindThroughALeafNode(t *testing.T) {
	t.Parallel()
	hub, leaf := rig.NATSLeaf(t, rig.NATSUsers(t, env, rig.HubDomain), rig.NATSNewAcks)
	f := fixtureOn(t, hub)
	f.settings["nats.url"], f.settings["nats.domain"] = consumerURL(leaf), rig.HubDomain
	durable, _ := f.stuckOnTwo(jetstream.ConsumerConfig{MaxAckPending: 1})
	f.succeeds("skip", name, "--yes")
	f.acknowledge(durable, 3)
	f.succeeds("rewind", name, "1", "--yes")
	f.acknowledge(durable, 1)
}
