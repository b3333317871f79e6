package test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

func TestLeafNode(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "leaf").steady()
	hub, leaf := rig.NATSLeaf(t, rig.NATSUsers(t, f.Name, rig.HubDomain), rig.NATSNewAcks)
	f.nats, f.stream, f.Plain = hub, rig.NewStream(t, hub.Conn(t), f.Name), true
	as := func(user string) rig.Settings {
		return mergedSettings(f.Settings, rig.Settings{"nats.url": user + ":x@" + leaf.Nodes[0].Addr, "nats.domain": rig.HubDomain})
	}
	f.mysql.Exec(t, "CREATE TABLE "+f.db+".big (v LONGTEXT)")
	runCheck(t, 0, as("root")).expect(t, "pass nats stream: .* will be created", "pass nats limits")

	// A replica on the hub stores a message whose STREAM.MSG.GET would not pass the leaf node, and no record after it.
	a := f.Start(t, "a", rig.Settings{"nats.url": hub.URL()})
	a.Await(t, api.Streaming)
	must(t, errorOf(f.handle(t).CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "app"})))
	f.insertBig(t, 1_000_000)
	if m := f.stream.Read(t, 1)[0]; m.Object != nil {
		t.Fatal("without a leaf node, a row that fits a message went to the object store")
	}
	a.Kill(t)
	f.expireLeader(t)

	b := f.Start(t, "b", as("binlogd"))
	b.Await(t, api.Streaming)
	// The gauges read that message too.
	b.AwaitMetric(t, "binlogd_consumer_oldest_unread_age_seconds", atLeast(0.001), "consumer=app")
	sizes := []int{1_000_000, 780_000, 800_000, 6 << 20}
	for _, size := range sizes[1:] {
		f.insertBig(t, size)
	}
	for i, m := range f.stream.Read(t, len(sizes)) {
		if pointer := m.Object != nil; i >= len(sizes) || pointer != (i >= 2) {
			t.Fatalf("event %d has %d bytes and the object %v", i, len(m.Data), m.Object)
		}
	}
	for i, line := range strings.Fields(invoke(t, as("consumer"), "tail", "--all", "--count=4", "--json").exit(0, "")) {
		if !strings.Contains(line, `"`+strings.Repeat("x", sizes[i])+`"`) {
			t.Errorf("tail printed %d bytes for a row of %d", len(line), sizes[i])
		}
	}
	leaf.RequireNoRefusal(t)
	runCheck(t, 0, as("binlogd")).expect(t, "pass nats permissions", "pass nats stream", "pass environment position")
	// A user with a list of allowed subjects, which has no inbox, is told what it lacks.
	runCheck(t, 1, as("consumer")).expect(t,
		"fail nats permissions: .*Add binlog."+f.Name, `warn nats permissions: .*\$JS.hub.API.STREAM.CREATE.OBJ_BINLOG`)
	if _, err := leaf.JetStream(t).Stream(t.Context(), event.StreamName(f.Name)); err == nil {
		t.Error("a stream was made on the leaf node")
	}

	runCheck(t, 1, as("root"), rig.Settings{"nats.domain": "other"}).expect(t, "fail nats jetstream: .*nats.domain")
	// The hub applies permissions to subjects without its own domain, which this user lacks.
	runCheck(t, 1, as("binlogd"), rig.Settings{"nats.url": "binlogd:x@" + hub.Nodes[0].Addr}).expect(t, "fail nats permissions: .*STREAM.INFO")
}
