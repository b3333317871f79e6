package handler_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/handler"
)

func (f *fixture) takes(table string) func(*jetstream.ConsumerInfo) bool {
	return func(c *jetstream.ConsumerInfo) bool {
		return slices.Contains(c.Config.FilterSubjects, "binlog."+f.cfg.Env+".shop."+table+".>")
	}
}

func TestADeployAddsATable(t *testing.T) {
	f := newFixture(t)
	f.start(f.js, f.noting("shop.old"))
	f.insert("old", 1)
	f.expect("1")
	f.start(f.js, f.noting("shop.old"), f.noting("shop.new"))
	f.awaitDurable("take the new table", f.takes("new"))
	f.insert("new", 2, 3, 4, 5)
	f.insert("old", 6)
	f.expect("1", "2", "3", "4", "5", "6")
}

// Each event brings on the next, so the old instance is following the stream when the new one claims its table.
func TestADeployAddsATableWhileEventsFlow(t *testing.T) {
	f := newFixture(t)
	var deployed atomic.Bool
	flow := inserts("shop.old", func(_ context.Context, _ handler.Event, r row) error {
		switch {
		case r.ID == 10:
			f.note("flowing")
		case r.ID < 0:
			f.note("last")
			return nil
		case deployed.Swap(false):
			f.insert("new", 1)
			f.insert("old", -1)
			return nil
		}
		f.insert("old", r.ID+1)
		return nil
	})
	f.start(f.js, flow)
	f.insert("old", 1)
	f.expect("flowing")
	f.start(f.js, flow, f.noting("shop.new"))
	f.awaitDurable("take the new table", f.takes("new"))
	deployed.Store(true)
	f.expect("flowing", "1", "last")
}

func TestTwoVersionsThatStartAtOnceBothGetTheirTables(t *testing.T) {
	f := newFixture(t)
	f.start(f.js, f.noting("shop.old"))
	f.insert("old", 1)
	f.expect("1")

	// The second version starts when the first has read the durable, and is about to write it.
	paused, resume := context.WithCancel(t.Context())
	defer resume()
	f.start(hooked{JetStream: f.js, beforeUpdate: sync.OnceFunc(func() {
		f.note("paused")
		<-paused.Done()
	})}, f.noting("shop.a"))
	f.expect("1", "paused")
	tries := f.watch("$JS.API.CONSUMER.CREATE." + f.stream() + ".>")
	f.start(f.js, f.noting("shop.b"))
	var taken bool
	f.awaitDurable("take the second's table or keep it waiting", func(c *jetstream.ConsumerInfo) bool {
		n, _, _ := tries.Pending()
		taken = f.takes("b")(c)
		return taken || n > 1
	})
	resume()

	f.awaitDurable("take both tables", func(c *jetstream.ConsumerInfo) bool { return f.takes("a")(c) && (taken || f.takes("b")(c)) })
	f.insert("b", 2)
	f.insert("a", 3)
	f.expect("1", "paused", "2", "3")
}

func TestAfterARollbackOneClaimExpiresInAnUnbrokenWait(t *testing.T) {
	f := newFixture(t)
	f.cfg.AckWait = time.Second
	stop := f.start(f.js, handler.Table[row]{
		Pattern:  "shop.new",
		OnInsert: func(context.Context, handler.Event, row) error { return errors.New("not called") },
		OnDelete: func(context.Context, handler.Event, row) error { return errors.New("not called") },
	})
	f.awaitDurable("exist", f.takes("new"))
	stop()
	f.insert("new", 1, 2)
	f.insert("old", 3)

	// Having left the first event to others, the old version stands still for the life of a claim.
	before, after := f.watch("$JS.ACK."+f.stream()+".>"), make(chan func() string, 1)
	freeze := sync.OnceFunc(func() {
		<-time.After(3 * f.cfg.AckWait)
		after <- f.watchReplies()
		f.note("woke")
	})
	f.start(hooked{JetStream: f.js, afterStreamLookup: func() {
		if replies, _, _ := before.Pending(); replies > 0 {
			freeze()
		}
	}}, f.noting("shop.old"))
	f.expect("woke", "3")
	if verdict := (<-after)(); verdict != "-NAK" {
		t.Errorf("on waking it replied %s, although another instance may have been working on the event", verdict)
	}
	f.awaitLog("no running instance handles")
	claims := must(f.js.Consumer(t.Context(), f.stream(), f.cfg.Name)).CachedInfo().Config.Metadata["binlogd.handlers"]
	if want := `["delete shop.new","insert shop.old"]`; claims != want {
		t.Errorf("the durable lists %s, want %s", claims, want)
	}
}

// Whoever holds the lock may be about to handle the event, so the decision to drop its claim does not keep.
func TestAClaimIsNotDroppedAfterAWaitForTheLock(t *testing.T) {
	f := newFixture(t)
	f.cfg.AckWait = time.Second
	stop := f.start(f.js, f.noting("shop.old"), f.noting("shop.new"))
	f.insert("old", 1)
	f.awaitAcknowledged(1)
	stop()
	lock := f.cfg.Name + "~lock"
	must(f.js.CreateConsumer(t.Context(), f.stream(), jetstream.ConsumerConfig{Name: lock, InactiveThreshold: time.Hour}))
	f.insert("new", 2)

	// One channel keeps the order in which the instance sent them.
	sent := make(chan *nats.Msg, 4096)
	for _, subject := range []string{"$JS.API.CONSUMER.CREATE." + f.stream() + "." + lock, "$JS.ACK." + f.stream() + ".>"} {
		sub := must(f.js.Conn().ChanSubscribe(subject, sent))
		t.Cleanup(func() { _ = sub.Unsubscribe() })
	}
	stop = f.start(f.js, f.noting("shop.old"))
	for tries, timeout := 0, time.After(rig.Patience); ; {
		var m *nats.Msg
		select {
		case m = <-sent:
		case <-timeout:
			t.Fatalf("tried the lock %d times, and did not hand the event back", tries)
		}
		if strings.HasSuffix(m.Subject, lock) {
			tries++
		} else if tries > 0 && string(m.Data) == "-NAK" {
			if tries > 1 {
				t.Errorf("kept the event for %d tries of the lock", tries)
			}
			break
		}
	}
	stop()
	f.start(f.js, f.noting("shop.old"), f.noting("shop.new"))
	f.expect("1", "2")
}

// On one server alone, the lock would not expire while that server is down.
func TestTheLockIsOnAsManyServersAsTheStream(t *testing.T) {
	f := newFixture(t)
	cluster := rig.NATSCluster(t)
	hasty := cluster.JetStream(t) // a new cluster can leave a request unanswered
	f.js = patient(t, cluster)
	config := streamConfig(f.cfg.Env)
	config.Replicas = 3
	rig.Eventually(t, "the cluster to take the stream", func() error {
		_, err := hasty.CreateStream(t.Context(), config)
		return err
	})
	f.start(hooked{JetStream: hasty, beforeUpdate: func() {
		if lock, err := f.js.Consumer(t.Context(), f.stream(), f.cfg.Name+"~lock"); err == nil {
			f.note("copies:", len(lock.CachedInfo().Cluster.Replicas)+1)
		}
	}}, f.noting("shop.t"))
	f.expect("copies: 3")
	f.insert("t", 1)
	f.expect("copies: 3", "1")
}
