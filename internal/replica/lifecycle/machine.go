// Package lifecycle is a replica's state machine. It is told what has happened
// and decides what to do next; it does no I/O and reads no clock.
//
//	starting ⇄ standby ⇄ connecting ⇄ streaming
//	                         ⇅    ⇅
//	                disconnected  halted
//
// Streaming shows as behind while the source is behind its own primary.
// Any state leads to starting when the etcd session is lost, to standby when
// the leadership is, and to stopping.
//
// Invariants:
//   - A replica has at most one run, and starts one only while it leads.
//   - A replica hands over or exits only after its run has ended.
//   - A replica that cannot read what is stored does not campaign.
//
// The package's tests hold a seeded simulation of three replicas.
package lifecycle

import (
	"errors"
	"slices"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/store"
	"github.com/binlogd/binlogd/sink"
)

const (
	firstRetry = 25 * time.Millisecond
	lastRetry  = time.Second
	haltRetry  = 5 * time.Second
	etcdRetry  = 200 * time.Millisecond
	probeEvery = time.Second
	// handoverDelay is how long a standby must have reached the servers before a leader that cannot hands over to it.
	// It exceeds lastRetry, so a fault that ends for everybody at once changes no leader.
	handoverDelay = 2 * time.Second
	// maxDoublings limits how far handoverDelay grows while handovers do not help.
	maxDoublings = 4
	// viewLag is how long a view may go on showing a term that is over.
	viewLag = 2 * time.Second
)

// Machine is one replica.
type Machine struct {
	state   api.State
	since   time.Time
	problem error

	self    string      // member ID; empty without a session
	view    *store.View // nil until the session's first
	control record.Control
	// endedTerm is a term that the view may still show but that is known to be over.
	endedTerm election.Term
	endedAt   time.Time
	// unreadable is why the stream proved unreadable, under the orders unreadableRev. A new order makes the replica try again.
	unreadable    error
	unreadableRev int64
	etcdAt        time.Time // no etcd request before this

	run        *run // in progress
	last       run  // the latest to be started
	retryAt    time.Time
	failures   int
	appliedRev int64
	stuck      bool
	// standbyReadySince is when a stuck leader first saw a standby that could lead.
	standbyReadySince time.Time
	// handovers counts the terms given up as stuck since anybody last streamed. A
	// probe cannot see every fault, so the standbys may be no better off.
	handovers int

	probing bool
	probeAt time.Time
	canLead bool
}

type run struct {
	term      election.Term
	rev       int64
	fenceOnly bool
	liveAt    time.Time
	ending    Action // Wait, Drain or Abort
}

// New returns a replica that has not joined yet.
func New(now time.Time) *Machine { return &Machine{state: api.Starting, since: now} }

// Member returns what the replica should tell the others, and the problem behind its Error.
func (m *Machine) Member() (store.Member, error) {
	return store.Member{
		Member: api.Member{State: m.state}, Since: m.since.UTC(), Error: fault.Describe(m.problem),
		HaltedOn:   fault.Of(m.problem).Transaction,
		AppliedRev: m.appliedRev, Stuck: m.stuck, CanLead: m.canLead,
	}, m.problem
}

func (m *Machine) enter(now time.Time, state api.State, problem error) {
	if m.state == api.Stopping {
		return
	}
	if state != m.state {
		m.state, m.since = state, now
	}
	m.problem = problem
}

func (m *Machine) leading() bool {
	return m.view != nil && m.view.Leader == m.self && m.view.Term != m.endedTerm
}

// leaveTerm forgets all that belongs to a term.
func (m *Machine) leaveTerm(now time.Time, state api.State, problem error) {
	m.last = run{}
	m.failures = 0
	m.appliedRev = 0
	m.stuck = false
	m.standbyReadySince = time.Time{}
	m.enter(now, state, problem)
}

// Joined reports a new etcd session.
func (m *Machine) Joined(self string) { m.self, m.endedTerm = self, 0 }

// Lost reports that the session is over, or that none could be had.
func (m *Machine) Lost(now time.Time, err error) {
	if m.self == "" {
		m.etcdAt = now.Add(etcdRetry)
	}
	m.self = ""
	m.view = nil
	m.canLead = false
	m.leaveTerm(now, api.Starting, err)
}

// Observe reports the environment's state in etcd.
func (m *Machine) Observe(now time.Time, view store.View) {
	if m.view == nil || view.Term != m.view.Term {
		m.etcdAt, m.probeAt = now, now
		m.canLead = false
	}
	m.view = &view
	m.control = m.control.Newer(view.Control)
	if m.unreadableRev != m.control.Rev {
		m.unreadable = nil
	}
	if view.Members[view.Leader].State.Publishes() {
		m.handovers = 0
	}
	if !view.Members[view.Leader].Stuck {
		m.canLead = false
	}
	switch {
	case view.Unreadable != nil:
		m.leaveTerm(now, api.Halted, view.Unreadable)
	case m.unreadable != nil:
		m.leaveTerm(now, api.Halted, m.unreadable)
	case !m.leading():
		m.leaveTerm(now, api.Standby, nil)
	case m.last.term != view.Term:
		m.leaveTerm(now, api.Connecting, nil)
	}
	if m.readyStandby() == "" {
		m.standbyReadySince = time.Time{}
	} else if m.standbyReadySince.IsZero() {
		m.standbyReadySince = now
	}
}

// readyStandby returns a standby that could lead in place of this stuck leader, if there is one. It looks from this
// replica onward, so that two with the same trouble do not hand over to each other while a third could work.
func (m *Machine) readyStandby() string {
	ids := m.view.MemberIDs()
	next := slices.Index(ids, m.self) + 1
	for _, id := range slices.Concat(ids[next:], ids[:next]) {
		if member := m.view.Members[id]; m.stuck && member.CanLead && member.State == api.Standby {
			return id
		}
	}
	return ""
}

// current reports whether r belongs to the term in progress.
func (m *Machine) current(r *run) bool {
	return m.leading() && r.term == m.view.Term && r.term == m.last.term
}

// RunLive reports that the run has stored its position and is at work.
func (m *Machine) RunLive(now time.Time) {
	if m.run == nil || !m.current(m.run) {
		return
	}
	m.run.liveAt = now
	m.appliedRev = m.run.rev
	m.stuck = false
	m.standbyReadySince = time.Time{}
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
	m.stuck = f.Local
	// Until a fence-only run has written its record, an earlier writer can still
	// publish. A disconnect waits for that, unless it is NATS that fails.
	if !r.fenceOnly || f.Component == fault.NATS && !errors.Is(err, sink.ErrFenced) {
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

// HandedOver reports that a term of this replica's is over.
func (m *Machine) HandedOver(now time.Time, term election.Term) {
	m.endedTerm, m.endedAt = term, now
	if m.stuck {
		m.handovers++
	}
	m.leaveTerm(now, api.Standby, nil)
}

// Probed reports whether this standby reached the source and NATS.
func (m *Machine) Probed(now time.Time, ok bool) {
	m.probing = false
	m.probeAt = now.Add(probeEvery)
	m.canLead = ok && m.state == api.Standby && m.view.Members[m.view.Leader].Stuck
}

// Stop reports that the process has been asked to end.
func (m *Machine) Stop(now time.Time) { m.enter(now, api.Stopping, nil) }
