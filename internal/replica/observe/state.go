package observe

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/peers"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// heardFor is how long a leader's answer stands in for etcd's view.
const heardFor = 1500 * time.Millisecond

// Turn is the loop's state. Its maps are never changed.
type Turn struct {
	Self store.Member
	// View has the newest orders that the loop knows of.
	// While the replica has no session with etcd, View has neither leader nor members, and Term.Session is nil.
	View store.View
	Term store.Term
	// These are as the state machine gives them.
	Elected, Acting, Contends bool
	// Lost says why the replica has no session.
	Lost error
}

// State is a copy of all that is known, for any goroutine to read.
type State struct {
	Turn
	// Joined stays set once the replica has seen the environment.
	Joined bool
	// Heard is what another leader last said of itself over NATS.
	Heard   peers.Leader
	heardAt time.Time
	// inTouchAt is when a leader last sent a report, or when the present one was elected if that is later.
	inTouchAt time.Time

	leaderlessSince time.Time
	updatedAt       time.Time // the loop's last sign of life
	lastTerm        election.Term
	leaderChanges   uint64
	errors          map[fault.Component]uint64
	history         history
	noted           noted
}

// Leading reports whether this replica is the leader. An acting one that does not publish gives way to an elected one.
func (s State) Leading() bool {
	return s.Elected || s.Acting && (s.Self.State.Publishes() || !s.hears() || !s.Heard.Elected)
}

// hears reports whether a leader's own word is newer than etcd's.
func (s State) hears() bool {
	return time.Since(s.heardAt) < heardFor && (s.Term.Session == nil || s.Heard.Rev > s.View.Control.Rev)
}

// Leader returns the leading member, or false if none is known.
func (s State) Leader() (leader store.Member, ok bool) {
	switch {
	case s.Leading():
		leader, ok = s.Self, true // etcd's copy of it may be a moment old
	case s.hears():
		leader, ok = s.Heard.Member, true
	default:
		leader, ok = s.View.Members[s.View.Leader]
	}
	leader.Leader = ok
	return leader, ok
}

// WithHeard returns c with any newer order that a leader has taken without etcd.
func (s State) WithHeard(c record.Control) record.Control {
	if s.Heard.Rev > c.Rev {
		c.Rev, c.Disconnect = s.Heard.Rev, s.Heard.Disconnect
	}
	return c
}

func (s State) disconnect(now time.Time) *api.Disconnect {
	return s.WithHeard(s.View.Control).Disconnected(now)
}

// since returns when the environment entered the leader's state. A disconnect or a halt can be older than the leader.
func (s State) since(leader store.Member, now time.Time) time.Time {
	if d := s.disconnect(now); d != nil && leader.State == api.Disconnected {
		return d.PausedSince()
	}
	if leader.State == api.Halted {
		return s.View.HaltUnder(leader).Since
	}
	return leader.Since
}

// lacksStandby reports whether etcd shows a leader, and nobody who could take over from it.
func (s State) lacksStandby() bool {
	if s.View.Leader == "" {
		return false
	}
	// One that is not in Standby yet, as after a handover, will be in a moment.
	for id, m := range s.View.Members {
		if id != s.View.Leader && m.State != api.Stopping && m.State != api.Halted {
			return false
		}
	}
	return true
}

// leaderID returns what to ask the leader by, or nothing if there is none to ask.
func (s State) leaderID() string {
	switch {
	case s.Leading():
		return ""
	case s.Term.Session == nil && s.hears():
		return peers.AnyLeader
	}
	return s.View.Leader
}

// State returns the state as of the last Update.
func (o *Observer) State() State {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.state
}

// Update takes the loop's state. The loop calls it at every turn, and so shows that it is alive.
func (o *Observer) Update(turn Turn) {
	o.mu.Lock()
	defer o.mu.Unlock()
	s, now := &o.state, time.Now()
	if term := turn.View.Term; term != 0 && term != s.lastTerm {
		if s.Joined {
			s.leaderChanges++
		}
		s.lastTerm, s.inTouchAt = term, now
	}
	s.Turn, s.updatedAt = turn, now
	if _, led := s.Leader(); led {
		s.leaderlessSince = now.UTC()
	}
	s.Joined = s.Joined || len(turn.View.Members) > 0
	if s.Joined {
		s.noteChange(now)
	}
}

// CountError counts a failed attempt. One that names no component counts as the source's.
func (o *Observer) CountError(c fault.Component) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.state.errors = maps.Clone(o.state.errors)
	o.state.errors[cmp.Or(c, fault.Source)]++
}

// Await reports whether the state met a condition before ctx ended.
func (o *Observer) Await(ctx context.Context, met func(State) bool) bool {
	ticker := time.NewTicker(10 * time.Millisecond)
	defer ticker.Stop()
	for !met(o.State()) {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
