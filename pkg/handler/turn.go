package handler

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/protocol"
)

// turnTime is how long a turn takes up new events. A crash repeats the work of one turn.
const turnTime = 200 * time.Millisecond

// worthReading is the backlog from which a reader is quicker than acknowledging each event.
const worthReading = 3

// flowGap is the longest pause between events that one turn waits out.
const flowGap = 20 * time.Millisecond

// errTurnOver ends a turn early. What is left comes again in the next.
var errTurnOver = errors.New("the turn is over")

// turn is one instance's time with the durable's pending message, the head.
type turn struct {
	*instance
	head       delivery
	dispatcher *dispatcher
	watcher    *watcher
	deadline   time.Time
	// headOnly means that no event may follow the head in this turn.
	headOnly bool
	// lastSequence is where the stream ended when the turn began. An instance that starts during the turn must get all
	// that is stored after it has, so the turn goes further only to finish a transaction, or once it has seen that none has.
	lastSequence uint64
	// spareConsumers is how many more the stream allows.
	spareConsumers int
	// claims are the durable's, once the turn reads on. foreign remembers by subject whether one of them applies.
	claims  []protocol.Claim
	foreign map[string]bool
	// last is the last message that was taken, and taken counts them.
	last  message
	taken int
}

// takeTurn handles the head and what follows it, and moves the durable past that.
func (in *instance) takeTurn(lease, ctx, stop context.Context, head delivery) error {
	t := &turn{instance: in, head: head, watcher: newWatcher(head)}
	ctx, callOff := context.WithCancelCause(ctx)
	defer callOff(nil)
	// The head begins however late it is, or no turn might get anything done.
	t.dispatcher = newDispatcher(ctx, stop, in.cfg, t.runJob, func() bool { return t.taken > 0 && t.isOver(stop) })
	err := t.prepare(ctx, stop)
	if err == nil {
		err = t.workWatched(ctx, stop, callOff)
	} else {
		err = t.dispatcher.finish(err)
	}
	if _, fatal := errors.AsType[fatalError](err); fatal {
		t.reportStop(lease)
	} else if errors.Is(context.Cause(ctx), errOperator) {
		err = errOperator
	} else if errors.Is(err, errTurnOver) {
		err = nil
	}
	next := head.sequence
	if t.taken > 0 {
		next = min(t.last.sequence+1, t.dispatcher.firstUnfinished())
		in.lastTurn = t.taken
		in.lastStored = t.last.stored
	}
	if t.dispatcher.inTransaction() && t.taken > 0 {
		in.doneInTransaction = in.doneInTransaction.with(t.handledUpTo(min(t.last.sequence+1, t.dispatcher.firstUnfinishedOutside())))
	}
	return errors.Join(err, t.settle(lease, next))
}

// prepare makes sure that the head may be handled.
func (t *turn) prepare(ctx, stop context.Context) error {
	if err := stop.Err(); err != nil {
		return err
	}
	stream, err := t.durable.currentStream(ctx)
	if err != nil {
		return err
	}
	if err := t.gaps.checkHead(ctx, stream, t.head); err != nil {
		return err
	}
	t.lastSequence = stream.CachedInfo().State.LastSeq
	t.spareConsumers = spareConsumers(stream.CachedInfo())
	t.deadline = time.Now().Add(turnTime)
	t.forgetIfRewound(t.head.sequence)
	return nil
}

// workWatched works until all calls are over. The watcher runs meanwhile, and can call them off.
func (t *turn) workWatched(ctx, stop context.Context, callOff context.CancelCauseFunc) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	watching, cancel := context.WithCancel(ctx)
	defer cancel()
	rewind, skips := t.rewind, t.gaps.skips
	wg.Go(func() {
		if err := t.watcher.watch(watching, rewind, skips); err != nil {
			callOff(err)
		}
	})
	return t.dispatcher.finish(t.work(ctx, stop))
}

// reportStop tells operators of the event or the transaction that ends Run, if one does.
func (t *turn) reportStop(ctx context.Context) {
	cause := t.watcher.givenUp
	if cause == nil && t.dispatcher.inTransaction() {
		cause = newWatchedCall(t.dispatcher.transactions[0])
	}
	if cause == nil {
		return
	}
	if err := protocol.AwaitLock(ctx, func() error { return t.watcher.report(ctx, cause, t.rewind, true) }); err != nil {
		t.cfg.Logger.Warn("`binlogd consumers` cannot be told which event has stopped this instance", "error", err)
	}
}

func (t *turn) work(ctx, stop context.Context) error {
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

func spareConsumers(stream *jetstream.StreamInfo) int {
	if stream.Config.MaxConsumers <= 0 {
		return math.MaxInt
	}
	return stream.Config.MaxConsumers - stream.State.Consumers
}

// wantsMore decides whether the turn is longer than its head.
func (t *turn) wantsMore(stop context.Context) bool {
	switch d := t.dispatcher; {
	case d.inTransaction():
		return true
	case t.headOnly || !t.resets.works || t.isTooEarly(t.head.message) || stop.Err() != nil || time.Now().Before(t.readerRetryAt):
		return false
	case len(d.batches) > 0:
		// No work has been done, so the deadline does not count yet.
		return t.head.pending > 0 || d.batches[0].function.maxWait > 0
	case t.isOver(stop):
		return false
	case t.canFollow() && t.head.stored.Sub(t.lastStored) < flowGap:
		return true
	case t.cfg.Concurrency > 1:
		return t.head.pending > 0
	}
	return t.head.pending >= worthReading
}

// isTooEarly reports whether a message is from before a Since that lay in the future. NATS delivers such a message, but
// refuses to reset a durable to it.
func (t *turn) isTooEarly(m message) bool {
	since := t.durable.consumer.CachedInfo().Config.OptStartTime
	return since != nil && m.stored.Before(*since)
}

func (t *turn) isOver(stop context.Context) bool {
	return stop.Err() != nil || !time.Now().Before(t.deadline)
}

// take passes a message to the dispatcher. After an error, the durable must not move past the message.
func (t *turn) take(ctx context.Context, m message) error {
	target := t.router.find(m.subject)
	var err error
	switch {
	case !target.isEvent || t.done.covers(t.durable.stream, m):
	case target.function == nil:
		err = t.passOver(ctx, m, target)
	case t.isSkipped(m, target):
		err = t.skip(ctx, m, target)
	case renumbers(m, target):
		if t.taken > 0 {
			return errTurnOver
		}
		t.headOnly = true
		err = t.dispatcher.add(target.function, newItem(m, target, t.durable.stream, t.router.rows))
	case target.function.kind == takesTransaction && t.isTooEarly(m):
	case target.function.kind != takesTransaction && t.doneInTransaction.covers(t.durable.stream, m):
		err = t.dispatcher.pass(newItem(m, target, t.durable.stream, t.router.rows))
	default:
		err = t.dispatcher.add(target.function, newItem(m, target, t.durable.stream, t.router.rows))
	}
	if err == nil {
		t.last = m
		t.taken++
	}
	return err
}

// isSkipped reports whether an operator has skipped a message, or the transaction that it belongs to.
func (t *turn) isSkipped(m message, to *target) bool {
	skips := t.gaps.skips
	if !skips.Reach(m.sequence) {
		return false
	}
	transaction := ""
	if to.function.kind == takesTransaction {
		it := newItem(m, to, t.durable.stream, t.router.rows)
		transaction = transactionOf(&it.Event)
	}
	return skips.Cover(m.sequence, m.id(), transaction)
}

// skip passes over a message for an operator. A copy is then wrong, and so is read again.
func (t *turn) skip(ctx context.Context, m message, to *target) error {
	if to.function.copy != nil {
		if err := t.durable.distrustCopies(ctx); err != nil {
			return err
		}
	}
	if t.gaps.skips.BeginAt(m.sequence) {
		t.cfg.Logger.Warn("passing over what an operator has skipped",
			"db", to.topic.Table.DB, "table", to.topic.Table.Table, "op", to.topic.Op, "sequence", m.sequence)
		t.deadline = time.Now() // the operator waits for the durable to move, and the next call may be long
	}
	return t.dispatcher.pass(newItem(m, to, t.durable.stream, t.router.rows))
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
		foreign = slices.ContainsFunc(t.claims, func(c protocol.Claim) bool { return c.Covers(target.topic.Table, target.topic.Op) })
		t.foreign[subject] = foreign
	}
	return foreign
}

// runJob lets a failing event end the turn if it can. The event is then the durable's pending message, where operators
// can see it, and a crash does not repeat the work before it.
func (t *turn) runJob(ctx, stop context.Context, j *job) error {
	a := attempts{cfg: t.cfg, js: t.durable.js, watcher: t.watcher}
	if j.function.kind == takesBatch && t.gaps.skips.TakeApart(j.first()) {
		return a.runInParts(ctx, stop, j, 1)
	}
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
		t.done = t.done.with(t.handledUpTo(next))
		t.gaps.handled(next-1, t.storedBefore(next))
		if next >= t.doneInTransaction.next {
			t.doneInTransaction = handledRange{}
		}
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
		t.gaps.mark.Acks = head.number
		return head.acknowledge()
	}
	if err := head.reset(ctx, next, t.rewind); err != nil {
		t.resets.doubt()
		return err
	}
	t.gaps.mark.Acks = 0
	if next >= t.done.next {
		t.done = handledRange{}
	}
	return nil
}

func (t *turn) handledUpTo(next uint64) handledRange {
	return handledRange{stream: t.durable.stream, first: t.head.key(t.durable.stream), next: next, stored: t.last.stored}
}

// storedBefore returns a time at which the message with sequence next had not been stored yet.
func (t *turn) storedBefore(next uint64) time.Time {
	if next > t.last.sequence {
		return t.last.stored
	}
	return t.head.stored
}
