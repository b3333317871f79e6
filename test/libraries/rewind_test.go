//go:build interop

package libraries

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/test/libraries/wire"
)

func TestRewindRepeatsEveryChangeOnceUnderBothInstances(t *testing.T) {
	eachPair(t, func(t *testing.T, first, second library) {
		f := newFixture(t)
		j := f.poison(0)
		f.start(t, first, f.on(wire.Table, "t"))
		f.start(t, second, f.on(wire.Table, "t"))
		f.awaitDurable(t, "have both instances", func(c *jetstream.ConsumerInfo) bool { return c.NumWaiting > 1 })
		f.insert(t, "t", 1)
		two, last := f.insert(t, "t", 2), f.insert(t, "t", 3, 4, 5, 6)
		f.awaitDone(t)
		j.take()
		for _, c := range []struct {
			to   uint64
			want string
		}{{last, "6"}, {last, "6"}, {last, "6"}, {two, "2 3 4 5 6"}} {
			f.operate(t, "rewind", fmt.Sprint(c.to))
			f.awaitDone(t)
			requireSame(t, "the rows", j.take(), strings.Fields(c.want))
		}
	})
}

func TestRewindCallsATurnOffAndALossInItsRangeIsAGap(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := newFixture(t)
		one, two, three := f.insert(t, "t", 1), f.insert(t, "t", 2), f.insert(t, "t", 3)
		in := f.start(t, l, f.on(wire.Table, "t"))
		f.accept(t, "insert t 1=x", "insert t 2=x")
		interrupted := f.hold(t, "insert t 3=x")
		f.operate(t, "rewind", fmt.Sprint(one))
		interrupted.awaitCalledOff(t)

		again := f.hold(t, "insert t 1=x")
		check(t, f.stored(t).Purge(t.Context(), jetstream.WithPurgeSequence(three)))
		again.succeed()
		if gap := f.awaitFailure(t, in).Gap; gap == nil || gap.First > two || gap.Last < two {
			t.Fatalf("the gap is %+v, want one with %d", gap, two)
		}
	})
}

// holdReset leads instances through a link that holds back all from the first reset on, until release is called.
func (f *fixture) holdReset(t *testing.T) (isHeld *atomic.Bool, release func()) {
	addr, released := rig.Addr(t), make(chan struct{})
	isHeld, release = new(atomic.Bool), sync.OnceFunc(func() { close(released) })
	rig.Serve(t, addr, func(client net.Conn) {
		defer client.Close()
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", f.nats.Nodes[0].Addr)
		if err != nil {
			return
		}
		var answers sync.WaitGroup
		defer answers.Wait()
		defer server.Close()
		answers.Go(func() { _, _ = io.Copy(client, server) })
		for buffer := make([]byte, 1<<16); err == nil; {
			var n int
			n, err = client.Read(buffer)
			if bytes.Contains(buffer[:n], []byte(`{"seq":`)) && !isHeld.Swap(true) {
				<-released
			}
			_, _ = server.Write(buffer[:n])
		}
	})
	t.Cleanup(release)
	f.config.NATS = "nats://consumer:x@" + addr
	return isHeld, release
}

func TestAResetThatTimesOutAndComesLateDoesNotUndoARewind(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := newFixture(t)
		j := f.poison(0)
		one := f.insert(t, "t", 1)
		in := f.start(t, l, f.on(wire.Batch, "t"))
		f.awaitDone(t)
		in.stop(t)

		f.insert(t, "t", 2, 3, 4)
		isHeld, release := f.holdReset(t)
		in = f.start(t, l, f.on(wire.Batch, "t"))
		f.awaitDurable(t, "be sent a reset", func(*jetstream.ConsumerInfo) bool { return isHeld.Load() })
		f.operate(t, "rewind", fmt.Sprint(one))
		f.eventually(t, "the reset to time out", func() error {
			if !strings.Contains(in.Log(t), "cannot consume") {
				return errors.New("the instance still waits")
			}
			return nil
		})
		j.take()
		release()
		var rows []string
		f.eventually(t, "the rows to come again", func() error {
			rows = append(rows, j.take()...)
			if len(rows) < 4 {
				return fmt.Errorf("%v have", rows)
			}
			return nil
		})
		requireSame(t, "the rows", rows, strings.Fields("1 2 3 4"))
	})
}
