package handler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

// turnTime is how long a turn takes up new events. A crash repeats the work of one turn.
const turnTime = 200 * time.Millisecond

// worthReading is the backlog from which a reader is quicker than acknowledging each event.
const worthReading = 3

// errTurnOver ends a turn early. What is left comes again in the next.
var errTurnOver = errors.New("the turn is over")

// turn is one instance's time with the durable's pending message, the head.
type turn struct {
	*instance
	head       delivery
	dispatcher *dispatcher
	deadline   time.Time
	// lastSequence is where the stream ended when the turn began. An instance that starts during the turn must get all
	// that is stored after it has, so the turn goes no further, except to finish a transaction.
	lastSequence uint64
	// claims are the durable's, once the turn reads on. foreign remembers by subject whether one of them applies.
	claims  []claim
	foreign map[string]bool
	// last is the last message that was taken, and taken counts them.
	last  message
	taken int
}

// takeTurn handles the head and what follows it, and moves the durable past that.
func (in *instance) takeTurn(ctx, stop context.Context, head delivery) error {
	t := &turn{instance: in, head: head}
	t.dispatcher = newDispatcher(ctx, stop, in.cfg, t.runJob)
	err := t.dispatcher.finish(t.work(ctx, stop))
	if errors.Is(err, errTurnOver) {
		err = nil
	}
	next := head.sequence
	if t.taken > 0 {
		next = min(t.last.sequence+1, t.dispatcher.firstUnfinished())
		in.lastTurn = t.taken
	}
	return errors.Join(err, t.settle(ctx, next))
}

func (t *turn) work(ctx, stop context.Context) error {
	if err := stop.Err(); err != nil {
		return err
	}
	stream, err := t.durable.currentStream(ctx)
	if err != nil {
		return err
	}
	if err := t.gaps.checkHead(ctx, stream, t.head.sequence); err != nil {
		return err
	}
	t.lastSequence = stream.CachedInfo().State.LastSeq
	t.deadline = time.Now().Add(turnTime)
	if err := t.take(ctx, t.head.message); err != nil {
		return err
	}
	if !t.wantsMore(stop) {
		return nil
	}
	if err := t.prepareToReadOn(ctx, stop); err != nil {
		return err
	}
	return t.readOn(ctx, stop)
}

// wantsMore decides whether the turn is longer than its head.
func (t *turn) wantsMore(stop context.Context) bool {
	switch d := t.dispatcher; {
	case d.inTransaction():
		return true
	case !t.resets.works || t.isOver(stop) || time.Now().Before(t.readerRetryAt):
		return false
	case len(d.batches) > 0:
		return t.head.pending > 0 || d.batches[0].function.maxWait > 0
	case t.cfg.Concurrency > 1:
		return t.head.pending > 0
	}
	return t.head.pending >= worthReading
}

func (t *turn) isOver(stop context.Context) bool {
	return stop.Err() != nil || !time.Now().Before(t.deadline)
}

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
			t.readerFailed(ctx, err)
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

// awaitRestOfTransaction returns the next message, however long binlogd takes to publish it.
func (t *turn) awaitRestOfTransaction(ctx, stop context.Context) (message, error) {
	for pause := time.Millisecond; stop.Err() == nil; pause = min(2*pause, turnTime) {
		m, ok, err := t.reader.next(ctx, time.Now().Add(turnTime))
		if err != nil {
			t.dropReader()
			return m, fmt.Errorf("read a transaction: %w", err)
		}
		if ok {
			return m, nil
		}
		if !wait.For(ctx, pause) {
			return m, context.Cause(ctx)
		}
	}
	return message{}, errTurnOver
}

// readerFailed is no reason to stop, since the durable still gives one event at a time.
func (t *turn) readerFailed(ctx context.Context, err error) {
	t.dropReader()
	if errors.Is(err, errStreamChanged) || ctx.Err() != nil {
		return
	}
	t.readerRetryAt = time.Now().Add(time.Second)
	if err.Error() != t.readerError {
		t.readerError = err.Error()
		t.cfg.Logger.Warn("cannot read ahead; handling one event at a time meanwhile, which is slow", "error", err)
	}
}

// take passes a message to the dispatcher. After an error, the durable must not move past the message.
func (t *turn) take(ctx context.Context, m message) error {
	target := t.router.find(m.subject)
	var err error
	switch {
	case !target.isEvent || t.done.covers(t.durable.stream, m):
	case target.function != nil:
		err = t.dispatcher.add(target.function, newItem(m, target, t.durable.stream, t.router.rows))
	default:
		err = t.passOver(ctx, m, target)
	}
	if err == nil {
		t.last = m
		t.taken++
	}
	return err
}

// passOver deals with an event for which this instance has no function.
func (t *turn) passOver(ctx context.Context, m message, target *target) error {
	if t.mayBeForeign(m.subject, target) {
		// The next turn can begin with it, unless this one must begin again anyway.
		if t.taken > 0 && t.dispatcher.transactionStart() != t.head.sequence {
			return errTurnOver
		}
		if err := t.skipOrLeave(ctx, m, target.topic); err != nil {
			return err
		}
	}
	if !t.dispatcher.inTransaction() {
		return nil
	}
	return t.dispatcher.pass(newItem(m, target, t.durable.stream, t.router.rows))
}

// mayBeForeign reports whether another instance may have a function for the events on a subject.
func (t *turn) mayBeForeign(subject string, target *target) bool {
	if t.foreign == nil {
		return true // the claims are not loaded
	}
	foreign, known := t.foreign[subject]
	if !known {
		foreign = slices.ContainsFunc(t.claims, func(c claim) bool { return c.covers(target.topic.Table, target.topic.Op) })
		t.foreign[subject] = foreign
	}
	return foreign
}

// runJob lets a failing event end the turn if it can. The event is then the durable's pending message, where operators
// can see it, and a crash does not repeat the work before it.
func (t *turn) runJob(ctx, stop context.Context, j *job) error {
	a := attempts{cfg: t.cfg, js: t.durable.js}
	if !j.alone {
		return a.run(ctx, stop, j)
	}
	key := messageKey{stream: t.durable.stream, id: j.items[0].ID, sequence: j.first()}
	if key == t.failing.key {
		a.made = t.failing.attempts
	}
	a.onlyOne = j.first() != t.head.sequence
	err := a.run(ctx, stop, j)
	if errors.Is(err, errTurnOver) {
		t.failing = failedEvent{key: key, attempts: a.made}
	}
	return err
}

// settle moves the durable to next, the sequence of the first message that still has to be dealt with.
func (t *turn) settle(ctx context.Context, next uint64) error {
	head := t.head
	movesOn, pastHead := next > head.sequence, next > head.sequence && t.taken > 1
	if movesOn {
		t.done = handledRange{stream: t.durable.stream, first: head.key(t.durable.stream), next: next, stored: t.last.stored}
		t.gaps.handled(next-1, t.storedBefore(next), head.acksAfter(pastHead))
	}
	switch {
	case ctx.Err() != nil:
		// A reply could now hit another instance's delivery, or another durable's.
		return context.Cause(ctx)
	case !t.durable.js.Conn().IsConnected():
		// The same goes for a reply that waits in the client's buffer until it has reconnected.
		return nats.ErrDisconnected
	case !movesOn:
		_ = head.reply(ctx, nak) // the ack wait does the same, later
		return nil
	case !pastHead:
		return head.acknowledge()
	}
	if err := head.reset(ctx, next); err != nil {
		t.resets.doubt()
		return err
	}
	t.done = handledRange{}
	return nil
}

// storedBefore returns a time at which the message with sequence next had not been stored yet.
func (t *turn) storedBefore(next uint64) time.Time {
	if next > t.last.sequence {
		return t.last.stored
	}
	return t.head.stored
}
