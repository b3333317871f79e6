package observe

import (
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/api"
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
	if len(h) > 0 {
		last := h[len(h)-1]
		switch {
		case c.State != last.State || c.Leader != last.Leader:
		case alike(c, last) || c.Reason == "" && c.By == "":
			return h
		case c.State != api.Halted && c.State != api.Disconnected:
			// A fault's wording can change with every attempt, which would push out all else.
			c.At = last.At
			h = h[:len(h)-1]
		}
	}
	return slices.Concat(h, history{c}).latest()
}

// before puts what h has from earlier in front of the leader's history, since the leader may be the younger process.
func (h history) before(leaders history) history {
	if len(leaders) > 0 {
		h = slices.DeleteFunc(slices.Clone(h), func(c api.Change) bool { return !c.At.Before(leaders[0].At) })
	}
	return slices.CompactFunc(slices.Concat(h, leaders), alike).latest()
}

func (h history) latest() history { return h[max(len(h)-maxChanges, 0):] }

func alike(a, b api.Change) bool {
	a.At = b.At
	return a == b
}

// noteChange brings the history up to date with the rest of s.
func (s *State) noteChange(now time.Time) {
	c := api.Change{At: now.UTC(), State: api.Leaderless, Reason: s.Self.Error}
	if leader, ok := s.Leader(); ok {
		c.State, c.Leader, c.Reason = envState(leader.State), leader.Node, leader.Error
		if len(s.history) == 0 && c.State == leader.State { // it began before this replica looked
			c.At = leader.Since
		}
	}
	if d := s.disconnect(now); d != nil && c.State == api.Disconnected {
		c.Reason, c.By = d.Reason, d.By
	}
	s.history = s.history.with(c)
}
