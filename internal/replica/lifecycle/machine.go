package lifecycle

import (
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/store"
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
	// yieldFor is how long an acting leader leaves the stream alone after it has heard of a contender.
	yieldFor = 300 * time.Millisecond
	// headStart is how long a replica that would change the selection leaves the election to those that would not.
	headStart = 500 * time.Millisecond
	// waryFor is how long a new leader leaves it to a standby with other settings to find a stream that it does not.
	waryFor = 10 * time.Second
)

// Machine is one replica.
type Machine struct {
	state   api.State
	since   time.Time
	problem error

	self    string      // member ID; empty without a session
	view    *store.View // nil until the session's first
	lost    error       // why there is no session
	control record.Control
	// acting is set from when a leader loses its session until it knows who leads.
	acting     bool
	yieldUntil time.Time
	contends   bool
	// termSeenAt is when the view's term, or the lack of one, was first seen. termSince is when this replica's began.
	termSeenAt, termSince time.Time
	// endedTerm is a term that the view may still show but that is known to be over.
	endedTerm election.Term
	endedAt   time.Time
	// unreadable is why the stream proved unreadable, under the orders unreadableRev. A new order makes the replica try again.
	unreadable    error
	unreadableRev int64
	etcdAt        time.Time // no etcd request before this
	// These requests go on in the background.
	joining, restoring bool
	restoreAt          time.Time

	run        *run // in progress
	last       run  // the latest to be started
	retryAt    time.Time
	failures   int
	appliedRev int64
	// wasLive is set once a run of this term has shut out all earlier writers.
	wasLive bool
	// patience doubles with each of the stalls, so that no slow step can keep every run from getting past it.
	patience time.Duration
	stalls   int

	// local and halted describe the last run's fault, until a run is live.
	local, halted bool
	// failed holds the profiles under which a leader has halted since anybody last streamed.
	failed map[string]bool
	// standbyReadySince is when a stuck leader first saw a standby that could lead.
	standbyReadySince time.Time
	// handovers counts the terms given up as stuck since anybody last streamed. A
	// probe cannot see every fault, so the standbys may be no better off.
	handovers int

	probing bool
	probeAt time.Time
	canLead bool
	// refusals counts the probes in a row that found what only a person can mend.
	refusals int
}

// New returns a replica that has not joined yet. patience is how long a run may go without moving.
func New(now time.Time, patience time.Duration) *Machine {
	return &Machine{state: api.Starting, since: now, patience: patience, failed: map[string]bool{}}
}

// Member returns what the replica should tell the others, and the problem behind its Error.
func (m *Machine) Member() (store.Member, error) {
	return store.Member{
		Member: api.Member{State: m.state}, Since: m.since.UTC(), Error: fault.Describe(m.problem),
		HaltedOn: fault.Of(m.problem).Transaction, HaltedFor: fault.Of(m.problem).Cause,
		AppliedRev: m.appliedRev, Stuck: m.stuck(), CanLead: m.canLead,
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

// Elected reports whether etcd names this replica as the leader.
func (m *Machine) Elected() bool {
	return m.view != nil && m.view.Leader == m.self && m.view.Term != m.endedTerm
}

// Acting reports whether this replica leads without a term.
func (m *Machine) Acting() bool { return m.acting }

// Contends reports whether this replica is elected and ready to write, but has not got a record into the stream.
// An acting leader that writes without a pause would keep it out for ever.
func (m *Machine) Contends() bool { return m.Elected() && m.contends }

// Control returns the newest orders that this replica knows of.
func (m *Machine) Control() record.Control { return m.control }

func (m *Machine) leading() bool { return m.acting || m.Elected() }

// leaveTerm forgets all that belongs to a term.
func (m *Machine) leaveTerm(now time.Time, state api.State, problem error) {
	m.last = run{}
	m.acting, m.contends = false, false
	m.termSince = now
	m.failures = 0
	m.appliedRev, m.wasLive = 0, false
	m.clearFault()
	m.enter(now, state, problem)
}

// Joined reports a new etcd session. It may have the last one's member ID.
func (m *Machine) Joined(self string) { m.self, m.endedTerm, m.joining = self, 0, false }

// Restored reports that Restore was tried.
func (m *Machine) Restored(now time.Time) { m.restoring, m.restoreAt = false, now.Add(etcdRetry) }

// Lost reports that the session is over, or that none could be had.
func (m *Machine) Lost(now time.Time, err error) {
	if m.self == "" {
		m.etcdAt = now.Add(etcdRetry)
	}
	m.acting = m.leading() && m.last.term != 0
	m.self, m.view, m.lost = "", nil, err
	m.joining, m.canLead = false, false
	m.standbyReadySince = time.Time{}
	if !m.acting {
		m.leaveTerm(now, api.Starting, err)
	}
}

// Observe reports the environment's state in etcd.
func (m *Machine) Observe(now time.Time, view store.View) {
	if m.view == nil || view.Term != m.view.Term {
		m.etcdAt, m.probeAt, m.termSeenAt = now, now, now
		m.canLead = false
	}
	m.view = &view
	m.acting = m.acting && view.Leader == ""
	m.control = m.control.Newer(view.Control)
	if m.unreadableRev != m.control.Rev {
		m.unreadable = nil
	}
	m.observeLeader(view.Members[view.Leader])
	switch {
	case m.cannotLead() != nil:
		m.leaveTerm(now, api.Halted, m.cannotLead())
	case !m.leading():
		m.leaveTerm(now, api.Standby, nil)
	case !m.acting && m.last.term != view.Term:
		m.leaveTerm(now, api.Connecting, nil)
	}
	if m.readyStandby() == "" {
		m.standbyReadySince = time.Time{}
	} else if m.standbyReadySince.IsZero() {
		m.standbyReadySince = now
	}
}

// cannotLead says why this replica must not lead, if that is so.
func (m *Machine) cannotLead() error {
	switch {
	case m.run != nil && m.run.wedged:
		return ErrWedged
	case m.view != nil && m.view.Unreadable != nil:
		return m.view.Unreadable
	}
	return m.unreadable
}

// Order gives a leader a disconnect, or with nil a connect, that has not gone through etcd. It ranks by when it was
// given, not by when it arrives. Order returns the revision of the orders, or false if this replica does not lead.
func (m *Machine) Order(given time.Time, d *api.Disconnect) (int64, bool) {
	if !m.leading() {
		return 0, false
	}
	m.control = m.control.Direct(given, d)
	return m.control.Rev, true
}

// Contested reports that an elected leader contends for the stream.
func (m *Machine) Contested(now time.Time) { m.yieldUntil = now.Add(yieldFor) }

func (m *Machine) yields(now time.Time) bool { return m.acting && now.Before(m.yieldUntil) }

// HandedOver reports that a term of this replica's is over.
func (m *Machine) HandedOver(now time.Time, term election.Term) {
	m.endedTerm, m.endedAt = term, now
	if m.local {
		m.handovers++
	}
	m.standBy(now)
}

// Stop reports that the process has been asked to end.
func (m *Machine) Stop(now time.Time) { m.enter(now, api.Stopping, nil) }
