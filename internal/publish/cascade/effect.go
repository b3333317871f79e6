package cascade

import (
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
)

// Effect is what a change of a row does to a selected table.
type Effect struct {
	Table schema.Name
	// Where says which rows are changed. It is nil if that is not known.
	Where []Term
	// Set holds the columns that an update sets, and is nil for a delete. Their values count only beside a Where.
	Set []Term
}

// Term is a column of the effect's table, with a value.
type Term struct {
	Name string
	// From indexes the column of the changed row that the value is from.
	From  int
	Value row.Value
}

// Effects appends those of a delete, or of an update if after is not nil.
func (g *Graph) Effects(dst []Effect, parent *row.Table, before, after []row.Value) []Effect {
	w := walk{graph: g, parent: parent, effects: dst}
	name := schema.Name{DB: parent.DB, Name: parent.Name}
	for _, e := range g.edges(name) {
		if change, ok := w.asSeenBy(e, before, after); ok {
			w.pass(e, change)
		}
	}
	return w.effects
}

// walk follows one row's change down the keys.
type walk struct {
	graph   *Graph
	parent  *row.Table
	effects []Effect
	passed  []passage
}

type passage struct {
	edge             *edge
	deletes, inexact bool
}

// asSeenBy describes the change by the columns that a key refers to. It reports false if no row can have referred to them.
func (w *walk) asSeenBy(e *edge, before, after []row.Value) (change Effect, ok bool) {
	exact := len(e.Referenced) == len(e.Columns)
	for _, name := range e.Referenced {
		i := slices.IndexFunc(w.parent.Columns, func(c row.Column) bool { return strings.EqualFold(c.Name, name) })
		switch {
		case i < 0:
			exact = false
			change.Set = append(change.Set, Term{Name: name})
			continue
		case before[i].Kind == row.Null:
			return change, false
		case after != nil && after[i].Kind != row.Absent && !after[i].Equal(&before[i]):
			change.Set = append(change.Set, Term{Name: name, From: i, Value: after[i]})
		}
		exact = exact && before[i].Kind != row.Absent
		change.Where = append(change.Where, Term{Name: name, From: i, Value: before[i]})
	}
	if !exact {
		change.Where = nil
	}
	if after == nil {
		change.Set = nil
	}
	return change, after == nil || change.Set != nil
}

// pass takes a change of the parent of one key to its child, and on from there.
func (w *walk) pass(e *edge, change Effect) {
	effect := Effect{Table: e.child, Set: e.translate(change.Set)}
	rule := e.OnDelete
	if change.Set != nil {
		rule = e.OnUpdate
	}
	if rule == "" || change.Set != nil && effect.Set == nil {
		return
	}
	effect.Where = w.where(e, change.Where)
	if rule == schema.SetNull {
		effect.Set = nil
		for i, name := range e.Columns {
			null := Term{Name: e.spelt(name), Value: row.Value{Kind: row.Null}}
			if len(effect.Where) > 0 {
				null.From = effect.Where[min(i, len(effect.Where)-1)].From
			}
			effect.Set = append(effect.Set, null)
		}
	}
	// A generated column can follow from those that are set.
	if effect.Set != nil && slices.ContainsFunc(e.table.Columns, func(c schema.Column) bool { return c.Generated != "" }) {
		effect.Where = nil
	}
	// Keys can lead in a circle. Going round once more without a Where ends the walk.
	this := passage{edge: e, deletes: effect.Set == nil}
	if effect.Where == nil || slices.Contains(w.passed, this) {
		effect.Where, this.inexact = nil, true
	}
	if slices.Contains(w.passed, this) {
		return
	}
	w.passed = append(w.passed, this)
	if w.graph.selected(e.child) {
		w.effects = append(w.effects, effect)
	}
	for _, next := range w.graph.edges(e.child) {
		w.pass(next, effect)
	}
}

// translate gives those of a parent's terms that the key refers to the names of the child's columns.
func (e *edge) translate(terms []Term) []Term {
	var translated []Term
	for _, t := range terms {
		i := slices.IndexFunc(e.Referenced, func(name string) bool { return strings.EqualFold(name, t.Name) })
		if i >= 0 && i < len(e.Columns) {
			t.Name = e.spelt(e.Columns[i])
			translated = append(translated, t)
		}
	}
	return translated
}

// spelt returns a column's name as the child's rows have it.
func (e *edge) spelt(name string) string {
	if c := e.table.Column(name); c != nil {
		return c.Name
	}
	return name
}

// where returns the terms that match just the children of the rows that match a parent's terms, or nil.
func (w *walk) where(e *edge, parents []Term) []Term {
	terms := e.translate(parents)
	if e.Doubtful || len(terms) < len(parents) {
		return nil
	}
	for _, name := range e.Columns {
		c := e.table.Column(name)
		i := slices.IndexFunc(terms, func(t Term) bool { return strings.EqualFold(t.Name, name) })
		// A row with NULL in any column of the key has no parent, and stays.
		if c == nil || i < 0 && !c.NotNull || i >= 0 && !w.comparesByBytes(terms[i].From, c) {
			return nil
		}
	}
	return terms
}

// isExact recognises the collations of UTF-8, Latin-1 and ASCII under which texts are equal only if their bytes are.
func isExact(collation uint64) bool {
	return slices.Contains([]uint64{309, 1070, 1071, 1089, 1107}, collation)
}

// isPadded recognises those that ignore only trailing spaces.
func isPadded(collation uint64) bool { return slices.Contains([]uint64{46, 47, 65, 83}, collation) }

// comparesByBytes reports whether the values of a child's column that equal one of the parent's are published just as that is.
func (w *walk) comparesByBytes(from int, child *schema.Column) bool {
	switch parent := w.parent.Columns[from]; parent.Type {
	case row.TypeChar, row.TypeVarChar, row.TypeText:
		collation := w.parent.Collation(from)
		bothChar := parent.Type == row.TypeChar && child.Type == "char" // which has no trailing spaces
		return bothChar && isPadded(collation) || isExact(collation) && (parent.Type == row.TypeChar) == (child.Type == "char")
	case row.TypeBinary:
		return child.Native() != 0 || parent.Native == 0 && child.Type == "char" && child.Length == parent.Length
	case row.TypeVarBinary:
		return child.Type == "varchar"
	case row.TypeEnum, row.TypeSet, row.TypeFloat, row.TypeDouble:
		return false
	default:
		return child.Scale == parent.Scale
	}
}
