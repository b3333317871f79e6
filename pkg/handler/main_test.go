package handler_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/pkg/handler"
)

var shared struct {
	nats *rig.NATSServers
	js   jetstream.JetStream
	envs atomic.Int64
}

func TestMain(m *testing.M) {
	rig.Main(m, func(t rig.T) {
		shared.nats = rig.NATS(t)
		shared.js = patient(t, shared.nats)
	})
}

// patient returns a client whose requests outlast a stall of the machine.
func patient(t rig.T, servers *rig.NATSServers) jetstream.JetStream {
	return must(jetstream.New(servers.Conn(t), jetstream.WithDefaultTimeout(rig.Patience)))
}

// sampleStream stores the life of one order. The context ends once a consumer has dealt with all of it.
func sampleStream() (context.Context, jetstream.JetStream, func()) {
	const fresh, paid = `{"id":9007199254740993,"status":"new"}`, `{"id":9007199254740993,"status":"paid"}`
	ctx, cancel := context.WithTimeout(context.Background(), rig.Patience)
	stream := must(shared.js.CreateStream(ctx, streamConfig("sample")))
	must(shared.js.Publish(ctx, "binlog.sample.shop.orders.insert", []byte(`{"after":`+fresh+`}`)))
	must(shared.js.Publish(ctx, "binlog.sample.shop.orders.update", []byte(`{"before":`+fresh+`,"after":`+paid+`}`)))
	must(shared.js.Publish(ctx, "binlog.sample.shop.orders.delete", []byte(`{"before":`+paid+`}`)))
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
			for info := range stream.ListConsumers(context.Background()).Info() {
				if info.Config.Durable != "" && info.AckFloor.Stream == 3 {
					cancel()
				}
			}
		}
	})
	return ctx, shared.js, func() {
		cancel()
		watcher.Wait()
		must(0, shared.js.DeleteStream(context.Background(), "BINLOG_sample"))
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func streamConfig(env string) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: event.StreamName(env), Subjects: []string{event.Subjects(env)}}
}

// fixture is an environment, whose instances note what they do.
type fixture struct {
	*testing.T
	js  jetstream.JetStream
	cfg handler.Config

	mu    sync.Mutex
	notes []string
	log   strings.Builder
}

type row struct{ ID int }

// newFixture leaves the ack wait at its default, which a stall does not use up. With a shorter one, an
// event can be in two instances at once, so a test that sets one lets only one of them note it.
func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, js: shared.js}
	f.cfg = handler.Config{Env: fmt.Sprint("e", shared.envs.Add(1)), Name: "app", Logger: slog.New(slog.NewTextHandler(f, nil))}
	f.createStream()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(f.log.String())
		}
	})
	return f
}

func (f *fixture) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(p)
}

func (f *fixture) stream() string { return event.StreamName(f.cfg.Env) }

func (f *fixture) createStream() { must(f.js.CreateStream(f.Context(), streamConfig(f.cfg.Env))) }

// publish takes a subject from the database on.
func (f *fixture) publish(subject, body string) {
	must(f.js.Publish(f.Context(), "binlog."+f.cfg.Env+"."+subject, []byte(body), rig.AwaitingLeader()))
}

func (f *fixture) insert(table string, ids ...int) {
	for _, id := range ids {
		f.publish("shop."+table+".insert", fmt.Sprintf(`{"after":{"id":%d}}`, id))
	}
}

func (f *fixture) note(parts ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notes = append(f.notes, strings.TrimSpace(fmt.Sprintln(parts...)))
}

// noting is a Table that notes the ids of inserted rows.
func (f *fixture) noting(pattern string) handler.Table[row] {
	return inserts(pattern, func(_ context.Context, _ handler.Event, r row) error {
		f.note(r.ID)
		return nil
	})
}

func inserts(pattern string, f func(context.Context, handler.Event, row) error) handler.Table[row] {
	return handler.Table[row]{Pattern: pattern, OnInsert: f}
}

// start runs an instance, and returns a function that stops it and waits.
func (f *fixture) start(js jetstream.JetStream, tables ...handler.AnyTable) (stop func()) {
	ctx, cancel := context.WithCancel(f.Context())
	var wg sync.WaitGroup
	cfg := f.cfg
	wg.Go(func() {
		if err := handler.Run(ctx, js, cfg, tables...); err != nil {
			f.Errorf("Run: %v", err)
		}
	})
	stop = func() {
		cancel()
		wg.Wait()
	}
	f.Cleanup(stop)
	return stop
}

// refused requires that Run fails with a phrase.
func (f *fixture) refused(phrase string, cfg handler.Config, tables ...handler.AnyTable) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), rig.Patience)
	defer cancel()
	if err := handler.Run(ctx, f.js, cfg, tables...); err == nil || !strings.Contains(err.Error(), phrase) {
		f.Errorf("Run returned %v, want %q", err, phrase)
	}
}

// proxied returns a client whose connection can be broken.
func (f *fixture) proxied() (*rig.Proxy, jetstream.JetStream) {
	proxy := rig.NewProxy(f, shared.nats.Nodes[0].Addr)
	return proxy, must(jetstream.New(rig.Connect(f, proxy.Addr)))
}

// hooked is a client with which a test can step in at two points of an instance's work.
type hooked struct {
	jetstream.JetStream
	afterStreamLookup, beforeUpdate func()
}

func (h hooked) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	if h.afterStreamLookup != nil {
		defer h.afterStreamLookup()
	}
	return h.JetStream.Stream(ctx, name)
}

func (h hooked) UpdateConsumer(ctx context.Context, stream string, c jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	if h.beforeUpdate != nil {
		h.beforeUpdate()
	}
	return h.JetStream.UpdateConsumer(ctx, stream, c)
}

// watch subscribes on the fixture's connection, and so hears all that is later sent on it.
func (f *fixture) watch(subject string) *nats.Subscription {
	sub := must(f.js.Conn().SubscribeSync(subject))
	f.Cleanup(func() { _ = sub.Unsubscribe() })
	return sub
}

// watchReplies returns a function that waits for the next +ACK or -NAK.
func (f *fixture) watchReplies() (next func() string) {
	replies := f.watch("$JS.ACK." + f.stream() + ".>")
	return func() string {
		for {
			if word := string(must(replies.NextMsg(rig.Patience)).Data); word != "+WPI" {
				return word
			}
		}
	}
}

// expect waits for as many notes as want has, and compares them. One that repeats
// the last is left out: on a busy machine a lease can expiry, and an event come again.
func (f *fixture) expect(want ...string) {
	f.Helper()
	var got []string
	rig.Eventually(f, fmt.Sprintf("the notes %q", want), func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		got = slices.Compact(slices.Clone(f.notes))
		if len(got) < len(want) {
			return fmt.Errorf("got %q", got)
		}
		return nil
	})
	if !slices.Equal(got, want) {
		f.Fatalf("got %q\nwant %q", got, want)
	}
}

func (f *fixture) awaitLog(phrase string) {
	f.Helper()
	rig.Eventually(f, "the log to say "+phrase, func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if !strings.Contains(f.log.String(), phrase) {
			return fmt.Errorf("it says %q", &f.log)
		}
		return nil
	})
}

func (f *fixture) awaitDurable(what string, ok func(*jetstream.ConsumerInfo) bool) {
	f.Helper()
	rig.Eventually(f, "the durable to "+what, func() error {
		c, err := f.js.Consumer(f.Context(), f.stream(), f.cfg.Name)
		if err == nil && !ok(c.CachedInfo()) {
			return fmt.Errorf("it is %+v", *c.CachedInfo())
		}
		return err
	})
}

func (f *fixture) awaitAcknowledged(sequence uint64) {
	f.Helper()
	f.awaitDurable(fmt.Sprint("be done with ", sequence), func(c *jetstream.ConsumerInfo) bool { return c.AckFloor.Stream >= sequence })
}
