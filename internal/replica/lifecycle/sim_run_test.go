package lifecycle_test

import (
	"cmp"
	"errors"
	"iter"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/lifecycle"
	"github.com/binlogd/binlogd/sink"
)

var errAborted = errors.New("the run was aborted")

// Small batches and frequent records put more of their edges in a schedule.
const (
	batchSteps  = 8
	recordAfter = 8 // messages
	recordEvery = 3 * time.Second
	checkEvery  = time.Second
)

// run follows pipeline.Run, and its methods have the names that they have
// there. It is a coroutine, which gives way at each request.
type run struct {
	*replica
	lifecycle.Decision
	session *session

	next       func() (struct{}, bool)
	kill       func()
	yield      func(struct{}) bool
	waits      int // tells a late wake-up from the awaited one
	idle, stop bool
	cause      error // of its context's end

	restarts               int // the stream's, when it was dialled
	last                   uint64
	start                  record.Start
	record                 record.Record
	recordSeq, checkedSeq  uint64
	unrecorded             int
	savedAt, checkedAt     time.Duration
	moved, dirty, urgent   bool
	fenced, live           bool
	broken, unsaved, known bool
}

func (p *replica) start(d lifecycle.Decision) {
	r := &run{replica: p, Decision: d, session: p.session, restarts: p.stream.restarts}
	if r.session.ended {
		r.cause = election.ErrNotLeader
	}
	r.next, r.kill = iter.Pull(func(yield func(struct{}) bool) {
		r.yield = yield
		err := r.work()
		if r.cause != nil && r.session.ended {
			err = election.ErrNotLeader
		}
		if f := fault.Of(err); f.Component == fault.NATS && (f.Local || f.Halt) && d.Control.Rev == p.audit.orders.Rev {
			p.audit.offline = true
		}
		r.post(func() {
			p.logf("%s: the run ends with %v", p.host.name, err)
			p.run = nil
			_ = p.machine.RunEnded(p.clock(), err)
		})
	})
	p.run = r
	r.wakeIn(0)
}

// post queues a report. They keep their order even through a freeze.
func (r *run) post(report func()) {
	r.reports = append(r.reports, report)
	r.after(0, r.turn)
}

func (r *run) wakeIn(d time.Duration) {
	waits := r.waits
	r.after(d, func() { r.wake(waits) })
}

func (r *run) wake(waits int) {
	if waits == r.waits {
		r.waits++
		r.next()
	}
}

func (r *run) wait() {
	if !r.yield(struct{}{}) {
		r.cause, r.broken, r.fenced = errAborted, true, false // the process is gone
	}
}

func (r *run) nudge() {
	if r.idle {
		r.wakeIn(r.upTo(2 * ms))
	}
}

func (r *run) cancel(cause error) {
	if r.cause == nil {
		r.cause = cause
		r.wakeIn(r.upTo(2 * ms))
	}
}

func (r *run) drain() {
	r.stop = true
	r.nudge()
	r.after(timeout, func() { r.cancel(errAborted) })
}

// call makes a request, and marks its error as the pipeline does.
func (r *run) call(s server, apply func() error) error {
	if r.cause != nil {
		return r.cause
	}
	var err error
	waits := r.waits
	r.request(s, func() error {
		if s == toStream && r.restarts != r.stream.restarts {
			return errTimeout
		}
		return apply()
	}, func(answer error) {
		err = answer
		r.wake(waits)
	})
	switch r.wait(); {
	case r.cause != nil:
		return r.cause
	case s == toEtcd:
		return fault.In(fault.Etcd, err)
	case s == toSource:
		return fault.Unreachable(fault.Source, err)
	case errors.Is(err, sink.ErrFenced):
		return fault.In(fault.NATS, err)
	}
	return fault.Unreachable(fault.NATS, err)
}

func (r *run) work() error {
	if err := r.resume(); err != nil {
		return err
	}
	if found := r.record.Control; found.Rev > r.Control.Rev {
		r.reached[ordersFromStream] = true
		return r.call(toEtcd, func() error { r.etcd.putControl(found); return nil })
	}
	defer r.finish()
	if r.Park {
		if err := r.fence(); err != nil {
			return err
		}
		return r.publish(nil)
	}
	if err := r.call(toSource, func() error { return nil }); err != nil {
		return err
	}
	if r.record.Position == nil {
		r.record.Position = &position.Position{} // source.start is earliest
	}
	return r.publish(&reader{start: r.record.Position.Clone(), prepared: map[string][]string{}})
}

func (r *run) resume() error {
	var saved *record.Checkpoint
	var opened, fallback sink.Extent
	var tail sink.Tail
	if err := r.call(toEtcd, func() error { saved = r.etcd.view.Checkpoint; return nil }); err != nil {
		return err
	}
	if saved != nil {
		fallback = sink.Extent{Created: saved.Stream, Last: saved.Seq}
	}
	if err := r.call(toStream, func() error { opened = r.stream.extent(); return nil }); err != nil {
		return err
	}
	if err := r.call(toStream, func() error { tail = r.stream.tail(opened, fallback); return nil }); err != nil {
		return err
	}
	start, err := record.Resume(tail, saved)
	r.start, r.record, r.last, r.known = start, start.Record, tail.Last, start.Record.Position != nil
	r.urgent = r.record.Control.Rev < r.Control.Rev || start.Seq == 0 || start.Damage != ""
	r.moved = r.record.ApplyOrders(r.Control)
	if errors.Is(err, record.ErrLost) {
		if r.reached[positionLost] = true; r.record.Position == nil {
			return fault.Halt(fault.NATS, "%w", err)
		}
	} else if err != nil {
		r.failf("resume: %w", err)
		return err
	}
	if pos := start.Record.Position; pos != nil {
		r.note(resumedInTransaction, len(pos.Partial) > 0)
		r.note(resumedInXA, len(pos.Prepared) > 0)
		r.note(resumedFromEtcd, start.Seq == 0)
	}
	if start.Damage != "" && !r.audit.streamLost {
		r.failf("%s reports that %s, which is not so", r.host.name, start.Damage)
	}
	return nil
}

func (r *run) note(m milestone, reached bool) {
	if reached {
		r.reached[m] = true
	}
}

// publish reads nothing if binlog is nil.
func (r *run) publish(binlog *reader) error {
	for r.checkedAt = r.now; ; {
		if r.fenced {
			if err := r.persist(); err != nil {
				return err
			}
		}
		if binlog != nil && r.reaches(toSource) {
			binlog.read(r.source.binlog)
		}
		var err error
		switch {
		case r.cause != nil:
			return r.cause
		case r.stop:
			return nil
		case binlog != nil && (len(binlog.steps) > 0 || !r.fenced):
			err = r.send(binlog.take(1 + r.rng.IntN(batchSteps)))
		case binlog != nil && !r.reaches(toSource):
			return fault.Unreachable(fault.Source, errTimeout)
		case r.now >= r.checkedAt+checkEvery:
			err = r.checkStream()
		default:
			r.idle = true
			r.wakeIn(r.checkedAt + checkEvery - r.now)
			r.wait()
			r.idle = false
		}
		if err != nil {
			return err
		}
	}
}

func (r *run) send(batch []step) error {
	if !r.fenced {
		if err := r.fence(); err != nil {
			return err
		}
	}
	var events []message
	for _, s := range batch {
		if s.advance == nil {
			events = append(events, s.event)
		}
	}
	if err := r.append(events...); err != nil {
		return err
	}
	for _, s := range batch {
		if s.advance == nil {
			r.record.Position.Published(s.id)
		} else {
			s.advance(r.record.Position)
		}
		r.dirty, r.unsaved, r.urgent = true, true, r.urgent || s.sealed
	}
	r.unrecorded += len(events)
	return nil
}

func (r *run) append(batch ...message) error {
	if len(batch) == 0 {
		return nil
	}
	last := r.last
	if err := r.call(toStream, func() error { return r.stream.append(last, batch) }); err != nil {
		r.broken = true
		return err
	}
	r.last += uint64(len(batch))
	return nil
}

func (r *run) persist() error {
	if r.urgent || r.unrecorded >= recordAfter || r.dirty && r.clock().Sub(r.record.Time) >= recordEvery {
		if err := r.writeRecord(); err != nil {
			return err
		}
	}
	if !r.live {
		if err := r.saveCheckpoint(); err != nil {
			return err
		}
		r.live = true
		r.post(func() { r.machine.RunLive(r.clock()) })
	}
	if r.unsaved && r.now-r.savedAt >= recordEvery {
		if err := r.saveCheckpoint(); errors.Is(err, election.ErrNotLeader) {
			return err
		}
	}
	return nil
}

func (r *run) checkStream() error {
	var extent sink.Extent
	r.checkedAt = r.now
	if err := r.call(toStream, func() error { extent = r.stream.extent(); return nil }); err != nil {
		return err
	}
	if extent.Last != r.last {
		return fault.In(fault.NATS, sink.ErrFenced)
	}
	if extent.First > r.checkedSeq {
		if err := r.writeRecord(); err != nil {
			return err
		}
	}
	r.checkedSeq = r.recordSeq
	return nil
}

func (r *run) fence() error {
	if err := r.call(toEtcd, func() error { return r.etcd.confirm(r.Term) }); err != nil {
		return err
	}
	if err := r.writeRecord(); err != nil {
		return err
	}
	r.fenced, r.checkedSeq = true, r.recordSeq
	return nil
}

func (r *run) writeRecord() error {
	r.record.Time, r.record.Node = r.clock().UTC(), r.host.name
	// While the stream holds a record, no damage excuses a repeat.
	m := message{rev: r.record.Control.Rev, excuse: !r.fenced && (r.moved || r.start.MayRepeat && r.start.Seq == 0)}
	m.Record = record.Encode(r.record)
	if err := r.append(m); err != nil {
		return err
	}
	r.recordSeq, r.unrecorded, r.dirty, r.urgent, r.unsaved = r.last, 0, false, false, true
	return nil
}

func (r *run) saveCheckpoint() error {
	c := &record.Checkpoint{Record: r.record, Stream: r.epoch, Seq: r.last}
	if c.Position != nil {
		c.Position = new(c.Position.Clone())
	}
	r.savedAt = r.now
	err := r.call(toEtcd, func() error {
		if err := r.etcd.confirm(r.Term); err != nil {
			return err
		}
		r.etcd.view.Checkpoint = c
		r.etcd.changed()
		return nil
	})
	r.unsaved = err != nil
	return err
}

// finish, like the pipeline's, goes on after a failure and reports none.
func (r *run) finish() {
	switch {
	case r.cause != nil || r.broken:
	case r.fenced:
		if r.dirty {
			_ = r.writeRecord()
		}
	case !r.known && !r.moved:
	case r.urgent:
		_ = r.fence()
	}
	if cause := r.cause; r.fenced && !r.session.ended {
		r.cause = nil // the last checkpoint outlives the run's context
		r.waits++
		_ = r.saveCheckpoint()
		r.cause = cmp.Or(cause, r.cause)
	}
}
