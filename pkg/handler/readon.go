package handler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

// prepareToReadOn loads the claims, and puts the reader just after the head.
func (t *turn) prepareToReadOn(ctx, stop context.Context) error {
	if len(t.dispatcher.batches) > 0 {
		if err := t.letBatchFill(ctx, stop, t.dispatcher.batches[0].function); err != nil {
			return err
		}
	}
	consumer, claims, err := t.durable.load(ctx)
	if err != nil {
		return err
	}
	if !t.head.isHeld(consumer.CachedInfo()) {
		return errLeaseLost
	}
	t.claims = claims
	t.foreign = map[string]bool{}

	filters := consumer.CachedInfo().Config.FilterSubjects
	if t.router.takesTransactions {
		filters = []string{event.Subjects(t.cfg.Env)} // a transaction's last event can be on any table
	}
	if t.reader == nil || t.gaps.tolerant || !t.reader.seek(t.head.message, filters) {
		// One place must stay free for the lock, or no new instance could add its tables.
		if t.reader == nil && t.spareConsumers < 2 {
			return t.readerFailed(ctx, errors.New("the stream's max_consumers leaves no room; raise it by one for each instance"))
		}
		t.dropReader()
		t.reader = newReader(t.durable, t.head.message, filters, t.lastTurn, t.gaps.tolerant)
	}
	t.reader.deleted = t.gaps.deleted
	return nil
}

// letBatchFill waits until the batch that the head begins can be full, or until the head has waited long enough.
func (t *turn) letBatchFill(ctx, stop context.Context, batch *function) error {
	const poll = 50 * time.Millisecond
	pending, waited := t.head.pending, t.durable.seen.Sub(t.head.stored) // both times are the server's
	if pending+1 >= uint64(batch.maxChanges) || waited >= batch.maxWait {
		return nil
	}
	for until := time.Now().Add(batch.maxWait - max(waited, 0)); pending+1 < uint64(batch.maxChanges) && time.Now().Before(until); {
		if !wait.For(stop, min(poll, time.Until(until))) {
			return errTurnOver
		}
		consumer, _, err := t.durable.load(ctx)
		if err != nil {
			return err
		}
		pending = consumer.CachedInfo().NumPending
	}
	stream, err := t.durable.currentStream(ctx)
	if err != nil {
		return err
	}
	t.lastSequence = stream.CachedInfo().State.LastSeq
	t.deadline = time.Now().Add(turnTime)
	return nil
}

// readOn takes messages from the reader until the turn is over.
func (t *turn) readOn(ctx, stop context.Context) error {
	// Gathering the first batch is no work that a crash would repeat, so a slow link need not cut that batch short.
	gathering := len(t.dispatcher.batches) > 0
	if gathering {
		t.deadline = t.deadline.Add(t.durable.ackWait / 5)
	}
	for {
		if t.dispatcher.inTransaction() {
			m, err := t.awaitRestOfTransaction(ctx, stop)
			if err == nil {
				err = t.take(ctx, m)
			}
			if err != nil {
				return err
			}
			continue
		}
		if t.last.sequence >= t.lastSequence || t.isOver(stop) {
			return nil
		}
		m, ok, err := t.reader.next(ctx, t.deadline)
		if err != nil {
			return t.readerFailed(ctx, err)
		}
		if !ok || m.sequence > t.lastSequence {
			return nil
		}
		taken := time.Now()
		if err := t.take(ctx, m); err != nil {
			return err
		}
		if gathering && len(t.dispatcher.batches) == 0 {
			gathering = false
			t.deadline = taken.Add(turnTime)
		}
	}
}

// awaitRestOfTransaction returns the next message, however long binlogd takes to publish it. A stop ends only the waiting.
func (t *turn) awaitRestOfTransaction(ctx, stop context.Context) (message, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, turnTime) {
		m, ok, err := t.reader.next(ctx, time.Now().Add(2*readerTimeout))
		switch {
		case err != nil:
			return m, t.readerFailed(ctx, err)
		case ok:
			return m, nil
		case stop.Err() != nil:
			return m, errTurnOver
		case !wait.For(ctx, pause):
			return m, context.Cause(ctx)
		}
	}
}

// readerFailed returns what ends the turn. Only a transaction needs a reader: otherwise the durable still gives one event at a time.
func (t *turn) readerFailed(ctx context.Context, err error) error {
	t.dropReader()
	switch {
	case t.dispatcher.inTransaction():
		return fmt.Errorf("read a transaction: %w", err)
	case errors.Is(err, errStreamChanged) || ctx.Err() != nil:
		return errTurnOver
	}
	t.readerRetryAt = time.Now().Add(time.Second)
	if err.Error() != t.readerError {
		t.readerError = err.Error()
		t.cfg.Logger.Warn("cannot read ahead; handling one event at a time meanwhile, which is slow", "error", err)
	}
	return errTurnOver
}
