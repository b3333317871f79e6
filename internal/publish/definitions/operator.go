package definitions

import (
	"context"
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/position"
)

var errNotFollowed = errors.New("the environment does not follow the tables' definitions at its position. It begins to when it " +
	"next connects, if its account has SELECT or REFERENCES and NATS lets it keep them; under binlog_row_metadata = FULL it needs none")

// at returns what is known at a position.
func (l *Log) at(ctx context.Context, server schema.Server, pos position.Position) (*history, error) {
	found, err := l.baseFor(ctx, pos.Definitions, pos.Done)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", api.ErrUnavailable, err)
	}
	if found == nil {
		return nil, fmt.Errorf("%w: %w", api.ErrConflict, errNotFollowed)
	}
	h, err := l.load(ctx, server, found, pos.Done)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", api.ErrUnavailable, err)
	}
	return h, nil
}

// Show returns a table's definition at a position. Its error wraps one of package api's.
func (l *Log) Show(ctx context.Context, server schema.Server, pos position.Position, name schema.Name) (*schema.Table, error) {
	h, err := l.at(ctx, server, pos)
	if err != nil {
		return nil, err
	}
	held, listed := h.state.Get(name)
	switch {
	case !listed:
		return nil, fmt.Errorf("%w: binlogd knows no table %s at its position; check the name, and that the account has "+
			"SELECT or REFERENCES on it", api.ErrNotFound, quote(name))
	case held.Table == nil:
		return nil, fmt.Errorf("%w: the definition of table %s is unknown: %s. binlogd will ask the catalogue at the table's next row",
			api.ErrNotFound, quote(name), held.Unknown)
	}
	return held.Table, nil
}

// Supply makes the CREATE TABLE in sql a table's definition from a position on. No run may be reading meanwhile.
// Its error wraps one of package api's.
func (l *Log) Supply(
	ctx context.Context, server schema.Server, pos position.Position, name schema.Name, sql, by string,
) (*schema.Table, error) {
	h, err := l.at(ctx, server, pos)
	if err != nil {
		return nil, err
	}
	db, _ := h.state.Get(schema.Name{DB: name.DB})
	table, err := schema.ParseScript(sql, schema.Session{Server: server, DB: name.DB}, name, db.Charset)
	if err != nil {
		return nil, fmt.Errorf("%w: the definition cannot be used: %w", api.ErrInvalid, err)
	}
	supplied := finding{From: pos.Done, Change: schema.Change{Name: h.state.Key(name), Table: table}, By: by}
	if err := l.append(ctx, entry{Lineage: pos.Definitions.Lineage, Finding: &supplied}); err != nil {
		return nil, fmt.Errorf("%w: %w", api.ErrUnavailable, err)
	}
	return table, nil
}
