// Package orders takes what operators ask of an environment: disconnect, connect, switchover, a new position, snapshots.
//
// Any replica takes an order. It checks the order, stores it in etcd, and waits until the leader says that it has
// applied it. So orders outlast a takeover.
//
// Without etcd, a disconnect or a connect goes straight to the leader. That stores it in the stream, and in etcd once it can.
//
// Each method returns once its order has taken effect, or with an error that wraps one of package api's.
package orders

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/observe"
	"github.com/binlogd/binlogd/internal/replica/peers"
)

// confirmWithin is how long an order waits for the leader. It spans a takeover at the default lease.
const confirmWithin = 20 * time.Second

// What is known of an order that was not confirmed in time.
const (
	notFollowed = "the order is stored and will be followed, but no leader has done so yet"
	notStored   = "a leader has taken the order without etcd, but may not have stored it; look at the status and try again"
)

// Service takes orders on one replica. It is safe for concurrent use.
type Service struct {
	config   config.Config
	observer *observe.Observer
	direct   peers.TakeOrder
}

// New returns a Service that learns of the environment from observer. direct gives an order to this replica.
func New(c config.Config, observer *observe.Observer, direct peers.TakeOrder) *Service {
	return &Service{config: c, observer: observer, direct: direct}
}

// Disconnect stops the environment's reading for d, or with a zero d until
// Connect. It returns once the leader has stopped.
func (o *Service) Disconnect(ctx context.Context, by, reason string, d time.Duration) error {
	now := time.Now().UTC()
	disconnect := &api.Disconnect{By: by, Reason: reason, Since: now}
	if d > 0 {
		disconnect.Until = new(now.Add(d))
	}
	return o.setDisconnect(ctx, disconnect)
}

// Connect ends a disconnect and retries a halt. It returns once the leader has tried.
func (o *Service) Connect(ctx context.Context, _ string) error {
	return o.setDisconnect(ctx, nil)
}

func (o *Service) setDisconnect(ctx context.Context, d *api.Disconnect) error {
	etcdErr := o.order(ctx, func(c *record.Control) { c.Disconnect = d }, nil)
	if !errors.Is(etcdErr, api.ErrUnavailable) {
		return etcdErr
	}
	rev, err := o.orderDirectly(ctx, peers.Order{Disconnect: d, Given: time.Now()})
	if err != nil {
		return fmt.Errorf("%w; and no leader has taken the order over NATS: %w", etcdErr, err)
	}
	return o.confirm(ctx, notStored, func(s observe.State) bool {
		leader, _ := s.Leader()
		return leader.AppliedRev >= rev
	})
}

func (o *Service) orderDirectly(ctx context.Context, order peers.Order) (int64, error) {
	if o.observer.State().Leading() {
		if rev, ok := o.direct(ctx, order); ok {
			return rev, nil
		}
	}
	return o.observer.Peers.Order(ctx, order)
}

// order stores a change of the orders and waits for the leader to act on it,
// and for done if that is not nil.
func (o *Service) order(ctx context.Context, change func(*record.Control), done func(observe.State) bool) error {
	s, err := o.session()
	if err != nil {
		return err
	}
	control, err := s.Term.UpdateControl(ctx, func(c record.Control) record.Control {
		c = s.WithHeard(c.Newer(s.View.Control)).Next(time.Now())
		change(&c)
		return c
	})
	if err != nil {
		return fmt.Errorf("%w: etcd did not confirm the order: %w", api.ErrUnavailable, err)
	}
	return o.confirm(ctx, notFollowed, func(s observe.State) bool {
		leader := s.View.Members[s.View.Leader]
		if s.Term.Session == nil {
			leader, _ = s.Leader()
		}
		return leader.AppliedRev >= control.Rev && (done == nil || done(s))
	})
}

func (o *Service) confirm(ctx context.Context, otherwise string, followed func(observe.State) bool) error {
	ctx, cancel := context.WithTimeout(ctx, confirmWithin)
	defer cancel()
	if !o.observer.Await(ctx, followed) {
		return fmt.Errorf("%w: %s", api.ErrUnconfirmed, otherwise)
	}
	return nil
}

func (o *Service) session() (observe.State, error) {
	s := o.observer.State()
	if s.Term.Session == nil {
		return s, fmt.Errorf("%w: this replica has no session with etcd, where orders are stored", api.ErrUnavailable)
	}
	return s, nil
}

// Switchover makes a standby the leader: the one with the node name to, or any
// if that is empty. It returns once that one leads.
func (o *Service) Switchover(ctx context.Context, by, to string) error {
	s, err := o.session()
	if err != nil {
		return err
	}
	successor, err := chooseSuccessor(s, to)
	if err != nil || successor == s.View.Leader {
		return err
	}
	err = s.Term.RequestSwitchover(ctx, successor, by)
	if errors.Is(err, election.ErrNotLeader) {
		return fmt.Errorf("%w: the leader has just changed; look at the status and try again", api.ErrConflict)
	} else if err != nil {
		return fmt.Errorf("%w: etcd did not confirm the order: %w", api.ErrUnavailable, err)
	}
	ctx, cancel := context.WithTimeout(ctx, confirmWithin)
	defer cancel()
	var leader string
	settled := o.observer.Await(ctx, func(now observe.State) bool {
		leader = now.View.Leader
		member := now.View.Members[leader]
		hasTried := member.State != api.Standby && (member.State != api.Connecting || member.Error != "")
		return now.View.Term != s.View.Term && leader != "" && hasTried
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
func chooseSuccessor(s observe.State, node string) (string, error) {
	if s.View.Leader == "" {
		return "", fmt.Errorf("%w: there is no leader to hand over", api.ErrConflict)
	}
	named := func(id string) bool { return node == "" || s.View.Members[id].Node == node }
	for _, id := range s.View.Standbys() {
		if named(id) {
			return id, nil
		}
	}
	switch {
	case !slices.ContainsFunc(s.View.MemberIDs(), named):
		return "", fmt.Errorf("%w: no member has the node name %q", api.ErrInvalid, node)
	case node == s.View.Members[s.View.Leader].Node:
		return s.View.Leader, nil
	}
	return "", fmt.Errorf("%w: there is no such standby to hand over to", api.ErrConflict)
}
