package pipeline

import (
	"context"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/statement"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/format"
	"github.com/binlogd/binlogd/internal/publish/writer"
	"github.com/binlogd/binlogd/pkg/event"
)

// statements publishes a transaction's DDL, and then which tables that has made stale.
func (p *producer) statements(ctx context.Context, step *binlog.Step) error {
	var stale []statement.Table
	for _, s := range step.Statements() {
		if p.definitions != nil && p.definitions.IsSequence(s.Table) {
			continue
		}
		if err := p.statement(ctx, step, s); err != nil {
			return err
		}
		folded := p.readerConfig.Schema.Fold(s.Table)
		switch {
		case s.Action == statement.Rename:
			stale = append(stale, s.From, s.Table)
		case s.BringsRows, s.Action == statement.Alter && slices.Contains(p.rewritten, folded):
			stale = append(stale, s.Table)
		}
	}
	for _, table := range stale {
		if err := p.stale(ctx, step, table, event.ReasonDDL); err != nil {
			return err
		}
	}
	return nil
}

// statement publishes what DDL or a TRUNCATE does to one table or database.
func (p *producer) statement(ctx context.Context, step *binlog.Step, s binlog.Statement) error {
	if s.Name != "" {
		var definition *schema.Table
		if p.definitions != nil {
			definition = p.definitions.Held(p.readerConfig.Schema.Fold(s.Table))
		}
		s.SQL = p.rules.Load().Redact(s.Target, definition, s.SQL, s.Mode)
	} else if s.Action == statement.Drop || s.Replaces {
		if err := p.dropTables(ctx, step, s); err != nil {
			return err
		}
	}
	if s.Replaces {
		return p.announce(ctx, step, s, statement.Drop, s.Action)
	}
	return p.announce(ctx, step, s, s.Action)
}

// announce publishes an event for each action, and a copy of it for each partition, since it concerns the rows of all.
// They are the parts of one change, so that the ids of any rows after them do not depend on how many there are.
func (p *producer) announce(ctx context.Context, step *binlog.Step, s binlog.Statement, actions ...string) error {
	id := position.ID{GTID: step.GTID, Table: position.TableKey(s.DB, s.Name), N: s.N}
	done, stored := p.start.Stored(id.GTID, id.Table)
	p.counts[id.Table] = s.N
	if s.N <= done {
		return nil
	}
	copies := max(p.Config.NATS.Partitions, 1)
	parts := len(actions) * copies
	for part := range parts {
		if s.N == done+1 && part < stored {
			continue
		}
		s.Action = actions[part/copies]
		if err := p.snapshots.Statement(ctx, s); err != nil || p.omits(s.DB, s.Name, s.Op) {
			return err
		}
		if parts > 1 {
			id.Part = part + 1
		}
		meta := p.draft(step, p.route(s.DB, s.Name, s.Op, part%copies), id)
		p.next.about = format.Pointer{Op: s.Op, DB: s.DB, Table: s.Name}
		p.next.Data = p.encoder.AppendStatement(p.next.Data, meta, format.Statement{
			Op: s.Op, DB: s.DB, Table: s.Name, Action: s.Action, SQL: s.SQL, FromDB: s.From.DB, FromTable: s.From.Name,
		})
		if err := p.hold(ctx); err != nil {
			return err
		}
	}
	return nil
}

// dropTables gives each selected table of a database that is dropped an event of its own. The binlog names none of them.
func (p *producer) dropTables(ctx context.Context, step *binlog.Step, s binlog.Statement) error {
	if !p.encoder.Has(s.Op) {
		return nil
	}
	tables, err := p.droppedTables(ctx, s.DB)
	if err != nil {
		return err
	}
	for _, s.Name = range tables {
		if !p.selected.Match(s.DB, s.Name) {
			continue
		}
		if err := p.announce(ctx, step, s, statement.Drop); err != nil {
			return err
		}
	}
	return nil
}

// droppedTables goes by the definitions. If those may lack tables, it adds all that have events in the stream.
func (p *producer) droppedTables(ctx context.Context, db string) (tables []string, err error) {
	all := false
	if p.definitions != nil {
		tables, all = p.definitions.Dropped()
	}
	if all {
		return tables, nil
	}
	if err := p.queue.awaitStored(ctx); err != nil {
		return nil, err
	}
	published, err := p.stream.Tables(ctx, db)
	if err != nil {
		return nil, writer.StreamError(ctx, err)
	}
	for _, t := range published {
		tables = append(slices.Clip(tables), t.Table)
	}
	return slices.Compact(slices.Sorted(slices.Values(tables))), nil
}
