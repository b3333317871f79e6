//go:build interop

package libraries

import (
	"encoding/json"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/test/libraries/wire"
)

const claimsKey = "binlogd.handlers"

func TestAnotherInstanceTakesOverFromAKilledOne(t *testing.T) {
	eachPair(t, func(t *testing.T, first, second library) {
		f := newFixture(t)
		f.expectTakeovers(shortAckWait)
		f.insert(t, "t", 1, 2, 3)
		killed := f.start(t, first, f.on(wire.Table, "t"))
		f.accept(t, "insert t 1=x")
		f.hold(t, "insert t 2=x")
		killed.kill(t)
		f.start(t, second, f.on(wire.Table, "t"))
		f.accept(t, "insert t 2=x", "insert t 3=x")
		f.awaitDone(t)
	})
}

func TestAnInstanceThatWakesPastTheAckWaitDoesNoMoreOfItsTurn(t *testing.T) {
	eachPair(t, func(t *testing.T, first, second library) {
		const rows = 100
		f := newFixture(t)
		f.expectTakeovers(2 * shortAckWait)
		f.exec(t, fill("t", rows))
		f.stream.AwaitCount(t, rows)
		changes := inserted("t", rows)
		frozen := f.start(t, first, f.on(wire.Table, "t"))
		f.accept(t, changes[:rows/2]...)
		late := f.hold(t, changes[rows/2])
		frozen.Freeze(t)
		successor := f.start(t, second, f.on(wire.Table, "t"))
		f.accept(t, changes[rows/2:]...)
		f.awaitDone(t)
		f.insert(t, "t", 0)
		f.hold(t, "insert t 0=x")

		// It must neither handle what it has read ahead, nor move the durable back to there.
		f.allowRepeats = false
		late.succeed()
		frozen.Thaw(t)
		f.awaitPull(t)
		f.requireQuiet(t)
		successor.kill(t)
		f.accept(t, "insert t 0=x")[0].requireFrom(t, frozen)
	})
}

func TestASlowHandlerKeepsItsChange(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		const ackWait = 2 * shortAckWait
		f := newFixture(t)
		f.config.AckWaitMillis = ackWait.Milliseconds()
		f.insert(t, "t", 1, 2)
		f.start(t, l, f.on(wire.Table, "t"))
		slow := f.hold(t, "insert t 1=x")
		began := time.Now()
		f.start(t, golang, f.on(wire.Table, "t"))
		f.awaitDurable(t, "be asked for a message after the ack wait", func(c *jetstream.ConsumerInfo) bool {
			f.requireQuiet(t)
			return c.NumWaiting > 0 && time.Since(began) > ackWait+time.Second
		})
		slow.succeed()
		f.accept(t, "insert t 2=x")
		f.awaitDone(t)
	})
}

func TestAStopLetsTheHandlerFinishAndNothingComesAgain(t *testing.T) {
	eachPair(t, func(t *testing.T, first, second library) {
		const rows = 100
		f := newFixture(t)
		f.exec(t, fill("t", rows))
		f.stream.AwaitCount(t, rows)
		changes := inserted("t", rows)
		stopped := f.start(t, first, f.on(wire.Table, "t"))
		f.accept(t, changes[:rows/2]...)
		running := f.hold(t, changes[rows/2])

		stopped.mayEnd = true
		check(t, syscall.Kill(stopped.PID(), syscall.SIGTERM))
		f.start(t, second, f.on(wire.Table, "t"))
		f.awaitPull(t) // which gives the signal time to act
		select {
		case <-running.ended:
			t.Fatal("the stop has cut the handler short")
		default:
		}
		running.succeed()
		f.accept(t, changes[rows/2+1:]...)
		if code := stopped.Wait(t); code != 0 {
			t.Errorf("%s exits with %d", stopped.Name, code)
		}
		f.awaitDone(t)
	})
}

func TestAStopCallsOffAHandlerThatOutlastsTheAckWait(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := newFixture(t)
		f.expectTakeovers(shortAckWait)
		f.insert(t, "t", 1)
		in := f.start(t, l, f.on(wire.Table, "t"))
		f.hold(t, "insert t 1=x")
		in.stop(t)
		f.start(t, golang, f.on(wire.Table, "t"))
		f.accept(t, "insert t 1=x")
	})
}

func TestAJavaHandlerThatExitsDoesNotHangInItsShutdownHook(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.expectTakeovers(shortAckWait)
	f.insert(t, "t", 1)
	in := f.start(t, java, f.on(wire.Table, "t"))
	_, err := fmt.Fprintln(f.hold(t, "insert t 1=x").conn, wire.Exit)
	check(t, err)
	in.mayEnd = true
	if code := in.Wait(t); code != 3 {
		t.Errorf("%s exits with %d, want 3", in.Name, code)
	}
	f.start(t, golang, f.on(wire.Table, "t"))
	f.accept(t, "insert t 1=x")
}

func (f *fixture) awaitClaims(t *testing.T, tables ...string) {
	t.Helper()
	var want string
	for _, table := range tables {
		want += fmt.Sprintf(`,"insert %s.%s"`, f.Name, table)
	}
	want = "[" + want[1:] + "]"
	f.awaitDurable(t, "list "+want, func(c *jetstream.ConsumerInfo) bool { return c.Config.Metadata[claimsKey] == want })
}

func TestAnOldVersionLeavesAChangeToTheNewOne(t *testing.T) {
	eachPair(t, func(t *testing.T, old, deployed library) {
		f := newFixture(t)
		f.start(t, old, f.on(wire.Inserts, "t"))
		f.insert(t, "t", 1)
		f.accept(t, "inserts: insert t 1=x")
		newer := f.start(t, deployed, f.on(wire.Inserts, "t"), f.on(wire.Inserts, "u"))
		f.awaitClaims(t, "t", "u")
		newer.stop(t)

		// Only the old version can get it now.
		replies, err := f.js.Conn().SubscribeSync("$JS.ACK.>")
		check(t, err)
		check(t, f.js.Conn().Flush())
		f.insert(t, "u", 2)
		f.insert(t, "t", 3)
		for refusals := 0; refusals < 2; {
			reply, err := replies.NextMsg(rig.Patience)
			check(t, err)
			f.requireQuiet(t)
			if string(reply.Data) == "-NAK" {
				refusals++
			}
		}
		newer = f.start(t, deployed, f.on(wire.Inserts, "t"), f.on(wire.Inserts, "u"))
		f.accept(t, "inserts: insert u 2=x", "inserts: insert t 3=x")[0].requireFrom(t, newer)
		f.awaitDone(t)
	})
}

func TestAfterARollbackTheNewHandlersChangesArePassedOver(t *testing.T) {
	eachPair(t, func(t *testing.T, deployed, old library) {
		f := newFixture(t)
		f.expectTakeovers(shortAckWait)
		newer := f.start(t, deployed, f.on(wire.Inserts, "t"), f.on(wire.Inserts, "u"))
		f.awaitClaims(t, "t", "u")
		newer.stop(t)
		f.insert(t, "u", 1, 2)
		f.insert(t, "t", 3)
		f.start(t, old, f.on(wire.Inserts, "t"))
		f.accept(t, "inserts: insert t 3=x")
		f.awaitClaims(t, "t")
		f.awaitDone(t)
	})
}

func TestBothLibrariesMakeTheSameDurable(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.respondWith((*call).succeed)
	for i, c := range []struct {
		partitions    []int
		subscriptions []wire.Subscription
	}{
		{nil, []wire.Subscription{f.on(wire.Table, "`line.items`"), f.on(wire.Batch, "`订单 <*>`"), f.on(wire.Transaction, "`t`", "u")}},
		{[]int{10, 2}, []wire.Subscription{f.on(wire.Inserts, "t"), f.on(wire.Table, "a*"), {Kind: wire.Inserts, Patterns: []string{"x.y"}}}},
		{nil, []wire.Subscription{f.on(wire.CascadingCopy, "t"), {Kind: wire.Inserts, Patterns: []string{"shard*.t"}}}},
	} {
		f.config.Name, f.config.Partitions = fmt.Sprint("durable", i), c.partitions
		made := map[library]string{}
		for _, l := range []library{golang, java} {
			in := f.start(t, l, c.subscriptions...)
			got := f.awaitPull(t).Config
			in.stop(t)
			check(t, f.stored(t).DeleteConsumer(t.Context(), f.config.Name))
			var claims []string // decoded, since JSON has several spellings
			check(t, json.Unmarshal([]byte(got.Metadata[claimsKey]), &claims))
			made[l] = fmt.Sprintln(got.FilterSubjects, got.FilterSubject, got.DeliverPolicy, got.AckPolicy, got.AckWait, got.MaxAckPending,
				claims, got.Metadata["binlogd.partitions"], got.Metadata["binlogd.stream"])
		}
		if made[java] != made[golang] {
			t.Errorf("Java makes\n%sand Go makes\n%s", made[java], made[golang])
		}
	}
}
