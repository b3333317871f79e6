package lifecycle

import (
	"errors"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/writer"
	"github.com/binlogd/binlogd/sink"
)

// ErrWedged is the problem of a replica whose run does not end.
var ErrWedged = errors.New("a run has stopped moving and cannot be ended, so this process must be restarted; " +
	"look for a file or a disk that hangs")

const (
	// A stalled run counts as wedged once it has ignored its abort for wedgedAfter. The replica gives up after giveUpAfter.
	wedgedAfter = time.Second
	giveUpAfter = 10 * time.Second
	// stallsLast is how long a run must be live for the patience to be what it was.
	stallsLast = time.Minute
)

type run struct {
	// term is the one that the run began in, or that its acting leader last had.
	term      election.Term
	rev       int64
	fenceOnly bool
	liveAt    time.Time
	ending    Action // Wait, Drain or Abort

	// still is how long the run has been seen not to move, and overdue how long it has been seen since it stalled.
	still, overdue  time.Duration
	seenAt          time.Time
	stalled, wedged bool
}

// current reports whether r belongs to the leadership in progress.
func (m *Machine) current(r *run) bool {
	return m.leading() && r.term == m.last.term && (m.acting || r.term == m.view.Term)
}

// Watch reports whether the run has moved since the last call.
func (m *Machine) Watch(now time.Time, moved bool) {
	r := m.run
	// A long gap is a pause of the whole process, and no fault of the run's.
	elapsed := min(now.Sub(r.seenAt), time.Second)
	r.seenAt = now
	switch {
	case r.stalled:
		r.overdue += elapsed
	case moved:
		r.still = 0
	default:
		r.still += elapsed
	}
	if !r.stalled && r.still >= m.patience<<min(m.stalls, 2*maxDoublings) {
		r.stalled = true
		m.stalls++
	}
	if r.overdue >= wedgedAfter && !r.wedged {
		r.wedged = true
		m.leaveTerm(now, api.Halted, ErrWedged)
	}
	if !r.stalled && !r.liveAt.IsZero() && now.Sub(r.liveAt) >= stallsLast {
		m.stalls = 0
	}
}

// RunReady reports that the run has reached the servers that it needs.
func (m *Machine) RunReady() { m.contends = m.run != nil && m.current(m.run) }

// standBy makes this replica one that does not lead.
func (m *Machine) standBy(now time.Time) {
	if m.view == nil {
		m.leaveTerm(now, api.Starting, m.lost)
	} else {
		m.leaveTerm(now, api.Standby, nil)
	}
}

// RunLive reports that the run has stored its position and is at work.
func (m *Machine) RunLive(now time.Time) {
	if m.run == nil || !m.current(m.run) {
		return
	}
	m.run.liveAt = now
	m.appliedRev, m.wasLive = m.run.rev, true
	m.contends = false
	m.clearFault()
	if m.run.fenceOnly {
		m.enter(now, api.Disconnected, nil)
	} else {
		m.enter(now, api.Streaming, nil)
	}
}

// SourceBehind reports why the source is behind its own primary, or with an empty text that it is not.
func (m *Machine) SourceBehind(now time.Time, why string) {
	switch {
	case why == "" && m.state == api.Behind:
		m.enter(now, api.Streaming, nil)
	case why != "" && m.state.Publishes() && fault.Describe(m.problem) != why:
		m.enter(now, api.Behind, fault.In(fault.Source, errors.New(why)))
	}
}

// RunEnded reports that the run has returned. It returns the error if that is news of a fault.
func (m *Machine) RunEnded(now time.Time, err error) error {
	r := m.run
	m.run = nil
	switch {
	case !m.current(r):
		if r.wedged { // it has ended after all
			m.standBy(now)
		}
	case m.acting && errors.Is(err, writer.ErrNoSession):
		m.standBy(now)
	case r.stalled:
		err = fault.Unreachable(fault.Decode, fmt.Errorf("the run made no progress for %v, and was ended", r.still.Round(time.Second)))
		m.fail(now, r, err)
		// The next run could go live and stall again, so a standby has its chance first.
		if m.Elected() && len(m.view.Standbys()) > 0 {
			m.retryAt = now.Add(handoverDelay + probeEvery)
		}
		return err
	case errors.Is(err, election.ErrNotLeader):
		m.HandedOver(now, r.term)
	case errors.Is(err, record.ErrUnreadable):
		m.unreadable, m.unreadableRev = err, m.control.Rev
		m.leaveTerm(now, api.Halted, err)
		return err
	case err == nil || r.ending != Wait:
		m.retryAt = now
		if r.ending == Wait {
			m.retryAt = now.Add(etcdRetry) // the orders that it found are on their way
		}
		if m.state.Publishes() {
			m.enter(now, api.Connecting, nil)
		}
	default:
		m.fail(now, r, err)
		return err
	}
	return nil
}

// nobodyWrites reports whether a disconnect holds although err has kept its record out of the stream.
// A fault of this replica's own does not stop a predecessor that goes on without etcd.
func (m *Machine) nobodyWrites(err error) bool {
	f := fault.Of(err)
	return f.Component == fault.NATS && !errors.Is(err, sink.ErrFenced) && !m.acting && (m.wasLive || !f.Local)
}

func (m *Machine) fail(now time.Time, r *run, err error) {
	if !r.liveAt.IsZero() && now.Sub(r.liveAt) > lastRetry {
		m.failures = 0
	}
	f := fault.Of(err)
	m.retryAt = now.Add(min(firstRetry<<min(m.failures, 10), lastRetry))
	if f.Halt {
		m.retryAt = now.Add(haltRetry)
	}
	m.failures++
	m.local, m.halted = f.Local, f.Halt
	m.contends = m.contends && !f.Halt && !f.Local
	if !r.fenceOnly || m.nobodyWrites(err) {
		m.appliedRev = r.rev
	}
	switch {
	case r.fenceOnly:
		m.enter(now, api.Disconnected, err)
	case f.Halt:
		m.enter(now, api.Halted, err)
	default:
		m.enter(now, api.Connecting, err)
	}
}
