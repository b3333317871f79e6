package sink_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/sink"
)

// expectTail writes each entry as its sequence, then its record or id, and ! for a commit.
func (f fixture) expectTail(log *sink.Log, fallback sink.Extent, last uint64, want string) sink.Tail {
	f.Helper()
	tail, err := log.Tail(f.Context(), fallback)
	f.must(err)
	var got []string
	for _, e := range tail.Entries {
		text := fmt.Sprintf("%d:%s%s", e.Seq, e.Record, e.ID)
		if e.Commit {
			text += "!"
		}
		got = append(got, text)
	}
	if !slices.Equal(got, strings.Fields(want)) || tail.Last != last || log.Last() != last {
		f.Errorf("the tail is %v up to %d, and the log ends at %d; want [%s] up to %d", got, tail.Last, log.Last(), want, last)
	}
	return tail
}

func TestTailOfAStreamThatIsCutDown(t *testing.T) {
	onBoth(t, func(f fixture) {
		ctx, log, none := f.Context(), f.open(), sink.Extent{}
		created := f.expectTail(log, none, 0, "").Created
		after := func(seq uint64) sink.Extent { return sink.Extent{Created: created, Last: seq} }

		e := f.events(1, 4)
		e[2].Commit = true
		f.must(log.Append(ctx, []sink.Message{log.Record([]byte("old")), e[0], log.Record([]byte("new")), e[1], e[2]}))
		_, err := f.js.Publish(ctx, e[0].Subject, []byte("a stranger's"))
		f.must(err)
		f.must(f.open().Append(ctx, e[3:]))
		f.expectTail(f.open(), after(5), 7, "3:new 4:2 5:3! 6: 7:4")

		f.must(f.stream().DeleteMsg(ctx, 6))
		f.expectTail(f.open(), none, 7, "3:new 4:2 5:3!")

		f.must(f.stream().Purge(ctx, jetstream.WithPurgeSequence(5)))
		f.expectTail(f.open(), after(4), 7, "5:3!")
		f.expectTail(f.open(), after(6), 7, "7:4")
		f.expectTail(f.open(), after(3), 7, "")
		f.expectTail(f.open(), after(9), 7, "")
		f.expectTail(f.open(), sink.Extent{Created: created.Add(-1), Last: 6}, 7, "")

		f.must(f.stream().Purge(ctx))
		f.expectTail(f.open(), after(6), 7, "")
		if extent, err := log.Extent(ctx); err != nil || !extent.Created.Equal(created) || extent.First != 8 || extent.Last != 7 {
			f.Errorf("after a purge: %+v, %v", extent, err)
		}

		f.must(f.js.DeleteStream(ctx, f.name))
		if f.expectTail(f.open(), after(7), 0, "").Created.Equal(created) {
			f.Error("a new stream passes for the old one")
		}
	})
}

func TestTailOfAStreamThatIsStillWrittenTo(t *testing.T) {
	onBoth(t, func(f fixture) {
		writer := f.open()
		f.must(writer.Append(f.Context(), []sink.Message{writer.Record([]byte("old"))}))
		reader := f.open()
		f.must(writer.Append(f.Context(), f.events(1, 1)))
		f.expectTail(reader, sink.Extent{}, 1, "1:old")
		f.must(writer.Append(f.Context(), []sink.Message{writer.Record([]byte("new"))}))
		f.expectTail(reader, sink.Extent{}, 3, "3:new")
	})
}

func TestLongTailIsReadInOrder(t *testing.T) {
	f := newFixture(t, current)
	log, want := f.open(), "1:r"
	f.must(log.Append(t.Context(), append([]sink.Message{log.Record([]byte("r"))}, f.events(2, 1100)...)))
	for seq := 2; seq <= 1101; seq++ {
		want += " " + strconv.Itoa(seq) + ":" + strconv.Itoa(seq)
	}
	f.expectTail(f.open(), sink.Extent{}, 1101, want)
}

// The creation time is a stream's identity, so a change in it would be reported as a reset.
// NATS 2.10 does change it, when an update falls between two restarts.
func TestStreamKeepsItsIdentityOverRestartsAndUpdates(t *testing.T) {
	f := newFixture(t, rig.NATS(t))
	config := f.create(func(*jetstream.StreamConfig) {})
	before := f.expectTail(f.open(), sink.Extent{}, 0, "").Created
	for round := range 2 {
		config.MaxMsgs = int64(100 + round)
		_, err := f.js.UpdateStream(t.Context(), config)
		f.must(err)
		f.server.Stop(t)
		f.server.Start(t)
		f.js = f.server.JetStream(t)
		if after := f.expectTail(f.open(), sink.Extent{}, 0, "").Created; !after.Equal(before) {
			t.Errorf("it was created at %v, but after restart %d at %v", before, round+1, after)
		}
	}
}

func TestAStreamIsCrowdedNearItsLimits(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]func(*jetstream.StreamConfig){
		"bytes":    func(c *jetstream.StreamConfig) { c.MaxBytes = 4 << 20 },
		"messages": func(c *jetstream.StreamConfig) { c.MaxMsgs = 8 },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, current)
			f.create(limit)
			log, events := f.open(), f.events(1, 10)
			for i := range events {
				events[i].Data = make([]byte, 500<<10)
			}
			expect := func(dropped, crowded bool) {
				t.Helper()
				if extent, err := log.Extent(t.Context()); err != nil || extent.First > 1 != dropped || extent.Crowded != crowded {
					t.Errorf("the extent is %+v, %v; want dropped %v and crowded %v", extent, err, dropped, crowded)
				}
			}
			f.must(log.Append(t.Context(), events[:1]))
			expect(false, false)
			f.must(log.Append(t.Context(), events[1:]))
			expect(true, true)
			f.must(f.stream().Purge(t.Context()))
			f.must(log.Append(t.Context(), events[:1]))
			expect(true, false)
		})
	}
}

func TestTailThroughALeafNode(t *testing.T) {
	hub, leaf := rig.NATSLeaf(t)
	f := newFixture(t, hub)
	remote := func() *sink.Log {
		cfg := f.cfg
		cfg.Domain = rig.HubDomain
		log, err := sink.Open(t.Context(), leaf.Conn(t), cfg)
		f.must(err)
		return log
	}
	log, e := f.open(), f.events(1, 3)
	large := strings.Repeat("r", 900_000)
	e[0].Data, e[1].Commit = []byte(large), true
	f.must(log.Append(t.Context(), []sink.Message{log.Record([]byte(large)), e[0], e[1]}))
	f.expectTail(remote(), sink.Extent{}, 3, "1:"+large+" 2:1 3:2!")

	// What a remote log writes can be read from the leader too, which is asked again when the tail has a gap.
	log = remote()
	e[0].Subject += strings.Repeat("~E8~AE~A2", 128)
	e[0].Data = make([]byte, log.Limits().Message-sink.HeaderRoom)
	f.must(log.Append(t.Context(), []sink.Message{log.Record([]byte("new")), e[0], e[1], e[2]}))
	f.must(f.stream().DeleteMsg(t.Context(), 6))
	f.expectTail(remote(), sink.Extent{}, 7, "4:new 5:1")
	leaf.RequireNoRefusal(t)
}

func TestFloodOfStrangersMessagesIsCounted(t *testing.T) {
	f := newFixture(t, current)
	const flood = 9000
	log, e := f.open(), f.events(1, flood+1)
	for i := range flood {
		e[i].ID = ""
	}
	f.must(log.Append(t.Context(), append([]sink.Message{log.Record([]byte("r"))}, e...)))
	tail, err := f.open().Tail(t.Context(), sink.Extent{})
	f.must(err)
	n := len(tail.Entries)
	if n > 8200 || n+tail.Entries[n-2].More != flood+2 || tail.Entries[n-1].ID != e[flood].ID {
		t.Errorf("%d entries, which end with %+v", n, tail.Entries[n-2:])
	}
}
