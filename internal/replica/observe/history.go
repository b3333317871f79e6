package observe

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// These keep a history well within one NATS message.
const (
	maxChanges = 50
	maxReason  = 1024
)

// history is an environment's latest changes, oldest first. It is shared, so its methods copy.
type history []api.Change

// with adds c if it is news.
func (h history) with(c api.Change) history {
	if len(c.Reason) > maxReason {
		c.Reason = strings.ToValidUTF8(c.Reason[:maxReason], "") + "…"
	}
	if !h.isNews(c) {
		return h
	}
	if len(h) > 0 {
		// A fault's wording can change with every attempt, which would push out all else.
		last := h[len(h)-1]
		if c.State == last.State && c.Leader == last.Leader && c.State != api.Halted && c.State != api.Disconnected {
			c.At = last.At
			h = h[:len(h)-1]
		}
	}
	return slices.Concat(h, history{c}).latest()
}

func (h history) isNews(c api.Change) bool {
	if len(h) == 0 {
		return true
	}
	last := h[len(h)-1]
	return c.State != last.State || c.Leader != last.Leader || !alike(c, last) && (c.Reason != "" || c.By != "")
}

// before puts what h has from earlier in front of the leader's history, since the leader may be the younger process.
func (h history) before(leaders history) history {
	if len(leaders) > 0 {
		h = slices.DeleteFunc(slices.Clone(h), func(c api.Change) bool { return !c.At.Before(leaders[0].At) })
	}
	// The leader's first row tells what it found, which is no news if this replica saw it begin.
	if len(h) > 0 && len(leaders) > 0 && !h.isNews(leaders[0]) {
		leaders = leaders[1:]
	}
	return slices.Concat(h, leaders).latest()
}

func (h history) latest() history { return h[max(len(h)-maxChanges, 0):] }

func alike(a, b api.Change) bool {
	a.At = b.At
	return a == b
}

// passing is how long an environment can be between two states before that is news. Every order ends one run
// and starts another, and so does a takeover.
const passing = 5 * time.Second

// noted is what noteChange remembers.
type noted struct {
	// These are of the last leader that had a row.
	leader string
	since  time.Time
	term   election.Term
	// between is when the environment was first seen between two states, or zero if it is not.
	between time.Time
}

// noteChange brings the history up to date with the rest of s.
func (s *State) noteChange(now time.Time) {
	leader, led := s.Leader()
	isNoted := led && leader.Node == s.noted.leader && s.View.Term == s.noted.term
	if isNoted && !s.Leading() && leader.Since.Before(s.noted.since) {
		return // etcd's copy of the leader is older than what NATS has brought
	}
	c := api.Change{At: now.UTC(), State: api.Leaderless, Reason: s.Self.Error}
	if led {
		c.State, c.Leader, c.Reason = envState(leader.State), leader.Node, leader.Error
	}
	if c.Reason == "" && (c.State == api.Connecting || c.State == api.Leaderless) {
		s.noteBetween(c, now)
		return
	}
	s.noted.between = time.Time{}
	if led {
		s.describe(&c, leader, now)
	}
	s.history = s.history.with(c)
}

// noteBetween adds a state that has no reason, if it lasts.
func (s *State) noteBetween(c api.Change, now time.Time) {
	s.noted.between = cmp.Or(s.noted.between, now)
	// During a disconnect, a new leader only shuts out the old one.
	if now.Sub(s.noted.between) < passing || c.State == api.Connecting && s.disconnect(now) != nil {
		return
	}
	if len(s.history) == 0 || s.history[len(s.history)-1].At.Before(s.noted.between) {
		c.At = s.noted.between.UTC()
	}
	s.history = s.history.with(c)
}

// describe completes the row of a leader, and takes back one that the leader proves wrong.
func (s *State) describe(c *api.Change, leader store.Member, now time.Time) {
	last := len(s.history) - 1
	switch {
	case last < 0: // it began before this replica looked
		c.At = s.since(leader, now)
	case s.history[last].State == api.Leaderless && leader.Node == s.noted.leader && leader.Since.Equal(s.noted.since):
		s.history = s.history[:last] // this replica had only lost sight of it
	}
	d, switchover := s.disconnect(now), s.View.Switchover
	switch {
	case d != nil && c.State == api.Disconnected:
		c.Reason, c.By = d.Reason, d.By
	case c.Reason == "" && switchover.To == s.View.Leader && switchover.Term == s.noted.term && s.View.Term != s.noted.term:
		c.Reason, c.By = "switchover", switchover.By
	}
	s.noted = noted{leader: leader.Node, since: leader.Since, term: s.View.Term}
}
