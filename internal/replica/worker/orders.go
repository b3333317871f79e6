package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// confirmWithin is how long an order waits for the leader. It spans a takeover at the default lease.
const confirmWithin = 20 * time.Second

// Disconnect stops the environment's reading for d, or with a zero d until
// Connect. It returns once the leader has stopped.
func (w *Worker) Disconnect(ctx context.Context, by, reason string, d time.Duration) error {
	now := time.Now().UTC()
	disconnect := &api.Disconnect{By: by, Reason: reason, Since: now}
	if d > 0 {
		disconnect.Until = new(now.Add(d))
	}
	return w.order(ctx, func(c *record.Control) { c.Disconnect = disconnect }, nil)
}

// Connect ends a disconnect and retries a halt. It returns once the leader has tried.
func (w *Worker) Connect(ctx context.Context, _ string) error {
	return w.order(ctx, func(c *record.Control) { c.Disconnect = nil }, nil)
}

// order stores a change of the orders and waits for the leader to act on it,
// and for done if that is not nil.
func (w *Worker) order(ctx context.Context, change func(*record.Control), done func(posting) bool) error {
	s, err := w.session()
	if err != nil {
		return err
	}
	control, err := s.term.UpdateControl(ctx, func(c record.Control) record.Control {
		c = c.Newer(s.view.Control).Next(time.Now())
		change(&c)
		return c
	})
	if err != nil {
		return fmt.Errorf("%w: etcd did not confirm the order: %w", api.ErrUnavailable, err)
	}
	ctx, cancel := context.WithTimeout(ctx, confirmWithin)
	defer cancel()
	if !w.board.await(ctx, func(s posting) bool {
		return s.view.Members[s.view.Leader].AppliedRev >= control.Rev && (done == nil || done(s))
	}) {
		return fmt.Errorf("%w: the order is stored and will be followed, but no leader has done so yet", api.ErrUnconfirmed)
	}
	return nil
}

func (w *Worker) session() (posting, error) {
	s := w.board.read()
	if s.term.Session == nil {
		return s, fmt.Errorf("%w: this replica has no session with etcd, where orders are stored", api.ErrUnavailable)
	}
	return s, nil
}

// Switchover makes a standby the leader: the one with the node name to, or any
// if that is empty. It returns once that one leads.
func (w *Worker) Switchover(ctx context.Context, by, to string) error {
	s, err := w.session()
	if err != nil {
		return err
	}
	successor, err := chooseSuccessor(s, to)
	if err != nil || successor == s.view.Leader {
		return err
	}
	if err := s.term.RequestSwitchover(ctx, successor, by); errors.Is(err, election.ErrNotLeader) {
		return fmt.Errorf("%w: the leader has just changed; look at the status and try again", api.ErrConflict)
	} else if err != nil {
		return fmt.Errorf("%w: etcd did not confirm the order: %w", api.ErrUnavailable, err)
	}
	ctx, cancel := context.WithTimeout(ctx, confirmWithin)
	defer cancel()
	var leader string
	settled := w.board.await(ctx, func(now posting) bool {
		leader = now.view.Leader
		member := now.view.Members[leader]
		return now.view.Term != s.view.Term && leader != "" && member.State != api.Standby && (member.State != api.Connecting || member.Error != "")
	})
	switch {
	case leader == successor:
		return nil
	case !settled:
		return fmt.Errorf("%w: the leader has not handed over yet", api.ErrUnconfirmed)
	}
	return fmt.Errorf("%w: another replica took over meanwhile", api.ErrConflict)
}

// chooseSuccessor returns the leader itself if that is the only one by the name.
func chooseSuccessor(s posting, node string) (string, error) {
	if s.view.Leader == "" {
		return "", fmt.Errorf("%w: there is no leader to hand over", api.ErrConflict)
	}
	known := node == ""
	for _, id := range s.view.MemberIDs() {
		if member := s.view.Members[id]; node == "" || member.Node == node {
			known = true
			if member.State == api.Standby && !member.Leader {
				return id, nil
			}
		}
	}
	switch {
	case !known:
		return "", fmt.Errorf("%w: no member has the node name %q", api.ErrInvalid, node)
	case node == s.view.Members[s.view.Leader].Node:
		return s.view.Leader, nil
	}
	return "", fmt.Errorf("%w: there is no such standby to hand over to", api.ErrConflict)
}
