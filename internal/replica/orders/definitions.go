package orders

import (
	"context"
	"fmt"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/dial"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/definitions"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// Definition returns the definition that a table's rows are read under.
func (o *Service) Definition(ctx context.Context, db, table string) (api.Definition, error) {
	name := schema.Name{DB: db, Name: table}
	return o.withDefinitions(ctx, name,
		func(ctx context.Context, log *definitions.Log, server schema.Server, pos position.Position) (*schema.Table, error) {
			return log.Show(ctx, server, pos, name)
		})
}

// SetDefinition supplies a table's definition at the position of a disconnected or halted environment, and retries a halt.
func (o *Service) SetDefinition(ctx context.Context, by, db, table string, r api.DefinitionRequest) (api.Definition, error) {
	if status := o.observer.Status(ctx); status.EnvState != api.Halted && status.Disconnect == nil {
		return api.Definition{}, fmt.Errorf("%w: the environment is %s; run `binlogd disconnect` first", api.ErrConflict, status.EnvState)
	}
	name := schema.Name{DB: db, Name: table}
	supplied, err := o.withDefinitions(ctx, name,
		func(ctx context.Context, log *definitions.Log, server schema.Server, pos position.Position) (*schema.Table, error) {
			return log.Supply(ctx, server, pos, name, r.SQL, by)
		})
	if err != nil {
		return supplied, err
	}
	// An order that changes nothing makes the leader begin a run.
	return supplied, o.order(ctx, func(*record.Control) {}, nil)
}

func (o *Service) withDefinitions(
	ctx context.Context, name schema.Name, f func(context.Context, *definitions.Log, schema.Server, position.Position) (*schema.Table, error),
) (api.Definition, error) {
	pos := o.latestPosition()
	if pos == nil {
		return api.Definition{}, fmt.Errorf("%w: the environment has not reached its source yet", api.ErrConflict)
	}
	server, err := o.schemaServer(ctx)
	if err != nil {
		return api.Definition{}, fmt.Errorf("%w: %w", api.ErrUnavailable, err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	nc, err := dial.NATS(o.config.NATS, "binlogd "+o.config.Env+" "+o.config.Node+" definitions", dial.OnDenied(cancel))
	if err != nil {
		return api.Definition{}, fmt.Errorf("%w: %w", api.ErrUnavailable, err)
	}
	defer nc.Close()
	log, err := definitions.OpenLog(ctx, nc, o.config)
	if err != nil {
		return api.Definition{}, fmt.Errorf("%w: %w", api.ErrUnavailable, err)
	}
	table, err := f(ctx, log, server, *pos)
	if err != nil {
		return api.Definition{}, err
	}
	return api.Definition{DB: name.DB, Table: name.Name, SQL: table.SQL(name), Position: pos.Done.String(), Key: table.Key}, nil
}

// latestPosition prefers etcd's copy on a standby that has not heard of the leader's last steps yet.
func (o *Service) latestPosition() *position.Position {
	pos := o.observer.Progress.Reading().Position
	s := o.observer.State()
	if c := s.View.Checkpoint; !s.Leading() && c != nil && c.Position != nil && (pos == nil || c.Position.Done.Covers(pos.Done)) {
		return c.Position
	}
	return pos
}

func (o *Service) schemaServer(ctx context.Context) (schema.Server, error) {
	conn, err := source.Connect(ctx, o.config.Source, nil)
	if err != nil {
		return schema.Server{}, err
	}
	defer conn.Close()
	return conn.SchemaServer()
}
