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
	// Restore puts Control back into an etcd that has lost it.
	Restore Action = "restore the orders"
	Start   Action = "start a run" // RunLive, RunEnded
	// Drain ends the run tidily, and Abort at once.
	Drain    Action = "drain the run"
	Abort    Action = "abort the run"
	HandOver Action = "hand over" // HandedOver, if it worked
	Probe    Action = "probe"     // Probed
	Resign   Action = "resign"    // Lost
	Exit     Action = "exit"
)

// Decision is an action and the reason for it.
type Decision struct {
	Action Action
	Why    string

	Term      election.Term
	Control   record.Control
	FenceOnly bool   // for Start
	To        string // for HandOver
}

// Next decides what to do now, and takes it as begun. Call it until it says
// Wait: after every report, and as time passes.
func (m *Machine) Next(now time.Time) Decision {
	d := m.decide(now)
	d.Control = m.control
	if m.view != nil {
		d.Term = m.view.Term
	}
	switch d.Action {
	case Campaign, Restore, HandOver:
		m.etcdAt = now.Add(etcdRetry)
	case Start:
		m.last = run{term: d.Term, rev: m.control.Rev, fenceOnly: d.FenceOnly}
		m.run = new(m.last)
		// A halt stands until a run gets past it.
		if m.state == api.Disconnected && !d.FenceOnly {
			m.enter(now, api.Connecting, nil)
		}
	case Drain, Abort:
		m.run.ending = d.Action
	case Probe:
		m.probing = true
	case Wait, Join, Resign, Exit:
	}
	return d
}

func (m *Machine) decide(now time.Time) Decision {
	etcdReady := !now.Before(m.etcdAt)
	switch {
	case m.run != nil:
		return m.supervise(now)
	case m.state == api.Stopping:
		return Decision{Action: Exit, Why: "asked to stop"}
	case m.self == "" && etcdReady:
		return Decision{Action: Join, Why: "there is no etcd session"}
	case m.view == nil:
		return Decision{}
	case m.view.Leader == m.self && !m.leading() && now.Sub(m.endedAt) >= viewLag:
		// A backup can bring the term back, and then nobody else could lead.
		return Decision{Action: Resign, Why: "etcd still shows a term of this replica's that is over"}
	case m.cannotReadStored():
		if m.leading() {
			return Decision{Action: Resign, Why: "another replica may be able to read what is stored"}
		}
		return Decision{}
	case m.leading():
		return m.lead(now, etcdReady)
	case m.view.Leader == "" && etcdReady:
		return Decision{Action: Campaign, Why: "nobody leads"}
	case m.view.Control.Rev < m.control.Rev && etcdReady:
		return Decision{Action: Restore, Why: "etcd has older orders than this replica has seen"}
	case m.view.Members[m.view.Leader].Stuck && !m.probing && !now.Before(m.probeAt):
		return Decision{Action: Probe, Why: "the leader cannot reach the source or NATS"}
	}
	return Decision{}
}

func (m *Machine) cannotReadStored() bool { return m.unreadable != nil || m.view.Unreadable != nil }

// lead decides for a leader that has no run.
func (m *Machine) lead(now time.Time, etcdReady bool) Decision {
	if to, why := m.successor(now); to != "" {
		if !etcdReady {
			return Decision{}
		}
		return Decision{Action: HandOver, To: to, Why: why}
	}
	if m.view.Control.Rev < m.control.Rev && etcdReady {
		return Decision{Action: Restore, Why: "etcd has older orders than this replica has seen"}
	}
	start := Decision{Action: Start, FenceOnly: m.control.Disconnected(now) != nil, Why: m.outdated(now, m.last)}
	switch {
	case m.last.term != m.view.Term:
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

// successor names the member that should lead instead, if there is one.
func (m *Machine) successor(now time.Time) (id, why string) {
	if s := m.view.Switchover; s.Term == m.view.Term && m.view.Members[s.To].State == api.Standby {
		return s.To, "a switchover was ordered by " + s.By
	}
	delay := handoverDelay << min(m.handovers, maxDoublings)
	if id := m.readyStandby(); id != "" && !m.standbyReadySince.IsZero() && now.Sub(m.standbyReadySince) >= delay {
		return id, "a standby can reach what this replica cannot"
	}
	return "", ""
}

// supervise decides whether the run goes on.
func (m *Machine) supervise(now time.Time) Decision {
	r := m.run
	if r.ending == Abort {
		return Decision{}
	}
	if !m.current(r) {
		return Decision{Action: Abort, Why: "this replica is no longer the leader"}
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
