package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/pipeline"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/snapshot"
	"github.com/binlogd/binlogd/internal/source"
)

// maxSnapshots bounds those that are queued or running, which every record repeats.
const maxSnapshots = 10

// listSnapshots includes the orders that no run has taken up yet.
func listSnapshots(reading pipeline.Reading, control position.Control) []api.Snapshot {
	list := []api.Snapshot{}
	for _, s := range reading.Snapshots.Obey(control.Snapshots) {
		list = append(list, s.Snapshot)
	}
	return list
}

// Snapshot queues a snapshot. It returns once the leader has heard of it.
func (w *Worker) Snapshot(ctx context.Context, by string, r api.SnapshotRequest) (api.Snapshot, error) {
	if err := w.checkSnapshot(ctx, r); err != nil {
		return api.Snapshot{}, err
	}
	s := position.NewSnapshot(r, by, time.Now())
	return w.orderSnapshot(ctx, s.ID, position.SnapshotOrder{Add: s})
}

func (w *Worker) checkSnapshot(ctx context.Context, r api.SnapshotRequest) error {
	if len(r.Tables) == 0 {
		return fmt.Errorf(`%w: give "tables", such as ["shop.orders"] or ["shop.*"]`, api.ErrInvalid)
	}
	for _, pattern := range r.Tables {
		if _, err := config.ParsePattern(strings.TrimSpace(pattern)); err != nil {
			return fmt.Errorf(`%w: "tables" %w`, api.ErrInvalid, err)
		}
	}
	if r.Rate < 0 {
		return fmt.Errorf(`%w: "rate" is the most rows a second, and cannot be negative`, api.ErrInvalid)
	}
	waiting := slices.DeleteFunc(w.Status(ctx).Snapshots, func(s api.Snapshot) bool { return s.State.Over() })
	if len(waiting) >= maxSnapshots {
		return fmt.Errorf("%w: %d snapshots are queued or running; wait for one, cancel one, or name several tables in one", api.ErrConflict, len(waiting))
	}
	conn, err := source.Connect(ctx, w.Config.Source, nil)
	if err == nil {
		defer conn.Close()
		err = snapshot.Check(conn, w.Config, r)
	}
	if err != nil && !errors.Is(err, api.ErrInvalid) {
		return fmt.Errorf("%w: the tables cannot be looked up: %w", api.ErrUnavailable, err)
	}
	return err
}

// CancelSnapshot ends a snapshot. It returns once the leader has stopped reading for it.
func (w *Worker) CancelSnapshot(ctx context.Context, id string) (api.Snapshot, error) {
	s, err := w.findSnapshot(ctx, id)
	switch {
	case err != nil || s.State == api.Cancelled:
		return s, err
	case s.State.Over():
		return s, fmt.Errorf("%w: the snapshot is already over (%s)", api.ErrConflict, s.State)
	}
	return w.orderSnapshot(ctx, id, position.SnapshotOrder{Cancel: id})
}

func (w *Worker) orderSnapshot(ctx context.Context, id string, o position.SnapshotOrder) (api.Snapshot, error) {
	var onRecord int64
	if c := w.board.read().view.Checkpoint; c != nil {
		onRecord = c.Control.Rev
	}
	err := w.order(ctx, func(c *position.Control) {
		o.Rev = c.Rev
		c.Snapshots = append(slices.DeleteFunc(slices.Clone(c.Snapshots), func(old position.SnapshotOrder) bool { return old.Rev <= onRecord }), o)
	}, nil)
	if err != nil {
		return api.Snapshot{}, fmt.Errorf("snapshot %s: %w", id, err)
	}
	return w.findSnapshot(ctx, id)
}

func (w *Worker) findSnapshot(ctx context.Context, id string) (api.Snapshot, error) {
	for _, s := range w.Status(ctx).Snapshots {
		if s.ID == id {
			return s, nil
		}
	}
	return api.Snapshot{}, fmt.Errorf("%w: there is no snapshot %q; see `binlogd snapshot list`", api.ErrNotFound, id)
}
