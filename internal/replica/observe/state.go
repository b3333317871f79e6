package observe

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// State is a copy of the loop's state, for other goroutines to read. Its maps are never changed.
type State struct {
	Self store.Member
	// While the replica has no session with etcd, View has neither leader nor members, and Term.Session is nil.
	View store.View
	Term store.Term
	// Joined stays set once the replica has seen the environment.
	Joined bool

	leaderlessSince time.Time
	updatedAt       time.Time // the loop's last sign of life
	leaderChanges   uint64
	errors          map[fault.Component]uint64
	history         history
}

// Leading reports whether this replica is the leader.
func (s State) Leading() bool {
	return s.Term.Session != nil && s.View.Leader == s.Term.Session.ID()
}

// State returns the state as of the last Update.
func (o *Observer) State() State {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.state
}

// Update takes the loop's state. The loop calls it at every turn, and so shows that it is alive.
func (o *Observer) Update(self store.Member, view store.View, term store.Term) {
	o.mu.Lock()
	defer o.mu.Unlock()
	s, now := &o.state, time.Now()
	if view.Leader == "" && s.View.Leader != "" {
		s.leaderlessSince = now.UTC()
	}
	if s.Joined && view.Term != 0 && view.Term != s.View.Term {
		s.leaderChanges++
	}
	s.Self, s.View, s.Term = self, view, term
	s.updatedAt = now
	s.Joined = s.Joined || len(view.Members) > 0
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
