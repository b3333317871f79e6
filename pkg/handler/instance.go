package handler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/internal/wait"
)

const (
	// yieldPause is how long an instance pauses after it has left an event, or the lock, to the others.
	yieldPause = 200 * time.Millisecond
	// longestPull is short so that a pull need not be cancelled. That would hold up a message in flight for a whole ack wait.
	longestPull = time.Second
	// pullAfterTurn is shorter still, so that an instance soon learns that it has caught up.
	pullAfterTurn = 50 * time.Millisecond
	// leaveTimeout bounds what a stopping instance does once its last turn is over.
	leaveTimeout = 2 * time.Second
)

// A fatalError ends Run. After any other, the instance attaches again.
type fatalError struct{ error }

// instance is one call of Run. In its methods, stop is the context of that call, and ctx one that outlasts it.
type instance struct {
	cfg     Config
	router  *router
	durable *durable
	gaps    gapWatch
	resets  resetSupport
	keeper  *keeper
	reader  *reader // kept from turn to turn; nil if there is none

	// readerError is the last failure of a reader that was logged. No new reader is made before readerRetryAt.
	readerError   string
	readerRetryAt time.Time
	// lastTurn is how many messages the last turn took, and lastStored is when the last of them was stored.
	lastTurn   int
	lastStored time.Time
	// done holds events that were handled, and that the durable may not have been moved past.
	done handledRange
	// doneInTransaction holds those that a Table or a Batch has had, from a transaction that must be read again.
	doneInTransaction handledRange
	// failing is the event that ended the last turn by failing.
	failing failedEvent
	left    leftEvent
	// rewind is the latest one before all that is remembered here.
	rewind string
}

// forgetIfRewound lets events come again that this instance has had. head begins the present turn.
func (in *instance) forgetIfRewound(head uint64) {
	if in.rewind != in.gaps.rewind {
		in.rewind = in.gaps.rewind
		in.done, in.doneInTransaction = handledRange{}, handledRange{}
		in.failing, in.left = failedEvent{}, leftEvent{}
		in.dropReader()
	}
	// When earlier events come again, later ones must too, or the earlier would have the last word.
	if head < in.done.first.sequence {
		in.done = handledRange{}
	}
}

func (in *instance) run(stop context.Context) error {
	defer in.leave(context.WithoutCancel(stop))
	conn := in.durable.js.Conn()
	for failures := 0; stop.Err() == nil; {
		err := in.consume(stop)
		if errors.Is(err, errGap) {
			err = in.resolveGap(stop)
		}
		if fatal, ok := errors.AsType[fatalError](err); ok {
			return fatal.error
		}
		switch {
		case err == nil || stop.Err() != nil:
			failures = 0
		case errors.Is(err, errOperator):
			wait.For(stop, yieldPause)
		case conn.IsClosed():
			return fmt.Errorf("%w; nats.MaxReconnects(-1) keeps it open through an outage", nats.ErrConnectionClosed)
		default:
			failures++
			// A missing permission shows only as a timeout and on the connection.
			in.cfg.Logger.Warn("cannot consume; will try again", "error", errors.Join(err, conn.LastError()))
			wait.For(stop, min(backOff(failures), 2*time.Second))
		}
	}
	return nil
}

// backOff is the pause after so many failures in a row.
func backOff(failures int) time.Duration {
	return min(100*time.Millisecond<<min(failures-1, 10), 10*time.Second)
}

// consume attaches to the durable and takes turns for one ack wait. Attaching so often is how the instance notices that
// the durable was deleted or edited, since a pull is not always told.
func (in *instance) consume(stop context.Context) error {
	if err := in.attach(stop); err != nil {
		return err
	}
	idlePull := min(longestPull, in.durable.ackWait/5)
	pull := idlePull
	for began := time.Now(); stop.Err() == nil && time.Since(began) < in.durable.ackWait; {
		if in.gaps.saveIsDue() {
			if err := in.saveBookmark(stop); err != nil {
				return err
			}
		}
		if err := in.keeper.tend(stop); err != nil {
			return err
		}
		if in.keeper.busy {
			pull = min(pull, burstTime)
		}
		head, err := in.durable.pull(pull)
		switch {
		case errors.Is(err, nats.ErrTimeout):
			pull = idlePull
			in.gaps.tolerant = false
			if in.reader != nil && time.Since(in.reader.fetchedAt) > longestPull {
				in.dropReader() // it counts towards max_consumers
			}
			err = in.gaps.observe(stop)
		case err == nil:
			pull = pullAfterTurn
			err = head.hold(stop, func(lease, ctx context.Context) error { return in.takeTurn(lease, ctx, stop, head) })
		}
		if errors.Is(err, errLeft) {
			wait.For(stop, yieldPause)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (in *instance) attach(stop context.Context) error {
	if err := in.durable.attach(stop); err != nil {
		return err
	}
	in.resets.probe(stop, in.durable)
	if in.router.takesTransactions && !in.resets.works {
		err := fmt.Errorf("a Transaction needs to reset the durable, but %s", in.resets.obstacle)
		if in.resets.certain {
			return fatalError{err}
		}
		return err
	}
	return in.gaps.observe(stop)
}

// saveBookmark looks at the stream afterwards, because no pull is waiting meanwhile.
func (in *instance) saveBookmark(stop context.Context) error {
	if err := in.gaps.save(stop); err != nil {
		in.cfg.Logger.Debug("the bookmark was not stored", "error", err)
		if !errors.Is(err, protocol.ErrLocked) {
			in.dropReader() // it may have taken the lock's place under the account's max_consumers
		}
	}
	return in.gaps.observe(stop)
}

// resolveGap tells the program of the gap that was found. The gap is stored first, so that it stops the other instances
// and outlives this one.
func (in *instance) resolveGap(stop context.Context) error {
	gap := newGap(*in.gaps.mark.Gap, in.cfg)
	in.gaps.saveGap(stop)
	switch {
	case in.cfg.OnGap == nil && in.router.onlyCopies:
		in.cfg.Logger.Warn("events may be lost, so the copies' tables are read again", "first", gap.First, "last", gap.Last)
	case in.cfg.OnGap == nil:
		in.cfg.Logger.Error("events may be lost", "error", gap)
		return fatalError{gap}
	default:
		in.cfg.Logger.Error("events may be lost", "error", gap)
		if err := protect(func() error { return in.cfg.OnGap(stop, gap) }); err != nil {
			if stop.Err() != nil {
				return nil
			}
			return fatalError{errors.Join(gap, err)}
		}
	}
	if err := in.durable.distrustCopies(stop); err != nil {
		return err
	}
	in.gaps.accept(gap.found)
	in.gaps.saveGap(stop)
	return nil
}

// leave stores how far the durable has got, so that the next start raises no false alarm.
func (in *instance) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	in.dropReader()
	if in.durable.consumer == nil || !in.durable.js.Conn().IsConnected() {
		return
	}
	// These requests follow the last acknowledgement, and so see to it that it has been sent.
	err := in.gaps.observe(ctx)
	if err == nil || errors.Is(err, errGap) {
		err = in.gaps.save(ctx)
	}
	if err != nil {
		in.cfg.Logger.Debug("the bookmark was not stored", "error", err)
	}
}

func (in *instance) dropReader() {
	if in.reader != nil {
		in.reader.close()
		in.reader = nil
	}
}
