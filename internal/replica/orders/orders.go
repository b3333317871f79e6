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
	"time"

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

// Disconnect stops the environment's reading for d, or with a zero d until Connect. It returns once the leader has stopped.
// Without consent, it does not cut short a disconnect that is in force.
func (o *Service) Disconnect(ctx context.Context, by, reason string, d time.Duration, consent api.Replacement) error {
	now := time.Now().UTC()
	disconnect := &api.Disconnect{By: by, Reason: reason, Since: now}
	if d > 0 {
		disconnect.Until = new(now.Add(d))
	}
	return o.setDisconnect(ctx, peers.Order{Disconnect: disconnect, Replacement: consent})
}

// Connect ends a disconnect and retries a halt. It returns once the leader has tried.
func (o *Service) Connect(ctx context.Context, _ string) error {
	return o.setDisconnect(ctx, peers.Order{})
}

func (o *Service) setDisconnect(ctx context.Context, order peers.Order) error {
	etcdErr := o.orderUnlessRefused(ctx, func(c *record.Control) (err error) {
		c.Disconnect, err = order.After(c.Disconnected(time.Now()))
		return err
	}, nil)
	if !errors.Is(etcdErr, api.ErrUnavailable) {
		return etcdErr
	}
	order.Given = time.Now()
	receipt, err := o.orderDirectly(ctx, order)
	if err != nil {
		return fmt.Errorf("%w; and no leader has taken the order over NATS: %w", etcdErr, err)
	}
	if _, err := order.After(receipt.InForce); err != nil {
		return err
	}
	return o.confirm(ctx, notStored, func(s observe.State) bool {
		leader, _ := s.Leader()
		return leader.AppliedRev >= receipt.Rev
	})
}

func (o *Service) orderDirectly(ctx context.Context, order peers.Order) (peers.Receipt, error) {
	if o.observer.State().Leading() {
		if receipt, ok := o.direct(ctx, order); ok {
			return receipt, nil
		}
	}
	return o.observer.Peers.Order(ctx, order)
}

// order stores a change of the orders and waits for the leader to act on it,
// and for done if that is not nil.
func (o *Service) order(ctx context.Context, change func(*record.Control), done func(observe.State) bool) error {
	return o.orderUnlessRefused(ctx, func(c *record.Control) error { change(c); return nil }, done)
}

// orderUnlessRefused is order for a change that may fail. No other order comes between its verdict and the write.
func (o *Service) orderUnlessRefused(ctx context.Context, change func(*record.Control) error, done func(observe.State) bool) error {
	s, err := o.session()
	if err != nil {
		return err
	}
	var refusal error
	control, err := s.Term.UpdateControl(ctx, func(stored record.Control) record.Control {
		now := o.observer.State()
		c := now.WithHeard(stored.Newer(now.View.Control)).Next(time.Now())
		if saved := now.View.Checkpoint; saved != nil {
			c.Lighten(saved.Control)
		}
		refusal = change(&c)
		if refusal != nil {
			return stored
		}
		return c
	})
	switch {
	case err != nil:
		return fmt.Errorf("%w: etcd did not confirm the order: %w", api.ErrUnavailable, err)
	case refusal != nil:
		return refusal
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
	if o.observer.Await(ctx, followed) {
		return nil
	}
	s := o.observer.State()
	if _, led := s.Leader(); !led && s.Self.Error != "" {
		return fmt.Errorf("%w: %s. Nobody leads, and this replica says: %s", api.ErrUnconfirmed, otherwise, s.Self.Error)
	}
	return fmt.Errorf("%w: %s", api.ErrUnconfirmed, otherwise)
}

func (o *Service) session() (observe.State, error) {
	s := o.observer.State()
	if s.Term.Session == nil {
		return s, fmt.Errorf("%w: this replica has no session with etcd, where orders are stored", api.ErrUnavailable)
	}
	return s, nil
}
