package handler_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/handler"
)

// backlog publishes inserts with the ids from first to last, and returns those ids as notes.
func (f *fixture) backlog(table string, first, last int) []string {
	var ids []string
	for id := first; id <= last; id++ {
		must(f.js.PublishAsync("binlog."+f.cfg.Env+".shop."+table+".insert", fmt.Appendf(nil, `{"key":{"id":%d},"after":{"id":%[1]d}}`, id)))
		ids = append(ids, strconv.Itoa(id))
	}
	f.insert("unread", 0) // its acknowledgement follows theirs
	return ids
}

// expectOnce is expect without its allowance for a repeat.
func (f *fixture) expectOnce(want ...string) {
	f.Helper()
	f.expect(want...)
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.notes) != len(want) {
		f.Errorf("%d calls for %d events", len(f.notes), len(want))
	}
}

func (f *fixture) logged(phrase string) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Count(f.log.String(), phrase)
}

func TestInstancesDrainABacklogInOrderWithFewPulls(t *testing.T) {
	f := newFixture(t)
	ids := f.backlog("t", 1, 3000)
	pulls := f.watch("$JS.API.CONSUMER.MSG.NEXT." + f.stream() + ".app")
	f.start(f.js, f.noting("shop.t"))
	f.start(f.js, f.noting("shop.t"))
	f.expectOnce(ids...)
	if n, _, _ := pulls.Pending(); n > 1000 {
		t.Errorf("the durable was pulled from %d times", n)
	}
}

func TestATidyStopInTheMiddleOfATurnRepeatsNothing(t *testing.T) {
	for _, concurrency := range []int{1, 8} {
		t.Run(fmt.Sprint(concurrency, " at once"), func(t *testing.T) {
			f := newFixture(t)
			f.cfg.Concurrency = concurrency
			f.backlog("t", 1, 500)
			var calls [501]atomic.Int64
			for _, stopAt := range []int{1, 100, 400, 500} {
				if calls[stopAt].Load() > 0 {
					continue
				}
				ctx, cancel := context.WithCancel(t.Context())
				must(0, handler.Run(ctx, f.js, f.cfg, inserts("shop.t", func(_ context.Context, _ handler.Event, r row) error {
					calls[r.ID].Add(1)
					if r.ID == stopAt {
						cancel()
					}
					return nil
				})))
			}
			for id := 1; id <= 500; id++ {
				if n := calls[id].Load(); n != 1 {
					t.Errorf("event %d was handled %d times", id, n)
				}
			}
		})
	}
}

func TestAnEventThatKeepsFailingIsTheDurablesPendingOne(t *testing.T) {
	f := newFixture(t)
	ids := f.backlog("t", 1, 100)
	var mended atomic.Bool
	f.start(f.js, inserts("shop.t", func(_ context.Context, _ handler.Event, r row) error {
		if r.ID == 50 && !mended.Load() {
			return errors.New("broken")
		}
		f.note(r.ID)
		return nil
	}))
	f.awaitDurable("wait at 50", func(c *jetstream.ConsumerInfo) bool { return c.Delivered.Stream == 50 && c.NumAckPending == 1 })
	f.awaitLog("attempt=2")
	mended.Store(true)
	f.expectOnce(ids...)
}

func TestATurnStopsAtAnEventForAnotherInstance(t *testing.T) {
	f := newFixture(t)
	stop := f.start(f.js, f.noting("shop.old"), f.noting("shop.new"))
	f.awaitDurable("take both tables", f.takes("new"))
	stop()
	ids := slices.Concat(f.backlog("old", 1, 20), f.backlog("new", 21, 22), f.backlog("old", 23, 40))
	f.start(f.js, f.noting("shop.old"))
	f.expect(ids[:20]...)
	f.start(f.js, f.noting("shop.old"), f.noting("shop.new"))
	f.expectOnce(ids...)
}

// The new instance starts while the old one has the turn, and then its first event is stored.
func TestATurnDoesNotPassOverWhatIsStoredDuringIt(t *testing.T) {
	f := newFixture(t)
	ids := f.backlog("old", 1, 10)
	deployed := make(chan struct{})
	f.start(f.js, inserts("shop.old", func(_ context.Context, _ handler.Event, r row) error {
		f.note(r.ID)
		if r.ID == 5 {
			<-deployed
		}
		return nil
	}))
	f.expect(ids[:5]...)
	f.start(f.js, f.noting("shop.old"), f.noting("shop.new"))
	f.awaitDurable("take the new table", f.takes("new"))
	f.insert("new", 11)
	f.insert("old", 12)
	close(deployed)
	f.expectOnce(append(ids, "11", "12")...)
}

func TestADurableThatWasMovedDuringATurnStaysThere(t *testing.T) {
	f := newFixture(t)
	f.backlog("t", 1, 20)
	f.start(f.js, inserts("shop.t", func(ctx context.Context, _ handler.Event, r row) error {
		if r.ID == 5 {
			must(f.js.ResetConsumerToSequence(ctx, f.stream(), f.cfg.Name, 20))
		}
		if r.ID == 20 {
			f.note(r.ID)
		}
		return nil
	}))
	f.expect("20")
	f.awaitLog("may have passed to another instance")
}

func TestOldNATSGivesOneEventATurnAndOneLogLine(t *testing.T) {
	f := newFixture(t)
	f.js = patient(t, rig.OldNATS(t))
	f.createStream()
	ids := f.backlog("t", 1, 50)
	stop := f.start(f.js, f.noting("shop.t"))
	f.expectOnce(ids...)
	stop()
	if f.logged("older than 2.14") != 1 || f.logged("\n") != 1 {
		t.Errorf("the log is %s", &f.log)
	}
	f.refused("older than 2.14", f.cfg, f.transactions("shop.t"))
}

func TestWithoutRoomForAReaderEventsStillCome(t *testing.T) {
	f := newFixture(t)
	stop := f.start(f.js, f.noting("shop.t"))
	f.awaitDurable("have a bookmark", func(c *jetstream.ConsumerInfo) bool { return c.Config.Metadata["binlogd.bookmark"] != "" })
	stop()
	config := streamConfig(f.cfg.Env)
	config.MaxConsumers = 2 // the durable and its lock
	must(f.js.UpdateStream(t.Context(), config))
	ids := f.backlog("t", 1, 50)
	f.start(f.js, f.noting("shop.t"))
	f.expectOnce(ids...)
	f.awaitLog("max_consumers leaves no room")
	f.start(f.js, f.noting("shop.t"), f.noting("shop.new"))
	f.awaitDurable("take the new table", f.takes("new"))
}

func TestMessagesAsLargeAsNATSAllowsAreReadAhead(t *testing.T) {
	f := newFixture(t)
	padding := strings.Repeat("x", int(f.js.Conn().MaxPayload())-100)
	for id := range 8 {
		f.publish("shop.t.insert", fmt.Sprintf(`{"after":{"id":%d,"text":"%s"}}`, id, padding))
	}
	f.start(f.js, f.noting("shop.t"))
	f.expectOnce("0", "1", "2", "3", "4", "5", "6", "7")
	if f.logged("refused") > 0 {
		t.Errorf("the log is %s", &f.log)
	}
}

func TestResultsAreReported(t *testing.T) {
	f := newFixture(t)
	f.cfg.OnResult = func(e handler.Event, r handler.Result) { f.note(e.Sequence, r.Attempt, r.Err, r.Lag > time.Hour) }
	f.publish("shop.t.insert", `{"ts":"2020-01-01T00:00:00Z","after":{"id":1}}`)
	var calls int
	f.start(f.js, inserts("shop.t", func(context.Context, handler.Event, row) error {
		calls++
		if calls == 1 {
			return errors.New("busy")
		}
		return nil
	}))
	f.expectOnce("1 1 busy true", "1 2 <nil> true")
}

func TestAFunctionThatOutlastsAStopCostsOnlyItsOwnEvent(t *testing.T) {
	f := newFixture(t)
	f.cfg.AckWait = 3 * time.Second
	ids := f.backlog("t", 1, 20)
	ctx, cancel := context.WithCancel(t.Context())
	must(0, handler.Run(ctx, f.js, f.cfg, inserts("shop.t", func(ctx context.Context, _ handler.Event, r row) error {
		if r.ID == 10 {
			cancel()
			<-ctx.Done()
			return ctx.Err()
		}
		f.note(r.ID)
		return nil
	})))
	f.start(f.js, f.noting("shop.t"))
	f.expectOnce(ids...)
}

func TestAStopBeginsNoMoreOfARowsQueue(t *testing.T) {
	f := newFixture(t)
	f.cfg.Concurrency = 8
	f.insert("t", 1, 2, 3, 4, 5, 6) // without a key, they count as one row
	ctx, cancel := context.WithCancel(t.Context())
	must(0, handler.Run(ctx, f.js, f.cfg, inserts("shop.t", func(_ context.Context, _ handler.Event, r row) error {
		if r.ID == 2 {
			cancel()
		}
		f.note(r.ID)
		return nil
	})))
	f.note("restart")
	f.start(f.js, f.noting("shop.t"))
	f.expectOnce("1", "2", "restart", "3", "4", "5", "6")
}

func TestASinceInTheFutureDoesNotStallTheDurable(t *testing.T) {
	f := newFixture(t)
	f.cfg.Since = time.Now().Add(time.Hour)
	f.start(f.js, f.noting("shop.t"))
	f.awaitIdle()
	f.backlog("t", 1, 100)
	f.awaitAcknowledged(100)
}

// unlucky fails its first reset, and then the creation of the next reader, as a change of NATS's leader can.
type unlucky struct {
	jetstream.JetStream
	failures *atomic.Int32
}

func (u unlucky) ResetConsumerToSequence(ctx context.Context, stream, name string, n uint64) (*jetstream.ConsumerResetResponse, error) {
	if u.failures.CompareAndSwap(0, 1) {
		return nil, context.DeadlineExceeded
	}
	return u.JetStream.ResetConsumerToSequence(ctx, stream, name, n)
}

func (u unlucky) CreateConsumer(ctx context.Context, stream string, c jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	if u.failures.CompareAndSwap(1, 2) {
		return nil, context.DeadlineExceeded
	}
	return u.JetStream.CreateConsumer(ctx, stream, c)
}

func TestALostResetRepeatsNothingInTheSameInstance(t *testing.T) {
	f := newFixture(t)
	f.cfg.AckWait = 2 * time.Second
	ids := f.backlog("t", 1, 500)
	f.start(unlucky{f.js, new(atomic.Int32)}, f.noting("shop.t"))
	f.awaitAcknowledged(500)
	f.expectOnce(ids...)
}
