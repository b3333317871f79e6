package handler_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/pkg/handler"
	"github.com/binlogd/binlogd/pkg/handler/handlertest"
)

// batches is a Batch that notes the ids in each call.
func (f *fixture) batches(pattern string, maxChanges int) handler.Batch[row] {
	return handler.Batch[row]{Pattern: pattern, MaxChanges: maxChanges, OnBatch: func(_ context.Context, changes []handler.Change[row]) error {
		var ids []int
		for _, c := range changes {
			if c.New.ID == poison {
				return errors.New("poison")
			}
			ids = append(ids, c.New.ID)
		}
		f.note(ids)
		return nil
	}}
}

const poison = 666

// transactions is a Transaction that notes the tables and ids in each call.
func (f *fixture) transactions(patterns ...string) handler.Transaction {
	return handler.Transaction{Patterns: patterns, OnTransaction: func(_ context.Context, events []handler.Event) error {
		var rows []string
		for _, e := range events {
			c, err := handler.Decode[row](e)
			if err != nil {
				return err
			}
			rows = append(rows, fmt.Sprint(e.Table, c.New.ID))
		}
		f.note(rows)
		return nil
	}}
}

// change publishes an insert in a transaction.
func (f *fixture) change(gtid, table string, id int, commit bool) {
	f.publish("shop."+table+".insert", fmt.Sprintf(`{"gtid":%q,"after":{"id":%d},"commit":%t}`, gtid, id, commit))
}

func TestABatchIsBoundedByCountAndByOtherFunctions(t *testing.T) {
	f := newFixture(t)
	f.insert("a", 1, 2, 3, 4)
	f.insert("single", 5)
	f.insert("a", 6)
	f.insert("b", 7)
	f.insert("a", 8)
	f.start(f.js, f.batches("shop.a", 3), f.batches("shop.b", 3), f.noting("shop.single"))
	f.expectOnce("[1 2 3]", "[4]", "5", "[6 8]", "[7]")
}

func TestABatchWaitsForMoreButNotForEver(t *testing.T) {
	f := newFixture(t)
	patient, hasty := f.batches("shop.patient", 3), f.batches("shop.hasty", 3)
	patient.MaxWait, hasty.MaxWait = time.Hour, 50*time.Millisecond
	f.start(f.js, patient, hasty)
	f.insert("patient", 1)
	f.awaitDurable("hold the first", func(c *jetstream.ConsumerInfo) bool { return c.NumAckPending == 1 })
	f.insert("patient", 2, 3)
	f.expect("[1 2 3]")
	f.insert("hasty", 4)
	f.expectOnce("[1 2 3]", "[4]")
}

func TestOnlyTheChangeThatFailsByItselfIsGivenUp(t *testing.T) {
	f := newFixture(t)
	f.cfg.MaxAttempts = 1
	f.insert("t", 1, poison, 3)
	f.refused("gave up on event 2", f.cfg, f.batches("shop.t", 10))
	f.cfg.OnGiveUp = func(_ context.Context, e handler.Event, _ error) error { f.note("skipped", e.Sequence); return nil }
	f.start(f.js, f.batches("shop.t", 10))
	f.expectOnce("[1]", "skipped 2", "[3]")
}

func TestAStopBeginsABatchOnlyToSpareRepeats(t *testing.T) {
	for name, c := range map[string]struct {
		tables string // the events' tables, a letter each
		want   []string
	}{
		"behind another batch": {"aab", []string{"[1 2]", "restart", "[3]"}},
		"amid another batch":   {"aba", []string{"[1 3]", "[2]", "restart"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.cfg.AckWait = rig.Patience // so that no stall cuts the gathering short
			for i, table := range c.tables {
				f.insert(string(table), i+1)
			}
			tables := []handler.AnyTable{f.batches("shop.a", 10), f.batches("shop.b", 10)}
			f.runUntilOneSucceeds(tables...)
			f.start(f.js, tables...)
			f.awaitAcknowledged(3)
			f.expectOnce(c.want...)
		})
	}
}

func TestAStopBeginsNoMorePartsOfABatch(t *testing.T) {
	f := newFixture(t)
	f.cfg.MaxAttempts = 1
	f.cfg.OnGiveUp = func(_ context.Context, e handler.Event, _ error) error { f.note("skipped", e.Sequence); return nil }
	f.insert("t", 1, 2, poison)
	f.runUntilOneSucceeds(f.batches("shop.t", 10))
	f.start(f.js, f.batches("shop.t", 10))
	f.expectOnce("[1]", "restart", "[2]", "skipped 3")
}

// runUntilOneSucceeds runs an instance that is told to stop as its first call succeeds, and then notes a restart.
func (f *fixture) runUntilOneSucceeds(tables ...handler.AnyTable) {
	ctx, cancel := context.WithTimeout(f.Context(), rig.Patience)
	defer cancel()
	cfg := f.cfg
	cfg.OnResult = func(_ handler.Event, r handler.Result) {
		if r.Err == nil {
			cancel()
		}
	}
	must(0, handler.Run(ctx, f.js, cfg, tables...))
	f.note("restart")
}

func TestATransactionComesWhole(t *testing.T) {
	f := newFixture(t)
	f.change("g1", "orders", 1, false)
	f.change("g1", "other", 0, false)
	f.change("g1", "outbox", 2, true)
	f.change("g2", "orders", 3, false)
	f.change("g2", "other", 0, true) // it ends on a table that the durable leaves out
	f.change("g3", "orders", 4, false)
	f.change("g4", "orders", 5, true) // the rest of g3 was skipped
	f.change("g5", "orders", 6, false)
	stop := f.start(f.js, f.transactions("shop.orders", "shop.outbox"))
	first := []string{"[orders1 outbox2]", "[orders3]", "[orders4]", "[orders5]"}
	f.expect(first...)

	// A stop in the middle of one leaves all of it to the next instance.
	stop()
	f.start(f.js, f.transactions("shop.orders", "shop.outbox"))
	f.awaitDurable("wait for the rest", func(c *jetstream.ConsumerInfo) bool { return c.NumAckPending == 1 })
	f.change("g5", "outbox", 7, true)
	f.expectOnce(append(first, "[orders6 outbox7]")...)
}

func TestATransactionOverItsLimitStopsRun(t *testing.T) {
	f := newFixture(t)
	for id := range 5 {
		f.change("g1", "t", id, id == 4)
	}
	small := f.transactions("shop.t")
	small.MaxBytes = 100
	f.refused("raise its MaxBytes", f.cfg, small)
	f.start(f.js, f.transactions("shop.t"))
	f.expectOnce("[t0 t1 t2 t3 t4]")
}

func TestRowsRunSideBySide(t *testing.T) {
	f := newFixture(t)
	f.cfg.Concurrency = 16
	f.backlog("t", 1, 16)
	var running atomic.Int64
	all, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.start(f.js, inserts("shop.t", func(context.Context, handler.Event, row) error {
		if running.Add(1) == 16 {
			f.note("all at once")
			cancel()
		}
		<-all.Done()
		return nil
	}))
	f.expect("all at once")
}

// Random changes to few rows, with barriers among them, and functions that yield at random.
func TestConcurrencyKeepsEachRowInOrderAndBarriersAlone(t *testing.T) {
	t.Parallel()
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var h handlertest.History
		for range 200 {
			id := rng.IntN(6)
			before, after := fmt.Sprintf(`{"id":%d,"v":0}`, id), fmt.Sprintf(`{"id":%d,"v":1}`, id)
			switch rng.IntN(30) {
			case 0:
				h.Commit(handlertest.Truncate("shop.t"))
			case 1:
				h.Commit(handlertest.Update("shop.t", before, fmt.Sprintf(`{"id":%d,"v":0}`, id+1)))
			default:
				h.Commit(handlertest.Update("shop.t", before, after))
			}
		}
		var mu sync.Mutex
		finished := map[uint64]bool{}
		isBarrier := func(e event.Event) bool { return e.Op == event.Truncate || slices.Contains(e.Changed, "id") }
		call := func(_ context.Context, e handler.Event) error {
			for range e.Sequence % 5 {
				runtime.Gosched()
			}
			mu.Lock()
			defer mu.Unlock()
			for i, earlier := range h.Events[:e.Sequence-1] {
				if !finished[uint64(i+1)] && (isBarrier(earlier) || isBarrier(e.Event) || bytes.Equal(earlier.Key, e.Key)) {
					return fmt.Errorf("event %d overtook event %d", e.Sequence, i+1)
				}
			}
			finished[e.Sequence] = true
			return nil
		}
		err := handler.Deliver(t.Context(), handler.Config{Concurrency: 4}, h.Events, handler.Table[row]{
			Pattern: "shop.t", OnTruncate: call,
			OnUpdate: func(ctx context.Context, e handler.Event, _, _ row) error { return call(ctx, e) },
		})
		if err != nil || len(finished) != len(h.Events) {
			t.Fatalf("seed %d: %d events were handled, with the error %v", seed, len(finished), err)
		}
	}
}

func TestAFailureAmongConcurrentCallsHoldsTheDurableBack(t *testing.T) {
	f := newFixture(t)
	f.cfg.Concurrency, f.cfg.MaxAttempts = 4, 1
	f.backlog("t", 1, 50)
	f.refused("gave up on event 20", f.cfg, inserts("shop.t", func(_ context.Context, _ handler.Event, r row) error {
		if r.ID == 20 {
			return errors.New("broken")
		}
		return nil
	}))
	f.cfg.Concurrency = 1
	f.start(f.js, inserts("shop.t", func(_ context.Context, _ handler.Event, r row) error {
		if r.ID <= 20 {
			f.note(r.ID)
		}
		return nil
	}))
	f.expectOnce("20")
}

func TestAMissingColumnIsToldFromNULLAndLoggedOnce(t *testing.T) {
	t.Parallel()
	var h handlertest.History
	h.Commit(
		handlertest.Insert("shop.t", `{"id":1,"note":null}`),
		handlertest.Insert("shop.t", `{"id":2,"remark":"secret"}`),
		handlertest.Insert("shop.t", `{"id":3,"remark":"secret"}`))
	type noted struct{ Note *string }
	var log strings.Builder
	var missing [][]string
	cfg := handler.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}
	must(0, handler.Deliver(t.Context(), cfg, h.Events, handler.Table[noted]{
		Pattern: "shop.t",
		OnInsert: func(_ context.Context, e handler.Event, _ noted) error {
			missing = append(missing, e.Missing)
			return nil
		},
	}))
	text := log.String()
	if fmt.Sprint(missing) != "[[] [Note] [Note]]" || strings.Count(text, "level=ERROR") != 1 || !strings.Contains(text, "noted.Note") ||
		strings.Contains(text, "secret") {
		t.Errorf("missing are %v, and the log is %s", missing, text)
	}
}

func TestATransactionThatIsReadAgainRepeatsNoOtherFunction(t *testing.T) {
	f := newFixture(t)
	f.cfg.AckWait = time.Second
	stop := f.start(f.js, f.noting("shop.gone"))
	f.awaitDurable("exist", f.takes("gone"))
	stop()
	f.change("g1", "a", 1, false)
	f.change("g1", "t", 2, false)
	f.change("g1", "gone", 3, true) // it is left to others until its claim expires
	f.start(f.js, f.noting("shop.t"), f.transactions("shop.a"))
	f.expectOnce("2", "[a1]")
}

func TestOneTransactionsFailureDoesNotSplitAnothers(t *testing.T) {
	f := newFixture(t)
	f.cfg.MaxAttempts = 1
	f.change("g1", "a", 1, false)
	f.change("g1", "b", 2, false)
	f.change("g1", "a", 3, true)
	broken := handler.Transaction{Patterns: []string{"shop.b"}, OnTransaction: func(context.Context, []handler.Event) error {
		return errors.New("broken")
	}}
	f.refused("broken", f.cfg, f.transactions("shop.a"), broken)
	f.note("restart")
	f.start(f.js, f.transactions("shop.a"), f.transactions("shop.b"))
	f.expectOnce("[a1 a3]", "restart", "[a1 a3]", "[b2]")
}
