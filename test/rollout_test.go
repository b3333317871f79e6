package test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/store"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

func TestATakeoverKeepsTheSelectionWhileAReplicaHasIt(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "prefer").steady()
	a := f.Start(t, "a")
	a.Await(t, api.Streaming)
	narrow := f.Start(t, "b", rig.Settings{"tables.exclude": f.db + ".clock"})
	c := f.Start(t, "c")
	awaitStandbys(t, narrow, 2)
	awaitStandbys(t, a, 2)
	a.AwaitStatus(t, "show the difference", func(s api.Status) bool {
		return strings.Contains(strings.Join(s.Warnings, ""), "b has tables.exclude "+f.db+".clock, and a has not")
	})

	a.Post(t, "/v1/switchover", "")
	c.Await(t, api.Streaming)
	awaitStandbys(t, narrow, 2)
	stopCleanly(t, c)
	a.Await(t, api.Streaming)
	f.ledger.Audit(t, f.stream)
	stopCleanly(t, a)
	narrow.Await(t, api.Streaming) // a deliberate change rolls out by itself
}

func TestAReplicaOnAnotherNATSLeavesTheStreamToOneThatHasIt(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "astray").steady()
	elsewhere := rig.NATS(t)
	a, b := f.startPair(t)
	f.Start(t, "astray", rig.Settings{"nats.url": elsewhere.URL()})
	awaitStandbys(t, a, 2)
	if code, body := a.Request(t, http.MethodPost, "/v1/switchover", `{"to": "astray"}`); code != http.StatusConflict {
		t.Errorf("a switchover to it gets %d: %s", code, body)
	}
	// It can still win an election, so it is made the leader without being asked.
	client := f.etcd.Client(t)
	view, err := store.Env{Client: client, Prefix: f.Settings["etcd.prefix"], Name: f.Name, Timeout: rig.Patience}.Read(t.Context())
	must(t, err)
	order := store.Switchover{Term: view.Term, To: view.MemberIDs()[1]}
	_, err = client.Put(t.Context(), f.etcdKey("switchover"), string(record.Encode(order)))
	must(t, err)
	f.ledger.Insert(t, 3)
	f.ledger.Audit(t, f.stream)
	b.AwaitMetric(t, "binlogd_leader_changes_total", atLeast(2))
	if _, err := elsewhere.JetStream(t).Stream(t.Context(), event.StreamName(f.Name)); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("looking for a stream on the other NATS gives %v", err)
	}
}
