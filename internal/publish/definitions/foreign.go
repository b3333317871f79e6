package definitions

import (
	"slices"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/publish/cascade"
)

// unproved is what the catalogue says of a table that is in doubt, if that cannot be shown to hold here.
type unproved struct {
	table *schema.Table // nil if the catalogue does not give it either
	// until is the later transaction that stands in the way, or zero.
	until gtid.GTID
}

// Graph returns the foreign keys at transaction g.
func (t *Tracker) Graph(g gtid.GTID) (*cascade.Graph, error) {
	if err := t.Load(); err != nil || t.graph != nil {
		return t.graph, err
	}
	var tables, doubtful []schema.Change
	for c := range t.state.Unordered() {
		if c.Table == nil || slices.ContainsFunc(c.Table.ForeignKeys, func(k schema.ForeignKey) bool { return k.Doubtful }) {
			doubtful = append(doubtful, c)
		} else {
			tables = append(tables, c)
		}
	}
	for _, c := range doubtful {
		table, err := t.settle(g, c)
		if err != nil {
			return nil, err
		}
		if table != nil {
			tables = append(tables, schema.Change{Name: c.Name, Table: table})
		}
	}
	selected := t.selection()
	t.graph = cascade.NewGraph(slices.Values(tables), t.state.Key, func(n schema.Name) bool { return selected.Match(n.DB, n.Name) })
	return t.graph, nil
}

// IsParent reports whether foreign keys lead from a table to a selected one.
func (t *Tracker) IsParent(g gtid.GTID, name schema.Name) (bool, error) {
	graph, err := t.Graph(g)
	return graph.IsParent(name), err
}

// settle asks the catalogue for a table whose foreign keys are in doubt. It returns the best that is known, or nil.
func (t *Tracker) settle(g gtid.GTID, held schema.Change) (*schema.Table, error) {
	last, asked := t.unproved[held.Name]
	if !asked || !last.until.IsZero() && t.read.Contains(last.until) {
		present, err := t.present(g, held.Name)
		if err != nil {
			return nil, err
		}
		last = unproved{}
		if present.Table != nil {
			last.until, err = t.changedAfter(g, held.Name)
			if err != nil {
				return nil, err
			}
			// A definition that rows were read under is replaced only by one that reads them alike.
			if last.until.IsZero() && (held.Table == nil || present.Table.ReadsLike(held.Table) && present.Table.Exact()) {
				t.found(present)
				return present.Table, nil
			}
			last.table = present.Table.Doubted()
		}
		t.unproved[held.Name] = last
	}
	if held.Table != nil {
		return held.Table, nil
	}
	return last.table, nil
}

// changedAfter returns a transaction after g that may change a table or its foreign keys, or zero.
func (t *Tracker) changedAfter(g gtid.GTID, name schema.Name) (gtid.GTID, error) {
	s, touched, err := t.touchedAfter(g, name)
	if !touched {
		s = t.catalogue.ahead.rekeyed[name]
	}
	if s.transaction.IsZero() || t.read.Contains(s.transaction) {
		return gtid.GTID{}, err
	}
	return s.transaction, err
}

func (t *Tracker) selection() filter.Filter {
	if t.Source.FoldsNames() {
		return t.Config.Tables.Fold()
	}
	return t.Config.Tables
}

// Rewritten lists the tables whose rows a statement may change. Call it before Follow.
func (t *Tracker) Rewritten(g gtid.GTID, sql string, in schema.Session) ([]schema.Name, error) {
	if err := t.prepare(g); err != nil {
		return nil, err
	}
	return t.state.Rewritten(sql, in), nil
}
