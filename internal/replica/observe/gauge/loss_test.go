package gauge

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// fixture is a stream of its own, with a durable named app that reads the table orders.
type fixture struct {
	*testing.T
	js      jetstream.JetStream
	env     string
	stream  jetstream.Stream
	app     jetstream.Consumer
	history History
}

func newFixture(t *testing.T, server *rig.NATSServers, env string) *fixture {
	f := &fixture{T: t, js: server.JetStream(t), env: env}
	config := jetstream.StreamConfig{Name: event.StreamName(env), Subjects: []string{event.Subjects(env)}}
	f.stream = must(f.js.CreateStream(t.Context(), config))(t)
	f.createApp()
	return f
}

func (f *fixture) subject(table string) string { return event.Subject(f.env, "shop", table, "insert") }

func (f *fixture) createApp() {
	config := jetstream.ConsumerConfig{Durable: "app", FilterSubject: f.subject("orders"), MaxAckPending: 1}
	f.app = must(f.stream.CreateConsumer(f.Context(), config))(f.T)
}

func (f *fixture) editApp(edit func(*jetstream.ConsumerConfig)) {
	config := f.info().Config
	edit(&config)
	must(f.stream.UpdateConsumer(f.Context(), config))(f.T)
}

func (f *fixture) setBookmark(b bookmark.Bookmark) {
	b.ID = "id"
	f.editApp(func(c *jetstream.ConsumerConfig) { c.Metadata = map[string]string{bookmark.Key: b.Encode()} })
}

func (f *fixture) info() *jetstream.ConsumerInfo {
	return must(f.stream.Consumer(f.Context(), "app"))(f.T).CachedInfo()
}

// await waits for the durable, which NATS brings up to date a moment after the stream.
func (f *fixture) await(what string, ok func(*jetstream.ConsumerInfo) bool) {
	f.Helper()
	rig.Eventually(f.T, what, func() error {
		if info := f.info(); !ok(info) {
			return fmt.Errorf("the durable is %+v", info)
		}
		return nil
	})
}

func (f *fixture) publish(table string, n int) {
	want := f.info().NumPending
	for range n {
		must(f.js.Publish(f.Context(), f.subject(table), make([]byte, 1000)))(f.T)
	}
	if table == "orders" {
		f.await("the events to count", func(c *jetstream.ConsumerInfo) bool { return c.NumPending == want+uint64(n) })
	}
}

func (f *fixture) take() jetstream.Msg {
	return must(f.app.Next(jetstream.FetchMaxWait(rig.Patience)))(f.T)
}

func (f *fixture) handle(n int) {
	for range n {
		must(0, f.take().DoubleAck(f.Context()))(f.T)
	}
}

// pull leaves a pull waiting.
func (f *fixture) pull() {
	must(f.app.Fetch(1, jetstream.FetchMaxWait(rig.Patience)))(f.T)
	f.await("a pull", func(c *jetstream.ConsumerInfo) bool { return c.NumWaiting > 0 })
}

func (f *fixture) purge(options ...jetstream.StreamPurgeOpt) {
	must(0, f.stream.Purge(f.Context(), options...))(f.T)
}

func (f *fixture) limit(edit func(*jetstream.StreamConfig)) {
	config := f.stream.CachedInfo().Config
	edit(&config)
	must(f.js.UpdateStream(f.Context(), config))(f.T)
}

// expire lets all messages pass an age limit.
func (f *fixture) expire() {
	f.limit(func(c *jetstream.StreamConfig) { c.MaxAge, c.Duplicates = 100*time.Millisecond, 100*time.Millisecond })
	rig.Eventually(f.T, "the messages to expire", func() error {
		if n := must(f.stream.Info(f.Context()))(f.T).State.Msgs; n > 0 {
			return fmt.Errorf("%d are left", n)
		}
		return nil
	})
	f.limit(func(c *jetstream.StreamConfig) { c.MaxAge = 0 })
	f.await("the backlog to go", func(c *jetstream.ConsumerInfo) bool { return c.NumPending == 0 && c.NumAckPending == 0 })
}

func (f *fixture) measure() api.Consumer {
	f.Helper()
	_, all, err := Stream(f.Context(), f.js, f.env, &f.history)
	must(0, err)(f.T)
	i := slices.IndexFunc(all.List, func(c api.Consumer) bool { return c.Name == "app" })
	if i < 0 {
		f.Fatal("the durable is not listed")
	}
	return all.List[i]
}

// expect measures once for each description of a loss.
func (f *fixture) expect(losses ...string) {
	f.Helper()
	for i, want := range losses {
		if got := describe(f.measure().Loss); got != want {
			f.Fatalf("measurement %d shows the loss %q, want %q; the durable is %+v", i+1, got, want, f.info())
		}
	}
}

const none = "none"

func describe(loss *api.Loss) string {
	if loss == nil {
		return none
	}
	text := fmt.Sprintf("%s %d-%d", loss.Cause, loss.FirstSequence, loss.LastSequence)
	if loss.Certain {
		text += " certain"
	}
	if loss.Reported {
		text += " reported"
	}
	if loss.Accepted {
		text += " accepted"
	}
	return text
}

func TestLosses(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(rig.T, ...string) *rig.NATSServers{"new NATS": rig.NATS, "old NATS": rig.OldNATS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			run := func(env string, test func(*fixture)) {
				t.Run(env, func(t *testing.T) { test(newFixture(t, server, env)) })
			}
			for how, remove := range map[string]func(*fixture){"purge": func(f *fixture) { f.purge() }, "expiry": (*fixture).expire} {
				run("stopped_"+how, func(f *fixture) { testStopped(f, remove) })
				run("kept_up_"+how, func(f *fixture) { testKeptUp(f, remove) })
				run("crashed_"+how, func(f *fixture) { testCrashed(f, remove) })
				run("stuck_"+how, func(f *fixture) { testStuck(f, remove) })
				run("bookmark_"+how, func(f *fixture) { testBookmarkBehind(f, remove) })
				if name == "new NATS" {
					run("reset_"+how, func(f *fixture) { testReset(f, remove) })
				}
			}
			run("subject", testPurgeOfOneSubject)
			run("filter", testNarrowedFilter)
			run("library", testLibrary)
			run("gaps", testGaps)
			run("instances", testInstancesArePresent)
			run("many", testLossIsListedAmongMany)
			run("sizes", testLargeEventsAreSeenComing)
			run("limits", testEachLimitIsSeenComing)
		})
	}
}

func testStopped(f *fixture, remove func(*fixture)) {
	f.publish("orders", 4)
	f.handle(1)
	second := must(f.stream.GetMsg(f.Context(), 2))(f.T)
	f.expect(none)
	remove(f)
	f.expect("removed 2-4 certain")
	if loss := f.measure().Loss; !loss.After.Equal(second.Time) || !loss.Before.After(loss.After) || loss.Found.Before(loss.Before) {
		f.Errorf("the times are %+v, want them from %v", loss, second.Time)
	}

	f.Log("a further loss widens the range, and reading on does not clear it")
	f.publish("orders", 2)
	f.expect("removed 2-4 certain")
	remove(f)
	f.publish("orders", 1)
	f.expect("removed 2-6 certain")
	f.handle(1)
	f.expect("removed 2-6 certain")

	f.Log("a successor knows of it, even if a restart of NATS has moved the durable's time of creation")
	stored, differ := f.history.Losses(record.Losses{})
	if _, differAgain := f.history.Losses(stored); !differ || differAgain {
		f.Errorf("%+v is to be stored not just once", stored)
	}
	loss := stored.ByDurable["app"]
	loss.Created = loss.Created.Add(-time.Millisecond)
	f.history = History{}
	f.history.Recall(record.Losses{ByDurable: map[string]record.Loss{"app": loss}})
	f.expect("removed 2-6 certain")

	f.Log("a day later it is forgotten")
	remembered := f.history.durables["app"]
	remembered.observedAt = remembered.observedAt.Add(-lossLife)
	f.history.durables["app"] = remembered
	f.expect(none)

	f.Log("so is the loss of a durable that was deleted")
	f.publish("orders", 1)
	f.expect(none)
	remove(f)
	f.expect("removed 8-8 certain")
	f.await("be told from its successor", func(c *jetstream.ConsumerInfo) bool { return c.TimeStamp.Sub(c.Created) > 2*createdSlack })
	must(0, f.stream.DeleteConsumer(f.Context(), "app"))(f.T)
	f.createApp()
	f.expect(none)
	if len(f.history.durables) > 0 {
		f.Errorf("%+v is still remembered", f.history.durables)
	}
}

func testKeptUp(f *fixture, remove func(*fixture)) {
	f.publish("orders", 2)
	f.expect(none, none)
	f.handle(2)
	remove(f)
	f.expect(none)

	f.Log("a delivery is measured, and then acknowledged")
	f.publish("orders", 1)
	msg := f.take()
	f.expect(none)
	must(0, msg.DoubleAck(f.Context()))(f.T)
	remove(f)
	f.expect(none)

	f.Log("only another table's events go")
	f.publish("users", 2)
	f.expect(none)
	remove(f)
	f.expect(none)
}

func testCrashed(f *fixture, remove func(*fixture)) {
	f.publish("orders", 3)
	f.take()
	f.expect(none)
	remove(f)
	f.expect("removed 1-3 certain")
}

// NATS counts a delivery as acknowledged when its message goes, so this loss is not certain.
func testStuck(f *fixture, remove func(*fixture)) {
	f.publish("orders", 1)
	f.take()
	f.expect(none, none)
	remove(f)
	f.expect("removed 1-1")
}

func testBookmarkBehind(f *fixture, remove func(*fixture)) {
	f.publish("orders", 1)
	f.handle(1)
	f.setBookmark(bookmark.Bookmark{Sequence: 1, Acks: 1})
	remove(f)
	f.expect(none, none, none)

	f.Log("it cannot be known whose these were")
	f.publish("users", 2)
	remove(f)
	f.expect(none, none, "removed 2-3")

	f.publish("orders", 1)
	f.expect("removed 2-3")
	remove(f)
	f.expect("removed 2-4 certain")

	gap := &bookmark.Gap{Cause: bookmark.Removed, First: 2, Last: 4, Found: time.Now()}
	f.setBookmark(bookmark.Bookmark{Sequence: 4, Acks: 1, Gap: gap})
	f.expect("removed 2-4 certain reported")
	gap.Accepted = true
	f.setBookmark(bookmark.Bookmark{Sequence: 4, Acks: 1, Gap: gap})
	f.expect("removed 2-4 certain reported accepted")
}

// The library holds one delivery, reads on through another consumer, and resets the durable.
func testReset(f *fixture, remove func(*fixture)) {
	reset := func(to uint64) { must(f.stream.ResetConsumerToSequence(f.Context(), "app", to))(f.T) }
	expectOldest := func(sequence, backlog uint64) {
		f.Helper()
		if c := f.measure(); c.Oldest.Sequence != sequence || c.Backlog != backlog || c.Loss != nil {
			f.Fatalf("got %+v from %+v, want a backlog of %d from sequence %d", c, *c.Oldest, backlog, sequence)
		}
	}
	f.setBookmark(bookmark.Bookmark{})
	f.publish("orders", 9)
	f.take()
	expectOldest(1, 9)
	reset(4)
	f.take()
	expectOldest(4, 6)
	reset(7)
	expectOldest(7, 3)
	f.take()
	reset(10)
	f.pull()
	remove(f)
	expectOldest(0, 0)
}

func testPurgeOfOneSubject(f *fixture) {
	f.publish("users", 1)
	f.publish("orders", 3)
	f.expect(none)
	f.purge(jetstream.WithPurgeSubject(f.subject("orders")), jetstream.WithPurgeKeep(1))
	f.expect("removed 2-3 certain")
	f.purge(jetstream.WithPurgeSubject(f.subject("orders")))
	f.expect("removed 2-0 certain")
}

func testNarrowedFilter(f *fixture) {
	f.publish("orders", 1)
	f.expect(none)
	f.editApp(func(c *jetstream.ConsumerConfig) { c.FilterSubject = f.subject("users") })
	f.purge()
	f.expect(none)
}

func testGaps(f *fixture) {
	gap := &bookmark.Gap{Cause: bookmark.StreamRecreated, First: 7, Found: time.Now().Add(-lossLife - time.Minute)}
	f.setBookmark(bookmark.Bookmark{Gap: gap})
	f.expect("stream_recreated 7-0 reported")
	gap.Accepted = true
	f.setBookmark(bookmark.Bookmark{Gap: gap})
	f.expect(none)
	gap.Found = gap.Found.Add(time.Hour)
	f.setBookmark(bookmark.Bookmark{Gap: gap})
	f.expect("stream_recreated 7-0 reported accepted")
}

func testInstancesArePresent(f *fixture) {
	const ackWait = time.Second
	f.editApp(func(c *jetstream.ConsumerConfig) { c.AckWait = ackWait })
	f.setBookmark(bookmark.Bookmark{})
	f.publish("users", 2)
	f.purge()

	f.Log("an instance is between pulls, and then waits")
	f.expect(none, none)
	batch := must(f.app.Fetch(1, jetstream.FetchMaxWait(rig.Patience)))(f.T)
	f.await("a pull", func(c *jetstream.ConsumerInfo) bool { return c.NumWaiting > 0 })
	f.expect(none, none, none)

	f.Log("its function takes longer than the ack wait")
	must(f.js.Publish(f.Context(), f.subject("orders"), nil))(f.T)
	msg := <-batch.Messages()
	delivered := time.Now()
	f.await("the ack wait to pass", func(*jetstream.ConsumerInfo) bool {
		must(f.js.Conn().Request(msg.Reply(), []byte("+WPI"), rig.Patience))(f.T)
		return time.Since(delivered) > ackWait
	})
	f.expect(none, none, none)

	f.Log("it crashes")
	f.await("the delivery to lapse", func(c *jetstream.ConsumerInfo) bool { return c.TimeStamp.Sub(*c.Delivered.Last) > ackWait })
	f.measure()
	f.measure()
	f.expect("removed 1-2")
}

func testLossIsListedAmongMany(f *fixture) {
	f.publish("orders", 1)
	f.expect(none)
	f.purge()
	f.publish("users", 1)
	for i := range maxConsumers { // further behind, and first by name
		must(f.stream.CreateConsumer(f.Context(), jetstream.ConsumerConfig{Durable: fmt.Sprint("a", i), MemoryStorage: true}))(f.T)
	}
	f.expect("removed 1-1 certain", "removed 1-1 certain")
}

func testEachLimitIsSeenComing(f *fixture) {
	f.publish("users", 2)
	f.publish("orders", 8)
	size := must(f.stream.Info(f.Context()))(f.T).State.Bytes
	age := func() time.Duration { return time.Duration(f.measure().Oldest.AgeSeconds * float64(time.Second)) }
	for name, limit := range map[string]func(*jetstream.StreamConfig){
		"count": func(c *jetstream.StreamConfig) { c.MaxMsgs = 10 },
		"bytes": func(c *jetstream.StreamConfig) { c.MaxBytes = int64(size) },
	} {
		f.limit(limit)
		if used := f.measure().Oldest.RetentionUsed; used < 0.79 || used > 0.81 {
			f.Errorf("%v of the limit on %s is used, want 0.8", used, name)
		}
	}
	f.limit(func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour })
	before := age()
	used := time.Duration(f.measure().Oldest.RetentionUsed * float64(time.Hour))
	if after := age(); used < before || used > after || used == 0 {
		f.Errorf("%v of the age limit is used, want from %v to %v", used, before, after)
	}

	f.Log("the event is dropped once all of a limit is used")
	f.limit(func(c *jetstream.StreamConfig) { c.MaxMsgs = 10 })
	f.publish("users", 2)
	if c := f.measure(); c.Oldest.RetentionUsed != 1 || c.Loss != nil {
		f.Errorf("at the limit, got %+v from %+v", c, *c.Oldest)
	}
	f.publish("users", 1)
	f.expect("removed 3-3 certain")
}

func testLargeEventsAreSeenComing(f *fixture) {
	f.limit(func(c *jetstream.StreamConfig) { c.MaxBytes = 1_000_000 })
	f.publish("users", 100)
	f.publish("orders", 1)
	f.expect(none)
	for range 8 {
		must(f.js.Publish(f.Context(), f.subject("orders"), make([]byte, 100_000)))(f.T)
	}
	if used := f.measure().Oldest.RetentionUsed; used < 0.79 || used > 0.81 {
		f.Errorf("%v of the limit is used, want 0.8", used)
	}
}
