package lifecycle

import (
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// This file decides who should lead in this replica's place.

func (m *Machine) clearFault() {
	m.local, m.halted = false, false
	m.standbyReadySince = time.Time{}
}

func (m *Machine) observeLeader(leader store.Member) {
	switch {
	case leader.State.Publishes():
		m.handovers = 0
		clear(m.failed)
	case leader.State == api.Halted:
		m.failed[leader.Profile] = true
	}
	if !leader.Stuck {
		m.canLead, m.refusals = false, 0
	}
}

// stuck reports whether a standby may not have this leader's fault.
func (m *Machine) stuck() bool { return m.local || m.halted && m.hasUntriedStandby() }

func (m *Machine) hasUntriedStandby() bool {
	return m.Elected() && slices.ContainsFunc(m.view.Standbys(), m.untried)
}

// hasUntriedMember also counts a replica that has just handed over, and has yet to say that it stands by.
func (m *Machine) hasUntriedMember() bool {
	return m.Elected() && slices.ContainsFunc(m.view.MemberIDs(), m.untried)
}

// untried reports whether a member's settings may get past a halt. Each profile has one turn.
// Those that would change the selection have none, since they could get past it by leaving changes out.
func (m *Machine) untried(id string) bool {
	self, other := m.view.Members[m.self], m.view.Members[id]
	return other.Profile != "" && other.Profile != self.Profile && !m.failed[other.Profile] &&
		(m.view.KeepsSelection(id) || other.Selection == self.Selection)
}

// readyStandby returns a standby that could lead in place of this stuck leader, if there is one.
func (m *Machine) readyStandby() string {
	if !m.Elected() || !m.local && !m.halted {
		return ""
	}
	for _, id := range m.view.Standbys() {
		if m.view.Members[id].CanLead && (m.local || m.untried(id)) {
			return id
		}
	}
	return ""
}

// successor names the member that should lead instead, if there is one.
func (m *Machine) successor(now time.Time) (id, why string) {
	if !m.Elected() {
		return "", ""
	}
	if s := m.view.Switchover; s.Term == m.view.Term && m.view.Members[s.To].State == api.Standby {
		return s.To, "a switchover was ordered by " + s.By
	}
	delay := handoverDelay << min(m.handovers, maxDoublings)
	if id := m.readyStandby(); id != "" && !m.standbyReadySince.IsZero() && now.Sub(m.standbyReadySince) >= delay {
		return id, "a standby may not have this replica's fault"
	}
	return "", ""
}

// defers reports whether this replica leaves the election to one that would keep the selection.
func (m *Machine) defers(now time.Time) bool {
	return !m.view.KeepsSelection(m.self) && now.Sub(m.termSeenAt) < headStart &&
		slices.ContainsFunc(m.view.Standbys(), m.view.KeepsSelection)
}

// Probed reports why this standby could not lead, or with nil that it could.
func (m *Machine) Probed(now time.Time, err error) {
	m.probing = false
	m.probeAt = now.Add(probeEvery << min(m.refusals, maxDoublings))
	// A login that is refused every second fills audit logs, and can lock the account.
	if fault.Of(err).Halt {
		m.refusals++
	} else {
		m.refusals = 0
	}
	m.canLead = err == nil && m.state == api.Standby && m.view.Members[m.view.Leader].Stuck
}
