//go:build interop

package libraries

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/test/libraries/wire"
)

func TestBatchesAreBoundedAndOnlyTheChangeThatFailsByItselfIsGivenUp(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		const rows, bound, poison = 1000, 50, "insert t 525=x"
		f := newFixture(t)
		f.exec(t, fill("t", rows), "UPDATE t SET note = 'y' WHERE id = 1", "DELETE FROM t WHERE id = 2", "TRUNCATE t")
		want := append(inserted("t", rows), "update t 1=x 1=y", "delete t 2=x", "truncate t")
		f.stream.AwaitCount(t, len(want))
		want[slices.Index(want, poison)] = "give up 525"

		var mu sync.Mutex
		var got []string
		largest := 0
		f.respondWith(func(c *call) {
			mu.Lock()
			defer mu.Unlock()
			changes := describeAll(c.Changes)
			largest = max(largest, len(changes))
			if slices.Contains(changes, poison) {
				c.fail()
				return
			}
			if c.Kind == "give up" {
				changes = []string{fmt.Sprint("give up ", c.Changes[0].Key["id"])}
			}
			got = append(got, changes...)
			c.succeed()
		})
		f.config.MaxAttempts, f.config.OnGiveUp = 2, true
		batches := f.on(wire.Batch, "t")
		batches.MaxChanges = bound
		f.start(t, l, batches)
		f.awaitDone(t)

		mu.Lock()
		defer mu.Unlock()
		requireSame(t, "the changes", got, want)
		if largest != bound {
			t.Errorf("the largest batch has %d changes, want %d", largest, bound)
		}
	})
}

func TestABatchWaitsForMoreAndIsTriedAgainWhole(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := newFixture(t)
		batches := f.on(wire.Batch, "t")
		batches.MaxChanges, batches.MaxWaitMillis = 3, time.Hour.Milliseconds()
		f.start(t, l, batches)
		f.insert(t, "t", 1)
		f.awaitDurable(t, "deliver the first change", func(c *jetstream.ConsumerInfo) bool { return c.Delivered.Consumer > 0 })
		f.insert(t, "t", 2, 3)
		whole := "batch: " + strings.Join(inserted("t", 3), ", ")
		f.hold(t, whole).fail()
		f.accept(t, whole)
		f.awaitDone(t)
	})
}

func TestATransactionComesWholeOrStopsTheConsumer(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		const many = 3000 // more than one pull brings
		f := prepare(t)
		f.exec(t, "CREATE TABLE other "+rowColumns)
		f.publish(t)
		f.exec(t,
			// Its commit mark is on a table that the consumer does not take.
			"BEGIN", "INSERT t VALUES (1, 'a')", "INSERT u VALUES (1, 'b')", "UPDATE t SET note = 'c'", "INSERT other VALUES (1, 'x')", "COMMIT",
			"BEGIN", "INSERT t VALUES (2, 'undone')", "ROLLBACK",
			"DELETE FROM t", fill("t", many), "TRUNCATE u")
		transactions := f.on(wire.Transaction, "t", "u")
		transactions.MaxBytes = 10_000
		in := f.start(t, l, transactions)
		const mixed = "transaction: insert t 1=a, insert u 1=b, update t 1=a 1=c"
		f.hold(t, mixed).fail()
		f.accept(t, mixed, "transaction: delete t 1=c")
		f.awaitFailure(t, in, "10000", "10,000")

		f.start(t, l, f.on(wire.Transaction, "t", "u"))
		f.accept(t, "transaction: "+strings.Join(inserted("t", many), ", "), "transaction: truncate u")
		f.awaitDone(t)
	})
}

// overlaps watches calls that run side by side.
type overlaps struct {
	mu sync.Mutex
	// running holds the calls by their row, or by alone for one that may have no other beside it.
	running map[string]*call
	peak    int
	// begun holds every call's change.
	begun  []wire.Change
	faults []string
}

const alone = "all rows"

func rowOf(c wire.Change) string {
	if c.Op == event.Truncate || c.Before != nil && c.After != nil && c.Before.ID != c.After.ID {
		return alone
	}
	return fmt.Sprint(c.Key)
}

func (o *overlaps) respond(c *call) {
	row := rowOf(c.Changes[0])
	o.mu.Lock()
	for other, running := range o.running {
		if other == row || other == alone || row == alone {
			o.faults = append(o.faults, fmt.Sprintf("%q runs beside %q", c, running))
		}
	}
	o.running[row] = c
	o.peak = max(o.peak, len(o.running))
	o.begun = append(o.begun, c.Changes[0])
	o.mu.Unlock()

	time.Sleep(10 * time.Millisecond) // the handler's work
	o.mu.Lock()
	delete(o.running, row)
	o.mu.Unlock()
	c.succeed()
}

func TestConcurrencyKeepsEachRowInOrderAndBarriersAlone(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		const rows, concurrency, rounds = 12, 4, 4
		f := newFixture(t)
		for range rounds {
			f.exec(t, fill("t", rows), "UPDATE t SET note = 'y'", "UPDATE t SET note = 'z' WHERE id = 12", "UPDATE t SET id = 99 WHERE id = 12",
				"UPDATE t SET note = 'last'", "TRUNCATE t")
		}
		messages := f.stream.Read(t, rounds*(3*rows+3))
		o := &overlaps{running: map[string]*call{}}
		f.respondWith(o.respond)
		f.config.Concurrency = concurrency
		f.start(t, l, f.on(wire.Table, "t"))
		f.awaitDone(t)

		o.mu.Lock()
		defer o.mu.Unlock()
		if len(o.begun) != len(messages) || o.peak < 2 || o.peak > concurrency || o.faults != nil {
			t.Errorf("%d calls for %d changes, up to %d at once; %q", len(o.begun), len(messages), o.peak, o.faults)
		}
		for i, later := range o.begun {
			for _, earlier := range o.begun[:i] {
				ordered := rowOf(earlier) == rowOf(later) || rowOf(earlier) == alone || rowOf(later) == alone
				if ordered && earlier.Sequence >= later.Sequence {
					t.Fatalf("%q began in this order", describeAll([]wire.Change{earlier, later}))
				}
			}
		}
	})
}
