package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/shape"
)

var errNoTable = errors.New("no table was found that is selected by tables.include and tables.exclude, and on which the account has SELECT")

// dial connects for reading rows. A SELECT from a cold disk may be silent for longer than the binlog.
func dial(ctx context.Context, cfg config.Source, addr string) (*source.Conn, error) {
	cfg.Timeout = max(cfg.Timeout, time.Minute)
	conn, err := source.Dial(ctx, cfg, addr)
	if err != nil {
		return nil, err
	}
	if err := prepare(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func prepare(conn *source.Conn) error {
	_, err := conn.Query(isolation)
	if err == nil {
		_, err = conn.Query(session)
	}
	return err
}

// list returns the selected tables that match patterns, in the order in which they are read. No pattern means all.
func list(conn *source.Conn, cfg config.Config, patterns []string) ([]source.Table, error) {
	all, err := conn.Tables()
	if err != nil {
		return nil, err
	}
	tables, err := matching(conn.Server, conn.Select(cfg.Tables, all), patterns...)
	slices.SortFunc(tables, func(a, b source.Table) int {
		return strings.Compare(position.TableKey(a.DB, a.Name), position.TableKey(b.DB, b.Name))
	})
	return tables, err
}

func matching(server source.Server, tables []source.Table, patterns ...string) ([]source.Table, error) {
	if len(patterns) == 0 {
		return tables, nil
	}
	f, err := filter.New(patterns, nil)
	return server.Select(f, tables), err
}

// fromRange returns the FROM and WHERE that choose a request's keys in a table.
func fromRange(conn *source.Conn, cfg config.Config, name source.Table, r api.SnapshotRequest) (string, error) {
	t, err := describe(conn, shape.Rules(cfg.Shape), name)
	if err != nil {
		return "", err
	}
	within, err := t.within(r)
	return t.from() + " WHERE " + within, err
}

// estimate asks the optimiser how many rows a request will read of a table.
func estimate(conn *source.Conn, cfg config.Config, name source.Table, r api.SnapshotRequest) (uint64, error) {
	query := " FROM " + quoteTable(name.DB, name.Name)
	if len(r.From)+len(r.To) > 0 {
		var err error
		if query, err = fromRange(conn, cfg, name, r); err != nil {
			return 0, err
		}
	}
	plan, err := conn.Named("EXPLAIN FORMAT=TRADITIONAL SELECT 1" + query)
	if err != nil || len(plan) == 0 {
		return 0, judge(err)
	}
	rows, _ := strconv.ParseUint(plan[0]["rows"], 10, 64) // NULL if no row can match
	return rows, nil
}

// Check returns an api.ErrInvalid if a request is mistaken, as far as can be told beforehand. It changes conn's session.
func Check(conn *source.Conn, cfg config.Config, r api.SnapshotRequest) error {
	if err := prepare(conn); err != nil {
		return err
	}
	tables, err := list(conn, cfg, r.Tables)
	if err != nil {
		return err
	}
	for _, pattern := range r.Tables {
		if found, _ := matching(conn.Server, tables, pattern); len(found) == 0 {
			return fmt.Errorf("%w: %s: %w", api.ErrInvalid, pattern, errNoTable)
		}
	}
	if len(r.From)+len(r.To) == 0 {
		return nil
	}
	// Describing thousands would outlast the request. Any other that the range does not fit fails in its turn.
	const most = 100
	for _, name := range tables[:min(len(tables), most)] {
		if _, err := fromRange(conn, cfg, name, r); isRefusal(err) {
			return fmt.Errorf("%w: %s: %w", api.ErrInvalid, name, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}
