package orders

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/snapshot"
	"github.com/binlogd/binlogd/pkg/event"
)

// Every record repeats the snapshots and their orders.
const (
	// maxSnapshots bounds those that are queued or running.
	maxSnapshots = 10
	// maxOrders bounds the orders that wait for a record, as they do while NATS is down. Cancelling is always allowed.
	maxOrders = 40
)

// roomForSnapshot returns an api.ErrConflict if another one would pass a limit.
func roomForSnapshot(list record.Snapshots, orders []record.SnapshotOrder) error {
	waiting := slices.DeleteFunc(list.WithOrders(orders), func(s record.Snapshot) bool { return s.State.Over() })
	switch {
	case len(waiting) >= maxSnapshots:
		return fmt.Errorf("%w: %d snapshots are queued or running; wait for one, cancel one, or name several tables in one",
			api.ErrConflict, len(waiting))
	case len(orders) >= maxOrders:
		return fmt.Errorf("%w: %d orders for snapshots are not on record yet; see `binlogd status` for what keeps the leader from that",
			api.ErrConflict, len(orders))
	}
	return nil
}

// unrecorded returns the orders for snapshots that the checkpoint has not taken up.
func unrecorded(c record.Control, checkpoint *record.Checkpoint) []record.SnapshotOrder {
	return slices.DeleteFunc(slices.Clone(c.Snapshots), func(o record.SnapshotOrder) bool {
		return checkpoint != nil && o.Rev <= checkpoint.Control.Rev
	})
}

// Snapshot queues a snapshot. It returns once the leader has heard of it.
func (o *Service) Snapshot(ctx context.Context, by string, r api.SnapshotRequest) (api.Snapshot, error) {
	if err := o.checkSnapshot(ctx, r); err != nil {
		return api.Snapshot{}, err
	}
	s := record.NewSnapshot(r, by, time.Now())
	return o.orderSnapshot(ctx, s.ID, record.NewOrder(s))
}

func (o *Service) checkSnapshot(ctx context.Context, r api.SnapshotRequest) error {
	if len(r.Tables) == 0 {
		return fmt.Errorf(`%w: give "tables", such as ["shop.orders"] or ["shop.*"]`, api.ErrInvalid)
	}
	for _, pattern := range r.Tables {
		if _, err := config.ParsePattern(strings.TrimSpace(pattern)); err != nil {
			return fmt.Errorf(`%w: "tables" %w`, api.ErrInvalid, err)
		}
	}
	if r.For != "" && !event.IsConsumerName(r.For) {
		return fmt.Errorf(`%w: "for" takes the name of a durable, in up to 128 ASCII letters, digits, - and _`, api.ErrInvalid)
	}
	if r.Rate < 0 {
		return fmt.Errorf(`%w: "rate" is the most rows a second, and cannot be negative`, api.ErrInvalid)
	}
	o.observer.Status(ctx) // a standby asks the leader for its progress
	view := o.observer.State().View
	if err := roomForSnapshot(o.observer.Progress.Reading().Snapshots, unrecorded(view.Control, view.Checkpoint)); err != nil {
		return err
	}
	conn, err := source.Connect(ctx, o.config.Source, nil)
	if err == nil {
		defer conn.Close()
		err = snapshot.Check(conn, o.config, o.observer.Rules(), r)
	}
	if err != nil && !errors.Is(err, api.ErrInvalid) {
		return fmt.Errorf("%w: the tables cannot be looked up: %w", api.ErrUnavailable, err)
	}
	return err
}

// CancelSnapshot ends a snapshot, or the warning about a failed one. It returns once the leader has stopped reading for it.
func (o *Service) CancelSnapshot(ctx context.Context, id string) (api.Snapshot, error) {
	s, err := o.findSnapshot(ctx, id)
	switch {
	case err != nil || s.State == api.Cancelled:
		return s, err
	case s.State == api.Done:
		return s, fmt.Errorf("%w: the snapshot is already over (%s)", api.ErrConflict, s.State)
	}
	return o.orderSnapshot(ctx, id, record.SnapshotOrder{Cancel: id})
}

func (o *Service) orderSnapshot(ctx context.Context, id string, order record.SnapshotOrder) (api.Snapshot, error) {
	var refused error
	err := o.order(ctx, func(c *record.Control) {
		order.Rev = c.Rev
		refused = nil
		checkpoint := o.observer.State().View.Checkpoint
		orders := unrecorded(*c, checkpoint)
		if order.Cancel == "" {
			// Requests that came together have all passed the first check, but etcd takes these changes one by one.
			// The checkpoint accounts for the orders that have been dropped, which the last reading may not.
			list := o.observer.Progress.Reading().Snapshots
			refused = roomForSnapshot(withRecorded(list, checkpoint), orders)
		}
		isSame := func(old record.SnapshotOrder) bool { return old.Cancel == order.Cancel }
		repeated := order.Cancel != "" && slices.ContainsFunc(orders, isSame)
		if refused == nil && !repeated {
			c.Snapshots = slices.Concat(orders, []record.SnapshotOrder{order})
		}
	}, nil)
	if refused != nil {
		return api.Snapshot{}, refused
	}
	if err != nil {
		return api.Snapshot{}, fmt.Errorf("snapshot %s: %w", id, err)
	}
	return o.findSnapshot(ctx, id)
}

// withRecorded adds to a list the checkpoint's snapshots that it lacks.
func withRecorded(list record.Snapshots, checkpoint *record.Checkpoint) record.Snapshots {
	if checkpoint == nil {
		return list
	}
	lacking := slices.DeleteFunc(slices.Clone(checkpoint.Snapshots), func(s record.Snapshot) bool { return list.Index(s.ID) >= 0 })
	return slices.Concat(list, lacking)
}

func (o *Service) findSnapshot(ctx context.Context, id string) (api.Snapshot, error) {
	for _, s := range o.observer.Status(ctx).Snapshots {
		if s.ID == id {
			return s, nil
		}
	}
	return api.Snapshot{}, fmt.Errorf("%w: there is no snapshot %q; see `binlogd snapshot list`", api.ErrNotFound, id)
}
