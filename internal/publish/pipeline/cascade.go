package pipeline

import (
	"context"

	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/publish/cascade"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/pkg/event"
)

// graph returns the foreign keys that need notices, which may be nil.
func (p *producer) graph(step *binlog.Step) (*cascade.Graph, error) {
	if !p.cascades {
		return nil, nil
	}
	return p.definitions.Graph(step.GTID)
}

// graphFor returns nil unless a rows event can have cascaded.
func (p *producer) graphFor(step *binlog.Step, rows binlog.Rows) (*cascade.Graph, error) {
	if rows.Op == row.Insert || rows.Unchecked {
		return nil, nil
	}
	graph, err := p.graph(step)
	if !graph.IsParent(schema.Name{DB: rows.Table.DB, Name: rows.Table.Name}) {
		return nil, err
	}
	return graph, err
}

// cascade publishes what foreign keys have made of the change that p.rows is at.
func (p *producer) cascade(ctx context.Context, step *binlog.Step, graph *cascade.Graph, parent *row.Table) error {
	if p.rows.Op() == row.Insert {
		return nil
	}
	p.effects = graph.Effects(p.effects[:0], parent, p.rows.Before(), p.rows.After())
	defer clear(p.effects) // they refer to the rows event
	for _, e := range p.effects {
		n, told := p.describeEffect(parent, e)
		if !told {
			e.Where = nil
		}
		err := p.snapshots.Cascade(ctx, e)
		if err == nil && told {
			told, err = p.notify(ctx, step, n)
		}
		if err == nil && !told {
			err = p.stale(ctx, step, e.Table, event.ReasonCascade)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// describeEffect reports false if consumers could not tell the rows by a notice.
func (p *producer) describeEffect(parent *row.Table, e cascade.Effect) (n event.Notice, ok bool) {
	n = event.Notice{Notice: event.Cascade, DB: e.Table.DB, Table: e.Table.Name, Action: event.Delete}
	n.Where, ok = p.encodeTerms(parent, e.Table, e.Where)
	if ok && e.Set != nil {
		n.Action = event.Update
		n.Set, ok = p.encodeTerms(parent, e.Table, e.Set)
	}
	return n, ok
}

// encodeTerms writes values of a parent's columns as the child's events would have them.
func (p *producer) encodeTerms(parent *row.Table, child schema.Name, terms []cascade.Term) (object []byte, ok bool) {
	rules := p.rules.Load()
	table := &row.Table{DB: child.DB, Name: child.Name}
	var values []row.Value
	for _, t := range terms {
		column := parent.Columns[t.From]
		from := record.Column{DB: parent.DB, Table: parent.Name, Name: column.Name}
		if !rules.Matchable(record.Column{DB: child.DB, Table: child.Name, Name: t.Name}, from) {
			return nil, false
		}
		column.Name = t.Name
		table.Columns = append(table.Columns, column)
		values = append(values, t.Value)
	}
	shaped := rules.Table(table)
	_, values = shaped.Apply(nil, values)
	object, err := p.own.Table(shaped.Shaped).AppendImage(nil, values)
	return object, len(terms) > 0 && err == nil
}

// cascadeBlindly takes a table whose changed rows are not known.
func (p *producer) cascadeBlindly(ctx context.Context, step *binlog.Step, parent schema.Name) error {
	graph, err := p.graph(step)
	for _, table := range graph.Descendants(parent) {
		if err == nil {
			err = p.stale(ctx, step, table, event.ReasonCascade)
		}
	}
	return err
}
