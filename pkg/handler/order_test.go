package handler_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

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

// A stall can cost a call its lease. The event then comes again, until one call keeps it.
func TestASlowFunctionKeepsItsEvent(t *testing.T) {
	f := newFixture(t)
	f.cfg.AckWait = 2 * time.Second
	var calls atomic.Int64
	table := inserts("shop.t", func(ctx context.Context, _ handler.Event, r row) error {
		if call := calls.Add(1); r.ID == 1 {
			slow, cancel := context.WithTimeout(ctx, f.cfg.AckWait*3/2)
			defer cancel()
			<-slow.Done()
			if ctx.Err() != nil || calls.Load() != call {
				return errors.New("lost the event")
			}
		}
		f.note(r.ID)
		return nil
	})
	f.insert("t", 1, 2)
	f.start(f.js, table)
	f.start(f.js, table)
	f.expect("1", "2")
}

func TestAnInstanceThatIsCutOffLosesItsEvent(t *testing.T) {
	f := newFixture(t)
	f.cfg.AckWait = 2 * time.Second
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
	f.cfg.AckWait = time.Second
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
	f.expect("1 in call 1")
	f.awaitLog("cannot consume")
	must(0, far.Conn().ForceReconnect())
	f.expect("1 in call 1", "2 in call 2")
}

// One that waited for the connection could release the next event while another instance repeats this one.
func TestNoAcknowledgementWaitsOutAnOutage(t *testing.T) {
	f := newFixture(t)
	f.cfg.AckWait = time.Second
	proxy, far := f.proxied()
	outage := far.Conn().StatusChanged(nats.RECONNECTING)
	f.insert("t", 1)
	f.start(far, inserts("shop.t", func(context.Context, handler.Event, row) error {
		proxy.Refuse()
		<-outage
		f.note("ended in the outage")
		return nil
	}))
	f.expect("ended in the outage")
	f.awaitLog("cannot consume")
	proxy.Heal(t)
	f.awaitAcknowledged(1)
	if must(f.js.Consumer(t.Context(), f.stream(), f.cfg.Name)).CachedInfo().Delivered.Consumer == 1 {
		t.Error("the delivery from before the outage was acknowledged")
	}
}

func TestAStopLetsTheFunctionFinishAndARedeployMissesNothing(t *testing.T) {
	f := newFixture(t)
	verdict := f.watchReplies()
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
	if got := verdict() + " " + verdict(); got != "+ACK -NAK" {
		t.Errorf("the stopping instances replied %s, so a successor has to sit out the ack wait", got)
	}
	f.insert("t", 3)
	f.start(f.js, f.noting("shop.t"))
	f.expect("finished 1 <nil>", "2", "3")
}
