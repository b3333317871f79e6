package handler_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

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
	tries := f.overhear("$JS.API.CONSUMER.CREATE." + f.stream() + ".>")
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
	before, after := f.overhear("$JS.ACK."+f.stream()+".>"), make(chan func() string, 1)
	freeze := sync.OnceFunc(func() {
		<-time.After(3 * f.cfg.AckWait)
		after <- f.overhearVerdicts()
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
