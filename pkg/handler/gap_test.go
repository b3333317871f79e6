package handler_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/handler"
)

// noteGaps makes instances accept gaps, and note them.
func (f *fixture) noteGaps() {
	f.cfg.OnGap = func(_ context.Context, g handler.Gap) error {
		f.note(g.Cause, g.First, g.Last)
		return nil
	}
}

func (f *fixture) purge(options ...jetstream.StreamPurgeOpt) {
	must(0, must(f.js.Stream(f.Context(), f.stream())).Purge(f.Context(), options...))
}

func (f *fixture) limit(change func(*jetstream.StreamConfig)) {
	config := streamConfig(f.cfg.Env)
	change(&config)
	must(f.js.UpdateStream(f.Context(), config))
}

func (f *fixture) awaitGone(sequence uint64) {
	rig.Eventually(f, fmt.Sprint("message ", sequence, " to go"), func() error {
		if first := must(f.js.Stream(f.Context(), f.stream())).CachedInfo().State.FirstSeq; first <= sequence {
			return fmt.Errorf("the first is %d", first)
		}
		return nil
	})
}

// awaitIdle waits until an instance has looked at the stream after its last turn, and is pulling again.
func (f *fixture) awaitIdle() {
	pulls := f.watch("$JS.API.CONSUMER.MSG.NEXT." + f.stream() + ".app")
	for range 2 {
		must(pulls.NextMsg(rig.Patience))
	}
}

// handleOneAndStop leaves a durable that has handled event 1.
func (f *fixture) handleOneAndStop() {
	stop := f.start(f.js, f.noting("shop.t"))
	f.insert("t", 1)
	f.expect("1")
	stop()
}

func TestAStoppedConsumerIsToldWhatItLost(t *testing.T) {
	subject := func(f *fixture) jetstream.StreamPurgeOpt {
		return jetstream.WithPurgeSubject("binlog." + f.cfg.Env + ".shop.t.>")
	}
	// Each case removes the events 2 and 3.
	for name, lose := range map[string]func(*fixture){
		"expiry": func(f *fixture) {
			f.insert("t", 2, 3)
			f.limit(func(c *jetstream.StreamConfig) { c.MaxAge = 100 * time.Millisecond })
			f.awaitGone(3)
			f.limit(func(*jetstream.StreamConfig) {})
		},
		"a limit on messages": func(f *fixture) {
			f.insert("t", 2, 3)
			f.insert("other", 0)
			f.limit(func(c *jetstream.StreamConfig) { c.MaxMsgs = 1 })
			f.limit(func(*jetstream.StreamConfig) {})
		},
		"a purge": func(f *fixture) {
			f.insert("t", 2, 3)
			f.purge()
		},
		"a purge by subject": func(f *fixture) {
			f.insert("t", 2, 3)
			f.insert("other", 0)
			f.purge(subject(f))
		},
		"deletion from the middle": func(f *fixture) {
			f.insert("t", 2, 3)
			f.insert("other", 0)
			for _, sequence := range []uint64{2, 3} {
				must(0, must(f.js.Stream(f.Context(), f.stream())).DeleteMsg(f.Context(), sequence))
			}
		},
	} {
		for server, open := range map[string]func(*fixture){
			"new NATS": func(*fixture) {},
			"old NATS": func(f *fixture) {
				f.js = patient(f, rig.OldNATS(f))
				f.createStream()
			},
		} {
			t.Run(name+" on "+server, func(t *testing.T) {
				f := newFixture(t)
				open(f)
				began := time.Now()
				f.handleOneAndStop()
				lose(f)
				f.insert("t", 9)

				// It stays until a program accepts it.
				for range 2 {
					gap, ok := errors.AsType[handler.Gap](handler.Run(t.Context(), f.js, f.cfg, f.noting("shop.t")))
					inTime := gap.After.After(began) && gap.Before.After(gap.After) && gap.Before.Before(time.Now())
					if !ok || gap.Cause != handler.Removed || gap.First != 2 || gap.Last != 3 || !inTime {
						t.Fatalf("the gap is %#v", gap)
					}
				}
				f.noteGaps()
				stop := f.start(f.js, f.noting("shop.t"))
				f.expectOnce("1", "removed 2 3", "9")
				stop()
				f.cfg.OnGap = nil
				f.start(f.js, f.noting("shop.t"))
				f.insert("t", 10)
				f.expectOnce("1", "removed 2 3", "9", "10")
			})
		}
	}
}

func TestEventsThatGoWhileAFunctionRunsAreAGap(t *testing.T) {
	f := newFixture(t)
	f.noteGaps()
	f.start(f.js, inserts("shop.t", func(_ context.Context, _ handler.Event, r row) error {
		if r.ID == 1 {
			f.insert("t", 2, 3)
			f.purge()
			f.insert("t", 4)
		}
		f.note(r.ID)
		return nil
	}))
	f.awaitIdle()
	f.insert("t", 1)
	f.expectOnce("1", "removed 2 3", "4")
}

// What has been fetched is still handled. The gap must then come before any event after it.
func TestAPurgeAheadOfTheReaderIsAGapInItsPlace(t *testing.T) {
	f := newFixture(t)
	var next uint64 = 1
	f.cfg.OnGap = func(_ context.Context, g handler.Gap) error {
		if g.First != next || g.Last != 2900 {
			f.Errorf("before event %d came the gap %d to %d", next, g.First, g.Last)
		}
		next = g.Last + 1
		return nil
	}
	f.backlog("t", 1, 3000)
	f.start(f.js, inserts("shop.t", func(_ context.Context, e handler.Event, _ row) error {
		if e.Sequence != next {
			f.Errorf("event %d came in place of %d", e.Sequence, next)
		}
		next = e.Sequence + 1
		switch e.Sequence {
		case 5:
			f.purge(jetstream.WithPurgeSequence(2901))
		case 3000:
			f.note("done")
		}
		return nil
	}))
	f.expect("done")
}

func TestAQuietTableRaisesNoFalseAlarm(t *testing.T) {
	f := newFixture(t)
	f.limit(func(c *jetstream.StreamConfig) { c.MaxMsgs = 20 })
	stop := f.start(f.js, f.noting("shop.t"))
	f.insert("t", 1)
	f.expect("1")
	f.awaitIdle()
	f.backlog("other", 1, 100)
	f.purge()
	f.insert("t", 2)
	f.expect("1", "2")
	f.awaitIdle()
	f.backlog("other", 1, 100)

	// Nor does a short restart, in which more of the other table's events push out older ones.
	stop()
	f.backlog("other", 1, 10)
	f.start(f.js, f.noting("shop.t"))
	f.insert("t", 3)
	f.expectOnce("1", "2", "3")
}

func TestACrashOnAQuietTableRaisesNoFalseAlarm(t *testing.T) {
	f := newFixture(t)
	f.limit(func(c *jetstream.StreamConfig) { c.MaxMsgs = 20 })
	proxy, far := f.proxied()
	stop := f.start(far, f.noting("shop.t"))
	f.insert("t", 1)
	f.expect("1")
	f.awaitIdle()
	f.backlog("other", 1, 100)
	f.awaitDurable("have a recent bookmark", func(c *jetstream.ConsumerInfo) bool {
		b, _ := bookmark.Of(c)
		return b.Sequence > 100
	})
	proxy.Refuse()
	stop()
	f.start(f.js, f.noting("shop.t"))
	f.insert("t", 2)
	f.expectOnce("1", "2")
}

// The previous release moves the durable and leaves the bookmark as it is.
func TestWorkThatLeftNoBookmarkIsNoGap(t *testing.T) {
	f := newFixture(t)
	f.handleOneAndStop()
	f.insert("t", 2, 3, 4)
	durable := must(f.js.Consumer(t.Context(), f.stream(), f.cfg.Name))
	for range 3 {
		must(0, must(durable.Next()).DoubleAck(t.Context()))
	}
	f.awaitAcknowledged(4)
	f.purge(jetstream.WithPurgeKeep(1))
	f.start(f.js, f.noting("shop.t"))
	f.insert("t", 5)
	f.expectOnce("1", "5")
}

func TestAStreamThatIsMadeAnewIsAGap(t *testing.T) {
	f := newFixture(t)
	f.cfg.AckWait = time.Second
	f.insert("t", 1)
	ended := make(chan error, 1)
	go func() { ended <- handler.Run(t.Context(), f.js, f.cfg, f.noting("shop.t")) }()
	f.awaitAcknowledged(1)
	f.remakeStream()
	f.insert("t", 2)
	if err := <-ended; !strings.Contains(fmt.Sprint(err), "from 2 on") {
		t.Fatalf("Run returned %v", err)
	}
	f.noteGaps()
	f.start(f.js, f.noting("shop.t"))
	f.expect("1", "stream_recreated 2 0", "2")
}

func TestADurableThatIsMadeAnewIsAGapIfItBeginsLater(t *testing.T) {
	f := newFixture(t)
	f.cfg.AckWait = time.Second
	f.noteGaps()
	f.insert("t", 1)
	remove := sync.OnceFunc(func() {
		must(0, f.js.DeleteConsumer(t.Context(), f.stream(), f.cfg.Name))
		f.insert("t", 2, 3, 4)
		f.purge(jetstream.WithPurgeKeep(1))
	})
	f.start(f.js, inserts("shop.t", func(_ context.Context, _ handler.Event, r row) error {
		remove()
		f.note(r.ID)
		return nil
	}))
	f.expect("1", "durable_recreated 2 3", "4")
}

// Each gap takes long enough for the full stream to drop more.
func TestAConsumerAtTheEdgeOfAFullStreamGetsOn(t *testing.T) {
	f := newFixture(t)
	f.limit(func(c *jetstream.StreamConfig) { c.MaxMsgs = 20 })
	f.handleOneAndStop()
	f.backlog("t", 2, 50)
	f.cfg.OnGap = func(context.Context, handler.Gap) error {
		f.insert("t", 0)
		return nil
	}
	f.start(f.js, inserts("shop.t", func(_ context.Context, _ handler.Event, r row) error {
		if r.ID == 50 {
			f.note(r.ID)
		}
		return nil
	}))
	f.expect("1", "50")
}

// The stream drops its oldest message at every look that an instance takes before its first event.
func TestAFirstStartOnAFullStreamIsNoGap(t *testing.T) {
	t.Parallel()
	for _, table := range []string{"other", "t"} {
		t.Run("full of shop."+table, func(t *testing.T) {
			f := newFixture(t)
			f.limit(func(c *jetstream.StreamConfig) { c.MaxMsgs = 200 })
			f.backlog(table, 1, 300)
			var begun atomic.Bool
			dropOldest := func() {
				if !begun.Load() {
					f.insert("other", 0)
				}
			}
			f.start(hooked{JetStream: f.js, afterStreamLookup: dropOldest},
				inserts("shop.t", func(_ context.Context, _ handler.Event, r row) error {
					begun.Store(true)
					if r.ID > 300 {
						f.note(r.ID)
					}
					return nil
				}))
			f.awaitDurable("be past its start", func(c *jetstream.ConsumerInfo) bool {
				b, _ := bookmark.Of(c)
				return b.Sequence >= 300
			})
			f.insert("t", 301)
			f.expect("301")
		})
	}
}

// Such a purge moves the durable to the stream's end, as if it had handled everything.
func TestAPurgeBySubjectIsAGapAfterWorkThatLeftNoBookmark(t *testing.T) {
	f := newFixture(t)
	f.noteGaps()
	f.insert("other", 0)
	f.handleOneAndStop()
	f.insert("t", 2, 3)
	must(0, must(must(f.js.Consumer(t.Context(), f.stream(), f.cfg.Name)).Next()).DoubleAck(t.Context()))
	f.purge(jetstream.WithPurgeSubject("binlog." + f.cfg.Env + ".shop.t.>"))
	f.insert("t", 4)
	f.start(f.js, f.noting("shop.t"))
	f.expectOnce("1", "removed 3 4", "4")
}

func TestAnEventThatGoesWhileADeadInstanceHoldsItIsAGap(t *testing.T) {
	f := newFixture(t)
	f.cfg.AckWait = time.Hour
	f.noteGaps()
	f.handleOneAndStop()
	f.insert("t", 2)
	must(must(f.js.Consumer(t.Context(), f.stream(), f.cfg.Name)).Next())
	f.start(f.js, f.noting("shop.t"))
	f.awaitIdle()
	f.purge()
	f.insert("t", 3)
	f.expectOnce("1", "removed 2 2", "3")
}

func TestAStartBesideAWaitingInstanceOfThePreviousReleaseIsNoGap(t *testing.T) {
	f := newFixture(t)
	f.handleOneAndStop()
	f.limit(func(c *jetstream.StreamConfig) { c.MaxMsgs = 20 })
	f.backlog("other", 1, 100)
	old := f.watch(f.js.Conn().NewInbox())
	must(0, f.js.Conn().PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+f.stream()+".app", old.Subject, nil))
	f.awaitDurable("have a waiting pull", func(c *jetstream.ConsumerInfo) bool { return c.NumWaiting == 1 })
	f.start(f.js, f.noting("shop.t"))
	f.awaitIdle()
	must(0, old.Unsubscribe())
	f.insert("t", 2)
	f.expectOnce("1", "2")
}
