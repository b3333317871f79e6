package handler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/protocol"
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
	if protocol.RewindOf(consumer.CachedInfo().Config).ID != t.rewind {
		return errOperator
	}
	t.claims = claims
	t.foreign = map[string]bool{}

	filters := consumer.CachedInfo().Config.FilterSubjects
	if t.router.takesTransactions {
		// A transaction's last event can be on any table.
		filters = append(copySubjects(t.cfg, claims), event.Subjects(t.cfg.Env))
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
	t.reader.linger = 0
	if t.canFollow() {
		t.reader.linger = flowGap
	}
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
		if t.last.sequence >= t.lastSequence && !t.canFollow() || t.isOver(stop) {
			return nil
		}
		m, ok, err := t.nextInTurn(ctx)
		if !ok {
			return err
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

// nextInTurn returns the reader's next message, if there is one that the turn may take.
func (t *turn) nextInTurn(ctx context.Context) (message, bool, error) {
	if t.last.pending == 0 && t.reader.isEmpty() {
		// Queued jobs start only while the pool is attended to.
		if err := t.dispatcher.pool.drain(); err != nil {
			return message{}, false, err
		}
	}
	m, ok, err := t.reader.next(ctx, t.deadline)
	if err != nil {
		return m, false, t.readerFailed(ctx, err)
	}
	if !ok || m.sequence <= t.lastSequence {
		return m, ok, nil
	}
	if !t.canFollow() {
		return m, false, nil
	}
	ok, err = t.extend(ctx)
	return m, ok, err
}

// canFollow reports whether the turn may wait for new events. That spares each of them a turn's round trips.
// A batch has its own rule for waiting.
func (t *turn) canFollow() bool { return !t.router.takesBatches && !t.gaps.tolerant }

// extend lets the turn go on to the end of what has been fetched, unless an instance has changed the claims meanwhile.
func (t *turn) extend(ctx context.Context) (bool, error) {
	consumer, claims, err := t.durable.load(ctx)
	if err != nil {
		return false, err
	}
	if !t.head.isHeld(consumer.CachedInfo()) {
		return false, errLeaseLost
	}
	if protocol.EncodeClaims(claims) != protocol.EncodeClaims(t.claims) {
		return false, nil
	}
	t.lastSequence = t.reader.lastFetched()
	return true, nil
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
