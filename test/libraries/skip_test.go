//go:build interop

package libraries

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/test/libraries/wire"
)

// converse starts `binlogd consumers VERB` on the fixture's durable.
func (f *fixture) converse(t *testing.T, verb string, args ...string) *rig.Dialogue {
	t.Helper()
	settings := rig.Settings{"env": f.Name, "nats.url": consumerURL(f.nats)}
	return rig.Converse(t, rig.PlainBinary(t), settings, append([]string{"consumers", verb, f.config.Name, "--yes"}, args...)...)
}

// operate requires that the command succeeds, and returns what it prints.
func (f *fixture) operate(t *testing.T, verb string, args ...string) string {
	t.Helper()
	stdout, stderr, code := f.converse(t, verb, args...).Answer("")
	if code != 0 {
		t.Fatalf("%s exits with %d: %s", verb, code, stderr)
	}
	return stderr + stdout
}

func (f *fixture) skip(t *testing.T, phrases ...string) {
	t.Helper()
	f.awaitDurable(t, "name one event", func(c *jetstream.ConsumerInfo) bool {
		s, ok := protocol.StuckOf(c)
		return ok && s.Batch == 0
	})
	printed := f.operate(t, "skip")
	for _, phrase := range phrases {
		if !strings.Contains(printed, phrase) {
			t.Fatalf("%q is not in:\n%s", phrase, printed)
		}
	}
}

// picky fails every call that has the poisoned row, and notes the rows of the others.
type picky struct {
	mu     sync.Mutex
	poison int64
	rows   []string
}

func (j *picky) respond(c *call) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if slices.ContainsFunc(c.Changes, func(c wire.Change) bool { return c.After.ID == j.poison }) {
		c.fail()
		return
	}
	for _, change := range c.Changes {
		j.rows = append(j.rows, fmt.Sprint(change.After.ID))
	}
	c.succeed()
}

func (j *picky) take() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	rows := j.rows
	j.rows = nil
	return rows
}

func (f *fixture) poison(id int64) *picky {
	j := &picky{poison: id}
	f.respondWith(j.respond)
	return j
}

func TestSkipPassesOverTheFailingChangeUnderBothInstances(t *testing.T) {
	eachPair(t, func(t *testing.T, first, second library) {
		f := newFixture(t)
		f.insert(t, "t", 1, 2, 3, 4, 5, 6)
		j := f.poison(4)
		f.start(t, first, f.on(wire.Table, "t"))
		f.start(t, second, f.on(wire.Table, "t"))
		f.awaitDurable(t, "have both instances", func(c *jetstream.ConsumerInfo) bool { return c.NumWaiting > 0 && c.NumAckPending > 0 })
		f.skip(t, `{"id":4,`, "has passed over")
		f.awaitDone(t)
		requireSame(t, "the rows", j.take(), strings.Fields("1 2 3 5 6"))
	})
}

func TestSkipFindsTheFailingChangeAmongOthers(t *testing.T) {
	for _, c := range []struct {
		name, kind  string
		concurrency int
		shown, want string
	}{
		{"concurrency", wire.Table, 4, `{"id":4,`, "1 2 3 5 6 7"},
		{"batch", wire.Batch, 0, `{"id":4,`, "1 2 3 5 6 7"},
		{"transaction", wire.Transaction, 0, "skips every event of", "1 2 6 7"},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachLibrary(t, func(t *testing.T, l library) {
				f := newFixture(t)
				f.insert(t, "t", 1, 2)
				f.exec(t, "INSERT t VALUES (3, 'x'), (4, 'x'), (5, 'x')")
				f.insert(t, "t", 6, 7)
				j := f.poison(4)
				f.config.Concurrency = c.concurrency
				f.start(t, l, f.on(c.kind, "t"))
				f.skip(t, c.shown, "has passed over")
				f.awaitDone(t)
				rows := j.take()
				if c.concurrency > 0 { // later changes that ran beside it come again
					rows = slices.Compact(slices.Sorted(slices.Values(rows)))
				}
				requireSame(t, "the rows", rows, strings.Fields(c.want))
			})
		})
	}
}

func TestSkipIsConfirmedWhileTheNextCallRuns(t *testing.T) {
	for _, kind := range []string{wire.Table, wire.Transaction} {
		t.Run(kind, func(t *testing.T) {
			eachLibrary(t, func(t *testing.T, l library) {
				call := func(id int) string {
					return fmt.Sprint(map[string]string{wire.Transaction: "transaction: "}[kind], "insert t ", id, "=x")
				}
				f := newFixture(t)
				f.insert(t, "t", 1, 2, 3, 4, 5)
				f.start(t, l, f.on(kind, "t"))
				f.hold(t, call(1))
				f.skip(t, "has passed over")
				next := f.hold(t, call(2))
				if info := f.awaitDurable(t, "be read", func(*jetstream.ConsumerInfo) bool { return true }); info.NumPending != 3 {
					t.Errorf("%d messages are still to be delivered, want the three after the call's", info.NumPending)
				}
				f.release(next)
				f.accept(t, call(3), call(4), call(5))
				f.awaitDone(t)
			})
		})
	}
}

func TestSkipTakesAHangingBatchApart(t *testing.T) {
	for _, c := range []struct {
		name          string
		before, after []string
		hangs         string
	}{
		{"at its first change", nil, []string{"batch: insert t 2=x, insert t 3=x"}, "insert t 1=x"},
		{"at a later one", []string{"batch: insert t 1=x"}, []string{"batch: insert t 3=x"}, "insert t 2=x"},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachLibrary(t, func(t *testing.T, l library) {
				f := newFixture(t)
				f.insert(t, "t", 1, 2, 3)
				f.start(t, l, f.on(wire.Batch, "t"))
				whole := f.hold(t, "batch: insert t 1=x, insert t 2=x, insert t 3=x")
				f.awaitDurable(t, "name the batch", func(c *jetstream.ConsumerInfo) bool {
					s, _ := protocol.StuckOf(c)
					return s.Batch == 3
				})
				if printed := f.operate(t, "skip"); !strings.Contains(printed, "none is skipped yet") {
					t.Fatalf("skip has printed:\n%s", printed)
				}
				whole.awaitCalledOff(t)

				f.accept(t, c.before...)
				alone := f.hold(t, "batch: "+c.hangs)
				f.skip(t, "has passed over")
				alone.awaitCalledOff(t)
				f.accept(t, c.after...)
				f.awaitDone(t)
			})
		})
	}
}

func TestSkipLeavesABatchThatIsFillingAlone(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := newFixture(t)
		f.insert(t, "t", 1)
		batches := f.on(wire.Batch, "t")
		batches.MaxChanges, batches.MaxWaitMillis = 2, time.Hour.Milliseconds()
		f.start(t, l, batches)
		f.awaitDurable(t, "be busy", protocol.IsBusy)
		if _, stderr, code := f.converse(t, "skip").Answer(""); code != 1 || !strings.Contains(stderr, "is not stuck") {
			t.Fatalf("skip exits with %d: %s", code, stderr)
		}
		f.insert(t, "t", 2)
		f.accept(t, "batch: insert t 1=x, insert t 2=x")
	})
}

func TestSkipFreesAConsumerThatHasGivenUp(t *testing.T) {
	eachPair(t, func(t *testing.T, first, second library) {
		f := newFixture(t)
		f.insert(t, "t", 1, 2, 3, 4, 5)
		j := f.poison(3)
		f.config.MaxAttempts = 1
		f.awaitFailure(t, f.start(t, first, f.on(wire.Batch, "t")), refusal)
		f.skip(t, `{"id":3,`, "no instance running")
		f.start(t, second, f.on(wire.Batch, "t"))
		f.awaitDone(t)
		requireSame(t, "the rows", j.take(), strings.Fields("1 2 4 5"))
	})
}

func TestACopyIsRightAfterASkipAndAfterARewind(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f, s := prepareCopy(t)
		f.respondWith(func(c *call) {
			if c.Kind == "delete" && fmt.Sprint(c.Rows[0]["id"]) == "3" {
				c.fail()
				return
			}
			s.respond(c)
		})
		f.awaitReady(t, s, f.start(t, l, f.on(wire.CascadingCopy, "*")))
		f.exec(t, "DELETE FROM u WHERE id = 3")
		f.skip(t, "read their tables again")
		f.awaitEqual(t, s, map[string]int{"t": 2, "u": 2})

		// When the first cascade comes again, it takes the children that the second has given the old parent.
		from := f.insert(t, "t", 11)
		f.exec(t, "UPDATE t SET id = 12 WHERE id = 1", "UPDATE t SET id = 1 WHERE id = 2")
		f.insert(t, "t", 13)
		f.awaitEqual(t, s, map[string]int{"t": 2, "u": 2})
		f.operate(t, "rewind", fmt.Sprint(from))
		f.awaitEqual(t, s, map[string]int{"t": 3, "u": 3})
	})
}

// A reset starts the count of deliveries again, so a later one can seem to follow on the last that an idle instance saw.
func TestAnIdleInstanceLearnsOfASkipThatAnotherHasBegun(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := newFixture(t)
		f.insert(t, "t", 1)
		in := f.start(t, l, f.on(wire.Transaction, "t"))
		f.accept(t, "transaction: insert t 1=x")
		f.awaitDone(t)
		in.stop(t)
		f.exec(t, "INSERT t VALUES (2, 'x'), (3, 'x')")
		last := f.insert(t, "t", 4)

		// The test stands for the other instance. It holds the head, and is the first in line for the next.
		durable, err := f.stored(t).Consumer(t.Context(), f.config.Name)
		check(t, err)
		head, err := durable.Next(jetstream.FetchMaxWait(rig.Patience))
		check(t, err)
		meta, err := head.Metadata()
		check(t, err)
		again, err := durable.Fetch(1, jetstream.FetchMaxWait(rig.Patience))
		check(t, err)
		f.start(t, l, f.on(wire.Transaction, "t"))
		config := f.awaitDurable(t, "have both pulls", func(c *jetstream.ConsumerInfo) bool { return c.NumWaiting == 2 }).Config

		var first event.Event
		check(t, json.Unmarshal(head.Data(), &first))
		protocol.Skip{Sequence: meta.Sequence.Stream, ID: first.ID, Transaction: first.GTID, Through: last}.AddTo(&config)
		_, err = f.stored(t).UpdateConsumer(t.Context(), config)
		check(t, err)
		_, err = f.stored(t).ResetConsumerToSequence(t.Context(), f.config.Name, meta.Sequence.Stream)
		check(t, err)
		check(t, (<-again.Messages()).Ack())
		f.accept(t, "transaction: insert t 4=x")
	})
}
