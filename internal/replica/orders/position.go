package orders

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/observe"
)

// Move changes the position of a disconnected or halted environment. It
// returns once the new position is on record in the stream.
func (o *Service) Move(ctx context.Context, by string, m api.Move) (api.Moved, error) {
	if (m.To == "") == (m.Skip == "" && !m.All) {
		return api.Moved{}, fmt.Errorf(`%w: give "to" (a GTID set, earliest, latest or a time), or else "skip" or "all"`, api.ErrInvalid)
	}
	if m.Listed != "" && !m.All {
		return api.Moved{}, fmt.Errorf(`%w: "listed" goes only with "all"`, api.ErrInvalid)
	}
	status := o.observer.Status(ctx)
	// A skip has a refusal of its own, since no disconnect makes it possible.
	if m.To != "" && status.EnvState != api.Halted && status.Disconnect == nil {
		return api.Moved{}, fmt.Errorf("%w: the environment is %s; run `binlogd disconnect` first", api.ErrConflict, status.EnvState)
	}
	move, moved, err := o.planMove(ctx, m, status)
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

func (o *Service) planMove(ctx context.Context, m api.Move, status api.Status) (record.Move, api.Moved, error) {
	old := o.observer.Progress.Reading().Position
	if m.To != "" {
		return o.planTarget(ctx, m, old)
	}
	return o.planSkip(ctx, m, old, status)
}

func transactions(s gtid.Set) api.Transactions {
	return api.Transactions{GTIDs: s.Ranges(), Count: s.Count()}
}

const unrelatedNote = "the source is not shown to have the history that was published, so more may be skipped than is counted: " +
	"it can have given the same GTIDs to other transactions"

// planTarget checks a wanted position against what the source has. old is nil before the environment's first run.
func (o *Service) planTarget(ctx context.Context, m api.Move, old *position.Position) (record.Move, api.Moved, error) {
	cfg := o.config.Source
	if m.Server != "" {
		if !slices.Contains(cfg.Hosts, m.Server) {
			return record.Move{}, api.Moved{}, fmt.Errorf("%w: source.url does not list %s; give one of %s",
				api.ErrInvalid, m.Server, strings.Join(cfg.Hosts, ", "))
		}
		cfg.Hosts = []string{m.Server}
	}
	conn, related, err := o.connect(ctx, cfg, old)
	if err != nil {
		return record.Move{}, api.Moved{}, fmt.Errorf("%w: the position cannot be checked: %w", api.ErrUnavailable, err)
	}
	defer conn.Close()
	to, err := conn.Find(ctx, cfg, strings.TrimSpace(m.To))
	if err != nil {
		return record.Move{}, api.Moved{}, findError(err)
	}
	move := record.Move{To: to.Done, Place: to.Place, Latest: to.Done.Covers(conn.Executed), Unrelated: old != nil && !related}
	moved := api.Moved{Position: to.Done.String(), Note: to.Note, DryRun: m.DryRun}
	byFile := conn.Flavour == gtid.File
	if byFile {
		moved.Server = conn.Addr
	}
	var from gtid.Set
	if old != nil {
		from = old.Done
		moved.From = from.String()
	}
	switch {
	case move.Unrelated && (byFile || old.ByFile()):
		moved.Unknown = true
		return move, moved, nil
	case move.Unrelated && keepsAnyOfBoth(conn.Server, from, to.Done):
		moved.Note = strings.TrimSuffix(unrelatedNote+"; "+moved.Note, "; ")
	case related && byFile != old.ByFile():
		from, err = conn.Translate(ctx, cfg, *old)
		if err != nil {
			return record.Move{}, api.Moved{}, findError(err)
		}
		move.Old = from
	}
	// What the server does not have, as after a reset, cannot come again.
	moved.Replayed = transactions(from.Minus(to.Done).Minus(from.Minus(conn.Logged)))
	moved.Skipped = transactions(to.Done.Minus(from))
	return move, moved, nil
}

// keepsAnyOfBoth reports whether the server's binlog has a GTID that both positions pass over.
func keepsAnyOfBoth(s source.Server, from, to gtid.Set) bool {
	both := to.Minus(to.Minus(from))
	return !s.Purged.Covers(both)
}

// connect prefers the server that a run would choose, and reports whether the one that it returns has the history of old.
// The connection is in the flavour that the next run can use.
func (o *Service) connect(ctx context.Context, cfg config.Source, old *position.Position) (conn *source.Conn, related bool, err error) {
	conn, err = source.Connect(ctx, cfg, old)
	if err != nil && old != nil {
		conn, err = source.Connect(ctx, cfg, nil)
	}
	if err != nil || old == nil {
		return conn, false, err
	}
	stored := record.Record{Position: old}
	if c := o.observer.State().View.Checkpoint; c != nil {
		stored.Selection = c.Selection
	}
	prints := o.observer.Rules().Fingerprints(conn.Server)
	related, err = conn.HasHistory(ctx, cfg, stored.PositionUnder(o.config.Selection()), prints)
	flavour := gtid.MySQL
	if conn.LacksGTIDs() || related && old.ByFile() {
		flavour = gtid.File
	}
	if err == nil {
		err = conn.Use(flavour)
	}
	if err != nil {
		conn.Close()
		return nil, false, err
	}
	return conn, related, nil
}

func findError(err error) error {
	if errors.Is(err, gtid.ErrSyntax) {
		err = fmt.Errorf("%w; or give earliest, latest, a file and offset such as binlog.000042:1234, "+
			"or a time with its zone, such as 2026-12-25T22:00:00+01:00", err)
	}
	if fault.Of(err).Component != "" {
		return fmt.Errorf("%w: the position cannot be found: %w", api.ErrUnavailable, err)
	}
	return fmt.Errorf("%w: %w", api.ErrInvalid, err)
}
