package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/publish/snapshot"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	// backfillLead is how far a backfill may be ahead of its consumer. That moves its durable only five times a second.
	backfillLead = 48 << 20
	// chunkBytes is the most that a backfill publishes at once.
	chunkBytes = 4 << 20
	// messageOverhead is what JetStream stores of a message besides its subject, id and body, at most.
	messageOverhead = 320
)

// pacer is a [snapshot.Pacer]. It has a connection of its own, so that a missing permission stops only the backfill.
//
// JetStream does not say how many bytes follow a sequence. So the pacer notes the stream's end, and the bytes that this
// replica had stored by then, each time it looks.
type pacer struct {
	*run
	nc    *nats.Conn // nil until it is needed
	marks []sizeMark
}

type sizeMark struct{ seq, bytes uint64 }

func (p *pacer) close() {
	if p.nc != nil {
		p.nc.Close()
		p.nc = nil
	}
}

// Room lets the unread messages of a bounded stream take half of it. The rest is for what is on its way, and for live events.
func (p *pacer) Room(ctx context.Context, consumer string) (snapshot.Room, error) {
	info, consumers, err := p.look(ctx)
	if err != nil {
		p.close()
		return snapshot.Room{}, err
	}
	limits, state := info.Config, info.State
	if limits.Discard == jetstream.DiscardNew && isOverHalf(limits, state.Bytes, state.Msgs) {
		return snapshot.Room{Obstacle: "the stream is half full, and refuses new messages once it is full"}, nil
	}
	own := snapshot.Room{Obstacle: fmt.Sprintf("the stream has no consumer %s to read it", consumer)}
	for _, c := range consumers {
		read := c.AckFloor.Stream
		if c.NumPending == 0 && c.NumAckPending == 0 {
			read = state.LastSeq
		}
		if c.Name == consumer {
			own = snapshot.Room{Obstacle: fmt.Sprintf("the consumer %s has yet to read what it was sent", consumer), Progress: read}
		}
		bytes, messages := state.Bytes, state.LastSeq-min(max(read+1, state.FirstSeq)-1, state.LastSeq)
		if read >= p.marks[0].seq {
			bytes = min(bytes, p.bytesAfter(read)+messageOverhead*messages)
		}
		if isOverHalf(limits, bytes, messages) {
			const obstacle = "more would push the unread events of the consumer %s out of the stream; let it read them, or raise the stream's limits"
			return snapshot.Room{Obstacle: fmt.Sprintf(obstacle, c.Name), Progress: read}, nil
		}
	}
	exists := slices.ContainsFunc(consumers, func(c *jetstream.ConsumerInfo) bool { return c.Name == consumer })
	if !exists || p.bytesAfter(own.Progress) > backfillLead {
		return own, nil
	}
	if limits.MaxBytes > 0 {
		return snapshot.Room{Bytes: int(min(chunkBytes, limits.MaxBytes/32))}, nil
	}
	return snapshot.Room{Bytes: chunkBytes}, nil
}

func isOverHalf(limits jetstream.StreamConfig, bytes, messages uint64) bool {
	return limits.MaxBytes > 0 && bytes > uint64(limits.MaxBytes/2) || limits.MaxMsgs > 0 && messages > uint64(limits.MaxMsgs/2)
}

// bytesAfter returns no less than what follows a sequence, as far as that was stored since the first look.
func (p *pacer) bytesAfter(seq uint64) uint64 {
	from := p.marks[0]
	for _, m := range p.marks {
		if m.seq <= seq {
			from = m
		}
	}
	return p.marks[len(p.marks)-1].bytes - from.bytes
}

func (p *pacer) look(ctx context.Context) (_ *jetstream.StreamInfo, consumers []*jetstream.ConsumerInfo, err error) {
	if p.nc == nil {
		p.nc, err = dialNATS(ctx, p.Config, "backfill")
		if err != nil {
			return nil, nil, err
		}
	}
	js, err := streamspec.JetStream(p.nc, p.Config.NATS.Domain)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, p.Config.NATS.Timeout)
	defer cancel()
	stored := p.Progress.Bytes.Load()
	stream, err := js.Stream(ctx, event.StreamName(p.Config.Env))
	if err != nil {
		return nil, nil, err
	}
	p.mark(sizeMark{seq: stream.CachedInfo().State.LastSeq, bytes: stored})
	list := stream.ListConsumers(ctx)
	for c := range list.Info() {
		consumers = append(consumers, c)
	}
	if err := list.Err(); err != nil {
		return nil, nil, errors.Join(err, p.nc.LastError()) // a missing permission shows only there
	}
	return stream.CachedInfo(), consumers, nil
}

// mark keeps the first mark and the latest ones.
func (p *pacer) mark(m sizeMark) {
	const most = 1024
	if n := len(p.marks); n > 0 && p.marks[n-1] == m {
		return
	}
	if len(p.marks) == most {
		p.marks = slices.Delete(p.marks, 1, 2)
	}
	p.marks = append(p.marks, m)
}
