package sink_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/sink"
)

func TestFormerWriterIsFenced(t *testing.T) {
	onBoth(t, func(f fixture) {
		for _, n := range []int{1, 2, 600} {
			former, successor := f.open(), f.open()
			f.must(successor.Append(f.Context(), []sink.Message{successor.Record([]byte("fence"))}))
			// The second of these expects the very sequence that the fence has.
			if err := former.Append(f.Context(), f.events(1, n)); !errors.Is(err, sink.ErrFenced) {
				f.Errorf("a batch of %d: %v", n, err)
			}
			if last := f.open().Last(); last != successor.Last() || former.Last() != last-1 {
				f.Errorf("a batch of %d: the stream ends at %d, the writers at %d and %d", n, last, former.Last(), successor.Last())
			}
		}
	})
}

// Two writers count upwards in one stream. Each takes over whenever it is fenced.
func TestRacingWritersLeaveNoGapOrRepeat(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.open()
		ctx, cancel := context.WithTimeout(f.Context(), rig.Patience)
		defer cancel()
		var takeovers, counted atomic.Int64
		g, ctx := errgroup.WithContext(ctx)
		for seed := range uint64(2) {
			nc, rng := f.server.Conn(f), rand.New(rand.NewPCG(seed, 0))
			g.Go(func() error {
				for takeovers.Load() < 100 || counted.Load() < 1000 {
					if err := f.count(ctx, nc, rng, &counted); errors.Is(err, sink.ErrFenced) {
						takeovers.Add(1)
					} else if err != nil {
						return err
					}
				}
				return nil
			})
		}
		f.must(g.Wait())

		stream, next := f.stream(), 1
		consumer, err := stream.OrderedConsumer(f.Context(), jetstream.OrderedConsumerConfig{})
		f.must(err)
		messages, err := consumer.Messages()
		f.must(err)
		defer messages.Stop()
		for seq := range stream.CachedInfo().State.LastSeq {
			msg, err := messages.Next(jetstream.NextMaxWait(rig.Patience))
			f.must(err)
			if id := msg.Headers().Get(event.HeaderID); id == strconv.Itoa(next) {
				next++
			} else if id != "" {
				f.Fatalf("message %d is event %s, want %d", seq+1, id, next)
			}
		}
		if int64(next) <= counted.Load() {
			f.Errorf("%d events were acknowledged, but %d are stored", counted.Load(), next-1)
		}
		f.Logf("%d events, %d takeovers", next-1, takeovers.Load())
	})
}

// count resumes from the tail, fences, and appends a few batches.
func (f fixture) count(ctx context.Context, nc *nats.Conn, rng *rand.Rand, counted *atomic.Int64) error {
	log, err := sink.Open(ctx, nc, f.cfg)
	if err != nil {
		return err
	}
	tail, err := log.Tail(ctx, sink.Extent{})
	if err != nil {
		return err
	}
	var n int
	if len(tail.Entries) > 0 {
		last := tail.Entries[len(tail.Entries)-1]
		n, err = strconv.Atoi(last.ID + string(last.Record))
		if err != nil || last.Seq != log.Last() {
			return fmt.Errorf("the tail ends with %+v, and the log at %d", last, log.Last())
		}
	}
	for range 3 {
		// A record before each batch keeps the tail short enough for the rival to get in.
		if err := log.Append(ctx, []sink.Message{log.Record([]byte(strconv.Itoa(n)))}); err != nil {
			return err
		}
		batch := f.events(n+1, 1+rng.IntN(20))
		if err := log.Append(ctx, batch); err != nil {
			return err
		}
		n += len(batch)
		counted.Add(int64(len(batch)))
	}
	return nil
}

func TestBatchThatFillsTheStreamFails(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.create(func(c *jetstream.StreamConfig) { c.MaxMsgs, c.Discard = 5, jetstream.DiscardNew })
		for range 2 { // it fills up in mid-batch, and then is full from the start
			if err := f.open().Append(f.Context(), f.events(1, 9)); !errors.Is(err, sink.ErrFull) {
				f.Errorf("got %v", err)
			}
		}
	})
}

func TestLargestMessageFitsWithItsHeaders(t *testing.T) {
	onBoth(t, func(f fixture) {
		f.create(func(c *jetstream.StreamConfig) { c.MaxMsgSize, c.FirstSeq = 4096, 1e15 })
		log, msgs := f.open(), f.events(1, 2)
		for i := range msgs {
			msgs[i].ID, msgs[i].Commit = strings.Repeat("i", 200), true
			msgs[i].Witness, msgs[i].Clock = strings.Repeat("w", 66), strings.Repeat("9", 19)
			msgs[i].Data = make([]byte, log.Limits().Message-sink.HeaderRoom-200)
		}
		f.must(log.Append(f.Context(), msgs))
	})
}

func TestObjectIsStoredWhole(t *testing.T) {
	onBoth(t, func(f fixture) {
		log, want := f.open(), bytes.Repeat([]byte("0123456789"), 150_000)
		f.must(log.StoreObject(f.Context(), sink.Object{Name: "g:1/d.t/1", Data: bytes.NewReader(want), Size: len(want)}))
		bucket, err := f.js.ObjectStore(f.Context(), log.Bucket())
		f.must(err)
		if got, err := bucket.GetBytes(f.Context(), "g:1/d.t/1"); err != nil || !bytes.Equal(got, want) {
			f.Errorf("read %d of %d bytes: %v", len(got), len(want), err)
		}
	})
}
