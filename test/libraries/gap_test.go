//go:build interop

package libraries

import (
	"reflect"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/test/libraries/wire"
)

func TestAGapStopsEveryInstanceUntilOneAcceptsIt(t *testing.T) {
	eachPair(t, func(t *testing.T, first, second library) {
		f := newFixture(t)
		rows := f.on(wire.Table, "t")
		in := f.start(t, first, rows)
		f.insert(t, "t", 1)
		handled := f.accept(t, "insert t 1=x")[0].Changes[0]
		f.awaitDone(t)
		in.stop(t)
		firstLost, lastLost := f.insert(t, "t", 2), f.insert(t, "t", 3)
		check(t, f.stored(t).Purge(t.Context()))
		kept := f.insert(t, "t", 4)

		gap := f.awaitFailure(t, f.start(t, second, rows)).Gap
		if gap == nil || gap.Cause != "removed" || gap.Stream != handled.Stream || !gap.After.Before(gap.Before) ||
			gap.First <= handled.Sequence || gap.First > firstLost || gap.Last < lastLost || gap.Last >= kept {
			t.Fatalf("the gap is %+v, want %d to %d, between %d and %d", gap, firstLost, lastLost, handled.Sequence, kept)
		}

		f.config.OnGap = true
		in = f.start(t, first, rows)
		f.hold(t, "gap: removed").fail()
		if again := f.awaitFailure(t, in).Gap; !reflect.DeepEqual(again, gap) {
			t.Fatalf("the stored gap is %+v, want %+v", again, gap)
		}
		in = f.start(t, first, rows)
		f.accept(t, "gap: removed", "insert t 4=x")
		f.awaitDone(t)
		in.stop(t)

		f.config.OnGap = false
		f.start(t, second, rows)
		f.insert(t, "t", 5)
		f.accept(t, "insert t 5=x")
	})
}

func TestEventsThatGoAfterTheyWereReadAreNoGap(t *testing.T) {
	eachPair(t, func(t *testing.T, first, second library) {
		f := newFixture(t)
		in := f.start(t, first, f.on(wire.Table, "t"))
		f.insert(t, "u", 1)
		last := f.insert(t, "t", 1)
		f.accept(t, "insert t 1=x")
		f.awaitDone(t)
		in.stop(t)
		check(t, f.stored(t).Purge(t.Context(), jetstream.WithPurgeSequence(last+1)))
		f.insert(t, "t", 2)
		f.start(t, second, f.on(wire.Table, "t"))
		f.accept(t, "insert t 2=x")
	})
}

func TestAStreamThatIsMadeAnewIsAGap(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := newFixture(t)
		f.expectTakeovers(shortAckWait) // binlogd publishes the first row again too
		f.config.OnGap = true
		f.start(t, l, f.on(wire.Table, "t"))
		f.insert(t, "t", 1)
		before := f.accept(t, "insert t 1=x")[0].Changes[0]
		f.awaitDone(t)

		check(t, f.js.DeleteStream(t.Context(), event.StreamName(f.Name)))
		f.insert(t, "t", 2)
		calls := f.accept(t, "gap: stream_recreated", "insert t 2=x")
		if gap := calls[0].Gap; gap.Stream != before.Stream || gap.First <= before.Sequence || gap.Last != 0 {
			t.Errorf("the gap is %+v, after %d of %s", gap, before.Sequence, before.Stream)
		}
		if after := calls[1].Changes[0]; after.Stream == before.Stream || after.Mark <= before.Mark {
			t.Errorf("the new stream's change is %+v, and the old one's %+v", after, before)
		}
	})
}
