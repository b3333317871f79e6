package definitions

import (
	"fmt"
	"iter"
	"slices"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
)

// This file has what even a source with full row metadata needs definitions for.

// Complete adds to a table map's own definition whether the table is a sequence or system-versioned, and its native types.
// If that cannot be found out, it halts only for native types.
func (t *Tracker) Complete(g gtid.GTID, m *row.TableMap, opening binlog.Opening, own *row.Table) (row.Definition, error) {
	def, err := m.Definition()
	if err == nil {
		err = t.prepare(g)
	}
	if err != nil {
		return def, err
	}
	name := t.state.Key(schema.Name{DB: m.DB, Name: m.Name})
	fits := func() bool {
		held := t.held(name).Table
		if held == nil {
			return false
		}
		heldDef, misfit := held.Definition(m)
		return misfit == nil && slices.EqualFunc(heldDef.Columns, def.Columns, func(a, b row.ColumnDefinition) bool { return a.Name == b.Name })
	}
	if !fits() {
		_, err = t.lookUp(g, m, opening, "the binlog does not show all of it")
	}
	switch {
	case fault.Of(err).Component != "":
		return def, err
	case err != nil && t.Reader.NativeTypes && own.MayHaveNativeTypes():
		return def, fmt.Errorf("nats.mariadb_native_types needs the types of columns, but %w", err)
	case err != nil:
		return Infer(m, own, t.Report)
	}
	t.held(name).Table.Complete(&def)
	return def, nil
}

// Infer is Complete for a table whose definition cannot be had.
func Infer(m *row.TableMap, own *row.Table, report func(string)) (row.Definition, error) {
	def, err := m.Definition()
	if err != nil {
		return def, err
	}
	def, doubt := own.Infer(def)
	if doubt != nil {
		report(doubt.Error() + "; to tell, the account needs SELECT or REFERENCES on it")
	}
	return def, nil
}

// Held returns a table's definition after the last statement, or nil.
func (t *Tracker) Held(name schema.Name) *schema.Table {
	if t.history == nil {
		return nil
	}
	held, _ := t.state.Get(name)
	return held.Table
}

// Tables yields all that is known after the last statement.
func (t *Tracker) Tables() iter.Seq[schema.Change] {
	if t.history == nil {
		return nil
	}
	return t.state.All()
}

// removed is what the last statement has taken away.
type removed struct {
	// tables lists those of the database that it has dropped. whole is set if that had no others.
	tables    []string
	whole     bool
	sequences []schema.Name
}

// noteRemoved comes before a change is applied.
func (t *Tracker) noteRemoved(c schema.Change) {
	old, listed := t.state.Get(c.Name)
	if old.Table != nil && old.Table.Sequence {
		t.removed.sequences = append(t.removed.sequences, old.Name)
	}
	if !c.Dropped || c.Name.Name != "" {
		return
	}
	t.removed.whole = listed && old.Unknown == "" && !old.Partial
	for _, table := range t.state.Tables(c.Name.DB) {
		if table.Table == nil || !table.Table.Sequence {
			t.removed.tables = append(t.removed.tables, table.Name.Name)
		}
	}
}

// Dropped lists the tables of the database that the last statement has dropped, and reports whether those were all.
func (t *Tracker) Dropped() (tables []string, all bool) { return t.removed.tables, t.removed.whole }

// IsSequence reports whether the last statement has left a sequence under a name, or has taken one from it.
func (t *Tracker) IsSequence(name schema.Name) bool {
	if held := t.Held(name); held != nil {
		return held.Sequence
	}
	return t.history != nil && slices.Contains(t.removed.sequences, t.state.Key(name))
}
