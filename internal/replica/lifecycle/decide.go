package lifecycle

import (
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// Action is something for the worker to do.
type Action string

// The actions. The comments name the method by which each is answered, if one is.
const (
	Wait     Action = ""
	Join     Action = "join" // Joined or Lost
	Campaign Action = "campaign"
	// Restore puts Control into an etcd that has lost it, or was not there for it.
	Restore Action = "restore the orders" // Restored
	Start   Action = "start a run"        // Watch, RunReady, RunLive, RunEnded
	// Drain ends the run tidily, and Abort at once.
	Drain    Action = "drain the run"
	Abort    Action = "abort the run"
	HandOver Action = "hand over" // HandedOver, if it worked
	Probe    Action = "probe"     // Probed
	Resign   Action = "resign"    // Lost
	Exit     Action = "exit"
	// GiveUp is Exit with an error, and without waiting for the run.
	GiveUp Action = "give up"
)

// Decision is an action and the reason for it.
type Decision struct {
	Action Action
	Why    string

	Term            election.Term
	Control         record.Control
	FenceOnly, Wary bool   // for Start
	To              string // for HandOver
}

// Next decides what to do now, and takes it as begun. Call it until it says
// Wait: after every report, and as time passes.
func (m *Machine) Next(now time.Time) Decision {
	d := m.decide(now)
	d.Control = m.control
	if m.acting {
		d.Term = m.last.term
	} else if m.view != nil {
		d.Term = m.view.Term
	}
	switch d.Action {
	case Campaign, HandOver:
		m.etcdAt = now.Add(etcdRetry)
	case Join:
		m.joining = true
	case Restore:
		m.restoring = true
	case Resign:
		m.endedTerm = d.Term
	case Start:
		m.last = run{term: d.Term, rev: m.control.Rev, fenceOnly: d.FenceOnly, seenAt: now}
		m.run = new(m.last)
		// A halt stands until a run gets past it.
		if m.state == api.Disconnected && !d.FenceOnly {
			m.enter(now, api.Connecting, nil)
		}
	case Drain, Abort:
		m.run.ending = d.Action
	case Probe:
		m.probing = true
	case Wait, Exit, GiveUp:
	}
	return d
}

// decide puts the run first, so that nothing asked of etcd holds it up.
func (m *Machine) decide(now time.Time) Decision {
	var d Decision
	switch {
	case m.run != nil:
		d = m.supervise(now)
	case m.state == api.Stopping:
		d = Decision{Action: Exit, Why: "asked to stop"}
	case m.leading() && m.cannotLead() == nil:
		d = m.lead(now)
	}
	if d.Action != Wait || m.state == api.Stopping {
		return d
	}
	return m.attend(now)
}

// attend decides what to ask of etcd.
func (m *Machine) attend(now time.Time) Decision {
	etcdReady := !now.Before(m.etcdAt)
	switch {
	case m.self == "" && !m.joining && etcdReady:
		return Decision{Action: Join, Why: "there is no etcd session"}
	case m.view == nil:
	case m.view.Leader == m.self && !m.Elected() && now.Sub(m.endedAt) >= viewLag:
		// A backup can bring the term back, and then nobody else could lead.
		return Decision{Action: Resign, Why: "etcd still shows a term of this replica's that is over"}
	case m.cannotLead() != nil:
		if m.Elected() {
			return Decision{Action: Resign, Why: "another replica may be able to lead"}
		}
	case m.view.Leader == "" && etcdReady && !m.defers(now) && (m.run == nil || !m.run.stalled):
		return Decision{Action: Campaign, Why: "nobody leads"}
	case m.view.Control.Rev < m.control.Rev && !m.restoring && !now.Before(m.restoreAt):
		return Decision{Action: Restore, Why: "etcd has older orders than this replica has seen"}
	case !m.leading() && m.view.Members[m.view.Leader].Stuck && !m.probing && !now.Before(m.probeAt):
		return Decision{Action: Probe, Why: "the leader is stuck"}
	}
	return Decision{}
}

// lead decides for a leader that has no run.
func (m *Machine) lead(now time.Time) Decision {
	if to, why := m.successor(now); to != "" {
		if now.Before(m.etcdAt) {
			return Decision{}
		}
		return Decision{Action: HandOver, To: to, Why: why}
	}
	start := Decision{
		Action: Start, FenceOnly: m.control.Disconnected(now) != nil, Why: m.outdated(now, m.last),
		Wary: now.Sub(m.termSince) < waryFor && m.hasUntriedMember(),
	}
	switch {
	case m.yields(now):
		return Decision{}
	case m.last.term == 0:
		start.Why = "this replica has become the leader"
	case start.Why != "":
	case now.Before(m.retryAt):
		return Decision{}
	default:
		start.Why = "it is time to try again"
	}
	return start
}

// outdated says why r no longer does what is ordered, if that is so.
func (m *Machine) outdated(now time.Time, r run) string {
	switch {
	case r.rev != m.control.Rev:
		return "there are new orders"
	case r.fenceOnly != (m.control.Disconnected(now) != nil):
		return "the disconnect's time is up"
	}
	return ""
}

// supervise decides whether the run goes on.
func (m *Machine) supervise(now time.Time) Decision {
	r := m.run
	switch {
	case r.wedged && (r.overdue >= giveUpAfter || m.state == api.Stopping):
		return Decision{Action: GiveUp, Why: "the run does not end"}
	case r.ending == Abort:
		return Decision{}
	case r.stalled:
		return Decision{Action: Abort, Why: "the run makes no progress"}
	case !m.current(r):
		return Decision{Action: Abort, Why: "the run's term is over"}
	case m.yields(now):
		return Decision{Action: Abort, Why: "an elected leader is ready to take over"}
	}
	why := m.outdated(now, *r)
	if _, handover := m.successor(now); handover != "" {
		why = handover
	}
	if m.state == api.Stopping {
		why = "asked to stop"
	}
	switch {
	case why == "" || r.ending == Drain:
		return Decision{}
	case r.liveAt.IsZero():
		return Decision{Action: Abort, Why: why}
	}
	return Decision{Action: Drain, Why: why}
}
