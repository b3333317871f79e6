package consumers

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/handler"
)

func (f *fixture) storedAt(sequence uint64) string {
	return must(f.stream.GetMsg(f.Context(), sequence)).Time.Format(time.RFC3339Nano)
}

func TestAPlainConsumerIsRewoundToASequenceOrATime(t *testing.T) {
	f := newFixture(t)
	f.commit(1, 3, 1, 1)
	durable := f.plain(jetstream.ConsumerConfig{MaxAckPending: 1})
	f.acknowledge(durable, 1, 2, 3, 4, 5)
	f.fails("nothing was changed", "rewind", name, "1")

	stdout, stderr := f.succeeds("rewind", name, "3", "--yes")
	f.requireIn(stderr, "from      6", "repeats   3 event(s)", "within a transaction", "rewind to 2", "marks")
	f.requireIn(stdout, "back at 3")
	f.acknowledge(durable, 3, 4, 5, 6)

	stdout, _ = f.succeeds("rewind", name, f.storedAt(4), "--yes", "--json")
	f.requireIn(stdout, `"from":7,"to":2`, `"events":5`)
	f.acknowledge(durable, 2)
}

func TestARewindThatCannotBeMadeIsRefused(t *testing.T) {
	f := newFixture(t)
	f.commit(1, 1, 1, 1, 1, 1, 1, 1)
	durable := f.plain(jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: 3})
	f.acknowledge(durable, 3, 4, 5, 6)
	oldest := f.storedAt(1)
	must(0, f.stream.Purge(t.Context(), jetstream.WithPurgeSequence(2)))
	must(0, f.stream.DeleteMsg(t.Context(), 4))
	for to, phrase := range map[string]string{
		"0": "give a sequence", "soon": "give a sequence", "2999-01-01T00:00:00Z": "in the future",
		"1": "only to sequence 2", oldest: "only to sequence 2", "2": "no further than it began", "3": "rewind to 5 or later",
		"7": "has handled no event", "8": "forward",
	} {
		f.fails(phrase, "rewind", name, to, "--yes")
	}
	f.fails("no durable consumer of that name", "rewind", "other", "5", "--yes")
	f.fails("no durable consumer of that name", "skip", "a.>", "--yes")
	f.take(durable, 7)
}

func TestAnInstanceHandlesAgainWhatItHasJustHandled(t *testing.T) {
	f := newFixture(t)
	f.commit(1, 1, 1, 1, 1)
	f.start(f.js, handler.Config{}, f.table(failAt(0)))
	f.expect(1, 2, 3, 4, 5)
	f.succeeds("rewind", name, "5", "--yes")
	f.expect(5)
	f.succeeds("rewind", name, "5", "--yes")
	f.expect(5)
	f.succeeds("rewind", name, "1", "--yes")
	f.expect(1, 2, 3, 4, 5)
}

// lateReset holds an instance's first reset back, as a frozen process or a slow link would.
type lateReset struct {
	jetstream.JetStream
	once          *sync.Once
	held, release chan struct{}
}

func (l lateReset) ResetConsumerToSequence(ctx context.Context, stream, durable string, to uint64) (
	*jetstream.ConsumerResetResponse, error,
) {
	l.once.Do(func() {
		close(l.held)
		<-l.release
		ctx = context.WithoutCancel(ctx)
	})
	return l.JetStream.ResetConsumerToSequence(ctx, stream, durable, to)
}

func TestALateResetDoesNotUndoARewind(t *testing.T) {
	f := newFixture(t)
	f.commit(1, 1)
	stop, _ := f.start(f.js, handler.Config{}, f.table(failAt(0)))
	f.expect(1, 2)
	stop()
	f.commit(1, 1, 1, 1, 1)
	late := lateReset{JetStream: f.js, once: new(sync.Once), held: make(chan struct{}), release: make(chan struct{})}
	release := sync.OnceFunc(func() { close(late.release) })
	defer release()
	f.start(late, handler.Config{}, f.table(failAt(0)))
	<-late.held
	f.succeeds("rewind", name, "1", "--yes")
	f.mu.Lock()
	f.handled = nil
	f.mu.Unlock()
	release()
	rig.Eventually(t, "the first row to come again", func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if len(f.handled) == 0 {
			return errors.New("none has")
		}
		return nil
	})
	f.expect(1, 2, 3, 4, 5, 6, 7)
}
