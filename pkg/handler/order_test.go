package handler_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/rig"
	"github.com/binlogd/binlogd/pkg/handler"
)

func TestOrderHoldsAmongInstancesThroughErrorsAndPanics(t *testing.T) {
	f := newFixture(t)
	var calls atomic.Int64
	table := inserts("shop.t", func(_ context.Context, _ handler.Event, r row) error {
		switch calls.Add(1) % 3 {
		case 1:
			return errors.New("not yet")
		case 2:
			panic("nor now")
		}
		f.note(r.ID)
		return nil
	})
	f.insert("t", 1, 2, 3, 4)
	for range 3 {
		f.start(f.js, table)
	}
	f.expect("1", "2", "3", "4")
	f.awaitLog("panic: nor now")
}

func TestASlowFunctionKeepsItsEvent(t *testing.T) {
	f := newFixture(t)
	f.cfg.AckWait = 4 * time.Second
	table := inserts("shop.t", func(ctx context.Context, _ handler.Event, r row) error {
		f.note("begin", r.ID)
		if r.ID == 1 {
			slow, cancel := context.WithTimeout(ctx, f.cfg.AckWait*3/2)
			defer cancel()
			<-slow.Done()
		}
		f.note("end", r.ID, ctx.Err())
		return nil
	})
	f.insert("t", 1, 2)
	f.start(f.js, table)
	f.start(f.js, table)
	f.expect("begin 1", "end 1 <nil>", "begin 2", "end 2 <nil>")
}

func TestAnInstanceThatIsCutOffLosesItsEvent(t *testing.T) {
	f := newFixture(t)
	proxy, far := f.proxied()
	lost := make(chan struct{})
	f.insert("t", 1, 2)
	stop := f.start(far, inserts("shop.t", func(ctx context.Context, _ handler.Event, _ row) error {
		proxy.BlackHole()
		f.note("cut off")
		<-ctx.Done()
		close(lost)
		return ctx.Err()
	}))
	f.expect("cut off")
	f.start(f.js, f.noting("shop.t"))
	f.expect("cut off", "1", "2")
	<-lost
	stop()
}

func TestALostAcknowledgementRepeatsNothing(t *testing.T) {
	f := newFixture(t)
	proxy, far := f.proxied()
	var calls atomic.Int64
	f.insert("t", 1, 2)
	f.start(far, inserts("shop.t", func(_ context.Context, _ handler.Event, r row) error {
		n := calls.Add(1)
		if n == 1 {
			proxy.Strand()
		}
		f.note(r.ID, "in call", n)
		return nil
	}))
	f.awaitLog("acknowledge event 1")
	must(0, far.Conn().ForceReconnect())
	f.expect("1 in call 1", "2 in call 2")
}

func TestAStopLetsTheFunctionFinishAndARedeployMissesNothing(t *testing.T) {
	f := newFixture(t)
	f.cfg.AckWait = time.Hour // so that only a clean handover can pass
	ctx, cancel := context.WithCancel(t.Context())
	f.insert("t", 1, 2)
	must(0, handler.Run(ctx, f.js, f.cfg, inserts("shop.t", func(ctx context.Context, _ handler.Event, r row) error {
		cancel()
		f.note("finished", r.ID, ctx.Err())
		return nil
	})))
	stop := f.start(f.js, inserts("shop.t", func(context.Context, handler.Event, row) error { return errors.New("broken build") }))
	f.awaitLog("broken build")
	stop()
	f.insert("t", 3)
	f.start(f.js, f.noting("shop.t"))
	f.expect("finished 1 <nil>", "2", "3")
}

func TestADeployAddsATableAndItsRollbackRemovesIt(t *testing.T) {
	f := newFixture(t)
	f.start(f.js, f.noting("shop.old"))
	f.insert("old", 1)
	f.expect("1")
	stop := f.start(f.js, f.noting("shop.old"), f.noting("shop.new"))
	f.awaitDurable("take both tables", func(c *jetstream.ConsumerInfo) bool { return len(c.Config.FilterSubjects) == 2 })
	f.insert("new", 2, 3, 4, 5)
	f.insert("old", 6)
	f.expect("1", "2", "3", "4", "5", "6")

	stop()
	f.insert("new", 7, 8)
	f.insert("old", 9)
	f.expect("1", "2", "3", "4", "5", "6", "9")
	f.awaitLog("no running instance handles")
}

func TestOutlastsNATSAndTheStream(t *testing.T) {
	f := newFixture(t)
	broker := rig.NATS(t)
	f.js = broker.JetStream(t)
	var mu sync.Mutex
	streams := map[string]int{}
	table := inserts("shop.t", func(_ context.Context, e handler.Event, r row) error {
		mu.Lock()
		defer mu.Unlock()
		if streams[e.Stream] == 0 {
			streams[e.Stream] = len(streams) + 1
		}
		f.note(r.ID, "is", streams[e.Stream], e.Sequence)
		return nil
	})
	f.start(f.js, table)
	f.start(f.js, table)
	f.awaitLog("stream not found")
	f.createStream()
	f.insert("t", 1)
	f.expect("1 is 1 1")

	broker.Stop(t)
	broker.Start(t)
	f.js = broker.JetStream(t)
	f.insert("t", 2)
	f.expect("1 is 1 1", "2 is 1 2")

	must(0, f.js.DeleteStream(t.Context(), f.stream()))
	f.createStream()
	f.insert("t", 3, 4, 5)
	f.expect("1 is 1 1", "2 is 1 2", "3 is 2 1", "4 is 2 2", "5 is 2 3")
}
