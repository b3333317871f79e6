package handler

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/binlogd/binlogd/pkg/event"
)

const (
	// A reader fetches at least minChunk messages at a time, and more while they are used up quickly.
	minChunk, maxChunk = 64, 8192
	// chunkBytes bounds a chunk, unless one message can be larger. A reader holds two chunks at most.
	chunkBytes = 2 << 20
	// readerLife is how long the server keeps a reader that fetches nothing.
	readerLife = 30 * time.Second
	// readerTimeout bounds each step of a fetch. The durable can go on without a reader.
	readerTimeout = 2 * time.Second
)

// errStreamChanged means that the stream has lost messages which a reader may not have seen.
var errStreamChanged = errors.New("messages have left the stream")

// reader reads the stream through a consumer of its own, without acknowledgements. It fetches the next chunk while the
// present one is handled. It yields nothing unless that is known to follow the earlier messages without a hole.
type reader struct {
	link    *link
	filters []string
	// head is the message after which the turn reads. It is zero once the reader has passed it.
	head message
	// deleted is how many messages are known to be missing from the middle of the stream.
	deleted int
	// linger is how long a fetch waits at the end of the stream.
	linger time.Duration

	chunk     []message
	at        int // in chunk
	chunkSize int
	fetchedAt time.Time
	fetching  chan fetched // nil unless a fetch is under way
	cancel    context.CancelFunc
}

type fetched struct {
	chunk []message
	err   error
}

// newReader returns a reader for what follows head. expected is a guess at how many messages the turn will take.
// A tolerant reader goes over holes.
func newReader(d *durable, head message, filters []string, expected int, tolerant bool) *reader {
	return &reader{
		link: &link{
			js: d.js, stream: event.StreamName(d.cfg.Env), identity: d.identity, name: d.cfg.Name + "~" + rand.Text()[:10],
			filters: filters, last: head.sequence - 1, tolerant: tolerant,
		},
		filters: filters, head: head, chunkSize: min(max(expected, minChunk), maxChunk), fetchedAt: time.Now(),
	}
}

// seek makes the reader go on after head. It reports false if a new reader would be better.
func (r *reader) seek(head message, filters []string) bool {
	if r.link.tolerant || !slices.Equal(filters, r.filters) || time.Since(r.fetchedAt) > readerLife/2 {
		return false
	}
	first, last := r.head.sequence, r.head.sequence
	if len(r.chunk) > 0 {
		first, last = r.chunk[0].sequence, r.chunk[len(r.chunk)-1].sequence
	}
	r.head, r.at = head, 0
	return first <= head.sequence && head.sequence <= last+uint64(max(r.chunkSize, 1024))
}

// next returns the next message. It reports false if the stream has no more, or if none has come by the deadline.
func (r *reader) next(ctx context.Context, deadline time.Time) (message, bool, error) {
	for {
		for r.at < len(r.chunk) {
			m := r.chunk[r.at]
			r.at++
			switch {
			case m.sequence < r.head.sequence:
			case r.head.sequence == 0, r.link.tolerant && m.sequence > r.head.sequence:
				return m, true, nil
			case m.sequence != r.head.sequence || !m.stored.Equal(r.head.stored):
				return message{}, false, errStreamChanged
			default:
				r.head = message{}
			}
		}
		if more, err := r.awaitChunk(ctx, deadline); !more {
			return message{}, false, err
		}
	}
}

// isEmpty reports whether next would have to wait for the server.
func (r *reader) isEmpty() bool { return r.at == len(r.chunk) }

// lastFetched returns the sequence at which the present chunk ends.
func (r *reader) lastFetched() uint64 { return r.chunk[len(r.chunk)-1].sequence }

func (r *reader) awaitChunk(ctx context.Context, deadline time.Time) (bool, error) {
	if r.fetching == nil {
		r.startFetch(ctx)
	}
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	var result fetched
	select {
	case result = <-r.fetching:
	case <-timer.C:
		return false, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	r.cancel()
	r.fetching = nil
	if len(result.chunk) == 0 {
		return false, result.err
	}
	r.chunk, r.at = result.chunk, 0
	if r.chunk[len(r.chunk)-1].pending > 0 {
		r.chunkSize = min(2*r.chunkSize, maxChunk)
		r.startFetch(ctx)
	}
	return true, nil
}

// startFetch begins a fetch that can outlast the turn.
func (r *reader) startFetch(ctx context.Context) {
	ctx, r.cancel = context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan fetched, 1)
	size, deleted, linger := r.chunkSize, r.deleted, r.linger
	r.fetching, r.fetchedAt = done, time.Now()
	go func() {
		chunk, err := r.link.fetch(ctx, size, deleted, linger)
		done <- fetched{chunk, err}
	}()
}

func (r *reader) close() {
	if r.fetching != nil {
		r.cancel()
		<-r.fetching
	}
	r.link.close()
}
