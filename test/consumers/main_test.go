// Package consumers drives `binlogd consumers` against real NATS, under the manual's CONSUMER permissions and with no replica.
// test/libraries has the scenarios that both libraries must pass.
package consumers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/pkg/handler"
)

const env, name = "test", "app"

func TestMain(m *testing.M) { rig.Main(m, func(t rig.T) { rig.Binary(t) }) }

// fixture is a stream whose event with sequence n inserts row n.
type fixture struct {
	*testing.T
	js     jetstream.JetStream
	stream jetstream.Stream
	// settings are those of the commands.
	settings rig.Settings
	last     int

	mu      sync.Mutex
	handled []int
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	servers := rig.NATS(t, rig.NATSUsers(t, env, ""))
	t.Cleanup(func() { servers.RequireNoRefusal(t) })
	return fixtureOn(t, servers)
}

func fixtureOn(t *testing.T, servers *rig.NATSServers) *fixture {
	f := &fixture{T: t, js: servers.JetStream(t)}
	f.settings = rig.Settings{"env": env, "nats.url": consumerURL(servers), "nats.timeout": "1m"}
	config := jetstream.StreamConfig{Name: event.StreamName(env), Subjects: []string{event.Subjects(env)}, Replicas: len(servers.Nodes)}
	rig.Eventually(t, "NATS to create the stream", func() (err error) {
		f.stream, err = f.js.CreateStream(t.Context(), config)
		return err
	})
	return f
}

func consumerURL(servers *rig.NATSServers) string {
	return "nats://consumer:x@" + servers.Nodes[0].Addr
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// commit stores a transaction of each size.
func (f *fixture) commit(sizes ...int) {
	for _, size := range sizes {
		gtid := fmt.Sprint("g:", f.last+1)
		for i := range size {
			f.last++
			id := fmt.Sprintf("%s/shop.t/%d", gtid, i)
			body := fmt.Sprintf(`{"id":%q,"gtid":%q,"key":{"id":%d},"after":{"id":%[3]d,"note":"private"},"commit":%t}`,
				id, gtid, f.last, i == size-1)
			f.publish(id, body)
		}
	}
}

func (f *fixture) publish(id, body string) {
	msg := &nats.Msg{Subject: event.Subject(env, "shop", "t", event.Insert), Data: []byte(body), Header: nats.Header{event.HeaderID: {id}}}
	must(f.js.PublishMsg(f.Context(), msg, rig.AwaitingLeader()))
}

func (f *fixture) converse(args ...string) *rig.Dialogue {
	return rig.Converse(f, rig.Binary(f), f.settings, append([]string{"consumers"}, args...)...)
}

// succeeds runs a command, and returns all that it prints.
func (f *fixture) succeeds(args ...string) (stdout, stderr string) {
	f.Helper()
	stdout, stderr, code := f.converse(args...).Answer("")
	if code != 0 {
		f.Fatalf("consumers %q exits with %d: %s", args, code, stderr)
	}
	return stdout, stderr
}

func (f *fixture) fails(phrase string, args ...string) {
	f.Helper()
	if _, stderr, code := f.converse(args...).Answer(""); code == 0 || !strings.Contains(stderr, phrase) {
		f.Fatalf("consumers %q exits with %d and %q, want %q", args, code, stderr, phrase)
	}
}

func (f *fixture) requireIn(text string, phrases ...string) {
	f.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			f.Fatalf("%q is not in:\n%s", phrase, text)
		}
	}
}

func (f *fixture) listed() api.Consumer {
	f.Helper()
	stdout, _ := f.succeeds("--json")
	var all api.Consumers
	if err := json.Unmarshal([]byte(stdout), &all); err != nil || len(all.List) != 1 || strings.Contains(stdout, "private") {
		f.Fatalf("the list is %s (%v)", stdout, err)
	}
	return all.List[0]
}

// plain makes a durable as a program without a library would.
func (f *fixture) plain(c jetstream.ConsumerConfig) jetstream.Consumer {
	c.Durable, c.AckWait = name, time.Hour
	return must(f.stream.CreateConsumer(f.Context(), c))
}

// take requires a durable's next message.
func (f *fixture) take(c jetstream.Consumer, want uint64) jetstream.Msg {
	f.Helper()
	msg := must(c.Next(jetstream.FetchMaxWait(rig.Patience)))
	if got := must(msg.Metadata()).Sequence.Stream; got != want {
		f.Fatalf("the next message is %d, want %d", got, want)
	}
	return msg
}

func (f *fixture) acknowledge(c jetstream.Consumer, sequences ...uint64) {
	f.Helper()
	for _, sequence := range sequences {
		must(0, f.take(c, sequence).DoubleAck(f.Context()))
	}
}

type row struct{ ID int }

var errPoison = errors.New("poison")

// table notes the rows for which check returns nil.
func (f *fixture) table(check func(ctx context.Context, id int) error) handler.Table[row] {
	return handler.Table[row]{Pattern: "shop.t", OnInsert: func(ctx context.Context, _ handler.Event, r row) error {
		if err := check(ctx, r.ID); err != nil {
			return err
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.handled = append(f.handled, r.ID)
		return nil
	}}
}

// transactions is table for whole transactions.
func (f *fixture) transactions(maxBytes int, check func(ctx context.Context, id int) error) handler.Transaction {
	whole := handler.Transaction{Patterns: []string{"shop.t"}, MaxBytes: maxBytes}
	whole.OnTransaction = func(ctx context.Context, all []handler.Event) error {
		var ids []int
		for _, e := range all {
			ids = append(ids, int(e.Sequence))
			if err := check(ctx, int(e.Sequence)); err != nil {
				return err
			}
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.handled = append(f.handled, ids...)
		return nil
	}
	return whole
}

func failAt(poison int) func(context.Context, int) error {
	return func(_ context.Context, id int) error {
		if id == poison {
			return errPoison
		}
		return nil
	}
}

// start runs an instance. It returns what stops that, and where Run's result arrives.
func (f *fixture) start(js jetstream.JetStream, cfg handler.Config, tables ...handler.AnyTable) (stop func(), result <-chan error) {
	cfg.Env, cfg.Name, cfg.AckWait, cfg.Logger = env, name, time.Minute, slog.New(slog.NewTextHandler(f.Output(), nil))
	ctx, cancel := context.WithCancel(f.Context())
	done := make(chan error, 1)
	var wg sync.WaitGroup
	wg.Go(func() { done <- handler.Run(ctx, js, cfg, tables...) })
	stop = func() {
		cancel()
		wg.Wait()
	}
	f.Cleanup(stop)
	return stop, done
}

func (f *fixture) awaitDurable(what string, ok func(*jetstream.ConsumerInfo) bool) {
	f.Helper()
	rig.Eventually(f, "the durable to "+what, func() error {
		c, err := f.stream.Consumer(f.Context(), name)
		if err == nil && !ok(c.CachedInfo()) {
			return fmt.Errorf("it is %+v", *c.CachedInfo())
		}
		return err
	})
}

// expect waits for the durable to catch up, and requires the rows that were handled since the last call.
func (f *fixture) expect(want ...int) {
	f.Helper()
	f.awaitDurable("catch up", rig.IsCaughtUp)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(f.handled, want) {
		f.Fatalf("the rows %v were handled, want %v", f.handled, want)
	}
	f.handled = nil
}
