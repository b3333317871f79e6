package orders

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/observe"
)

// Move changes the position of a disconnected or halted environment. It
// returns once the new position is on record in the stream.
func (o *Service) Move(ctx context.Context, by string, m api.Move) (api.Moved, error) {
	if (m.To == "") == (m.Skip == "") {
		return api.Moved{}, fmt.Errorf(`%w: give "to" (a GTID set, earliest, latest or a time), or else "skip"`, api.ErrInvalid)
	}
	status := o.observer.Status(ctx)
	if status.EnvState != api.Halted && status.Disconnect == nil {
		return api.Moved{}, fmt.Errorf("%w: the environment is %s; run `binlogd disconnect` first", api.ErrConflict, status.EnvState)
	}
	var from gtid.Set
	if pos := o.observer.Progress.Reading().Position; pos != nil {
		from = pos.Done
	}
	move, moved, err := o.planMove(ctx, m, from, status)
	if err != nil || m.DryRun {
		return moved, err
	}
	err = o.order(ctx, func(c *record.Control) {
		move.Rev, move.By = c.Rev, by
		c.Move = &move
	}, func(s observe.State) bool {
		c := s.View.Checkpoint
		return c != nil && c.Control.Move != nil && c.Control.Move.Rev >= move.Rev
	})
	return moved, err
}

func (o *Service) planMove(ctx context.Context, m api.Move, from gtid.Set, status api.Status) (record.Move, api.Moved, error) {
	moved := api.Moved{From: from.String(), DryRun: m.DryRun}
	if m.Skip != "" {
		g, err := gtid.ParseOne(m.Skip)
		if err != nil {
			return record.Move{}, moved, fmt.Errorf("%w: %w", api.ErrInvalid, err)
		}
		// On MariaDB, skipping any later one would skip all before it too.
		if status.EnvState != api.Halted || o.haltedOn() != g {
			return record.Move{}, moved, fmt.Errorf("%w: the environment has not halted on transaction %s", api.ErrConflict, g)
		}
		to := from.Clone()
		to.Add(g)
		moved.Position = to.String()
		moved.Skipped = api.Transactions{GTIDs: g.String(), Count: 1}
		return record.Move{Skip: &g, To: from}, moved, nil
	}
	to, server, err := o.resolve(ctx, strings.TrimSpace(m.To))
	if err != nil {
		return record.Move{}, moved, err
	}
	// What the server does not have, as after a reset, cannot come again.
	replayed := from.Minus(to).Minus(from.Minus(server.Logged))
	moved.Position = to.String()
	moved.Replayed = transactions(replayed)
	moved.Skipped = transactions(to.Minus(from))
	return record.Move{To: to, Latest: to.Covers(server.Executed)}, moved, nil
}

// haltedOn returns the transaction that the leader cannot get past, or the zero GTID.
func (o *Service) haltedOn() gtid.GTID {
	s := o.observer.State()
	if s.Leading() {
		return s.Self.HaltedOn
	}
	return s.View.Members[s.View.Leader].HaltedOn
}

func transactions(s gtid.Set) api.Transactions {
	return api.Transactions{GTIDs: s.Ranges(), Count: s.Count()}
}

// resolve checks a wanted position against what the source has.
func (o *Service) resolve(ctx context.Context, to string) (gtid.Set, source.Server, error) {
	conn, err := source.Connect(ctx, o.config.Source, nil)
	if err != nil {
		return gtid.Set{}, source.Server{}, fmt.Errorf("%w: the position cannot be checked: %w", api.ErrUnavailable, err)
	}
	defer conn.Close()
	var set gtid.Set
	if at, notTime := time.Parse(time.RFC3339, to); notTime == nil {
		set, err = conn.Before(ctx, o.config.Source, at)
	} else {
		set, err = conn.Resolve(to)
	}
	if errors.Is(err, gtid.ErrSyntax) {
		err = fmt.Errorf("%w; or give earliest, latest, or a time with its zone, such as 2026-12-25T22:00:00+01:00", err)
	}
	switch {
	case fault.Of(err).Component != "":
		err = fmt.Errorf("%w: the position cannot be found: %w", api.ErrUnavailable, err)
	case err != nil:
		err = fmt.Errorf("%w: %w", api.ErrInvalid, err)
	}
	return set, conn.Server, err
}
