package handler_test

import (
	"context"
	"sync"
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/handler"
)

// placing is a Table that notes each row's id, stream and sequence. It numbers the streams as it meets them.
func (f *fixture) placing(pattern string) handler.Table[row] {
	var mu sync.Mutex
	streams := map[string]int{}
	return inserts(pattern, func(_ context.Context, e handler.Event, r row) error {
		mu.Lock()
		defer mu.Unlock()
		if streams[e.Stream] == 0 {
			streams[e.Stream] = len(streams) + 1
		}
		f.note(r.ID, "is", streams[e.Stream], e.Sequence)
		return nil
	})
}

func (f *fixture) restart(broker *rig.NATSServers) {
	broker.Stop(f)
	broker.Start(f)
	f.js = patient(f, broker)
}

func (f *fixture) remakeStream() {
	must(0, f.js.DeleteStream(f.Context(), f.stream()))
	f.createStream()
}

func TestOutlastsNATSAndTheStream(t *testing.T) {
	f := newFixture(t)
	broker := rig.NATS(t)
	f.js = patient(t, broker)
	f.cfg.OnGap = func(context.Context, handler.Gap) error { return nil }
	table := f.placing("shop.t")
	f.start(broker.JetStream(t), table)
	f.start(broker.JetStream(t), table)
	f.awaitLog("stream not found")
	f.createStream()
	f.insert("t", 1)
	f.awaitAcknowledged(1)

	f.restart(broker)
	f.insert("t", 2)
	f.awaitAcknowledged(2)

	f.remakeStream()
	f.insert("t", 3, 4, 5)
	f.expect("1 is 1 1", "2 is 1 2", "3 is 2 1", "4 is 2 2", "5 is 2 3")
}

// With the old stream's identity, the new one's events would pass for applied ones.
func TestADurableIsNotNamedAfterTheStreamBeforeItsOwn(t *testing.T) {
	f := newFixture(t)
	table := f.placing("shop.t")
	f.start(hooked{JetStream: f.js, afterStreamLookup: sync.OnceFunc(func() {
		f.remakeStream()
		f.insert("t", 1)
	})}, table)
	f.expect("1 is 1 1")

	f.cfg.Name = "witness"
	f.start(f.js, table)
	f.awaitAcknowledged(1)
	f.expect("1 is 1 1")
}

// NATS 2.10 gives a stream another creation time when an update falls between two restarts.
func TestAStreamKeepsItsIdentityOnOldNATS(t *testing.T) {
	f := newFixture(t)
	broker := rig.OldNATS(t)
	f.js = patient(t, broker)
	f.createStream()
	created := must(f.js.Stream(t.Context(), f.stream())).CachedInfo().Created
	table := f.placing("shop.t")
	stop := f.start(f.js, table)
	f.insert("t", 1)
	f.awaitAcknowledged(1)
	stop()

	f.restart(broker)
	config := streamConfig(f.cfg.Env)
	config.Description = "updated"
	must(f.js.UpdateStream(t.Context(), config))
	f.restart(broker)
	if must(f.js.Stream(t.Context(), f.stream())).CachedInfo().Created.Equal(created) {
		t.Fatal("the creation time has not changed, so this test shows nothing")
	}

	f.start(f.js, table, f.noting("shop.added"))
	f.insert("t", 2)
	f.expect("1 is 1 1", "2 is 1 2")
}
