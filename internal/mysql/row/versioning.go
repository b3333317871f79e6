package row

import (
	"fmt"
	"slices"
)

// MariaDB keeps the past rows of a system-versioned table in that table, and logs them like any others. A row is
// current for as long as its end is the last time that a TIMESTAMP can hold.

// Versioning describes a system-versioned table. It is zero for any other.
type Versioning struct {
	// End indexes the column with the row's end. It is never the first, unless Declared is set.
	End int `json:",omitempty"`
	// Declared is set if the table's definition has the two columns of its period. Otherwise they are its last, and hidden.
	Declared bool `json:",omitempty"`
}

// isOpenEnd recognises the end of a current row, as it is before MariaDB 11.5 and from then on.
func isOpenEnd(v *Value) bool {
	end := Calendar(v.Num)
	return v.Kind == Timestamp && (end == NewCalendar(2038, 1, 19, 3, 14, 7, 999999) || end == NewCalendar(2106, 2, 7, 6, 28, 15, 999999))
}

// version makes t the table that SELECT shows.
func (t *Table) version(v Versioning) {
	if v == (Versioning{}) {
		return
	}
	t.rowEnd = &v.End
	t.Key = slices.DeleteFunc(slices.Clone(t.Key), func(i int) bool { return i == v.End })
	if !v.Declared {
		t.Columns = t.Columns[:v.End-1]
	}
}

// settleOp works out what the row that has been read is to a SELECT. It reports false if it is nothing.
func (r *Rows) settleOp() bool {
	r.op = r.logged
	if r.table.rowEnd == nil {
		return true
	}
	// A partial image leaves out an end that stays as it is, or that no key needs.
	isCurrent := func(m *image, otherwise bool) bool {
		if m.logged == nil {
			return false
		}
		if end := &m.values[*r.table.rowEnd]; end.Kind != Absent {
			return isOpenEnd(end)
		}
		return otherwise
	}
	was := isCurrent(&r.before, true)
	is := isCurrent(&r.after, was || r.logged == Insert)
	switch {
	case was && !is:
		r.op = Delete
	case is && !was:
		r.op = Insert
	}
	return was || is
}

// MayDiffer reports whether a table of MariaDB's may be something that even full metadata does not show: a sequence,
// system-versioned or, if native is set, one with native types.
func (t *Table) MayDiffer(native bool) bool {
	times := 0
	for _, c := range t.Columns {
		if c.canBoundPeriod() {
			times++
		}
	}
	return times >= 2 || t.looksLikeSequence() || native && t.MayHaveNativeTypes()
}

// MayHaveNativeTypes reports whether any column is logged as a UUID, an address or JSON would be.
func (t *Table) MayHaveNativeTypes() bool {
	const longText = 4
	return slices.ContainsFunc(t.fields, func(f field) bool {
		return f.Type == TypeBinary && (f.Length == 16 || f.Length == 4) || f.Type == TypeText && f.prefix == longText
	})
}

func (c *Column) canBoundPeriod() bool { return c.Type == TypeTimestamp && c.Scale == 6 && !c.Nullable }

func (t *Table) looksLikeSequence() bool {
	names := []string{
		"next_not_cached_value", "minimum_value", "maximum_value", "start_value", "increment", "cache_size", "cycle_option", "cycle_count",
	}
	return len(t.Key) == 0 && slices.EqualFunc(t.Columns, names, func(c Column, name string) bool { return c.Name == name })
}

// Infer completes t's own definition where nothing else is known of the table. It goes by the names that the server
// gives to the columns of a sequence and of an undeclared period. The error says what it cannot tell.
func (t *Table) Infer(def Definition) (Definition, error) {
	def.Sequence = t.looksLikeSequence()
	end := len(t.Columns) - 1
	is := func(i int, name string) bool {
		return i > 0 && t.Columns[i].Name == name && t.Columns[i].canBoundPeriod()
	}
	switch {
	case is(end-1, "row_start") && is(end, "row_end") && (len(t.Key) == 0 || slices.Contains(t.Key, end)):
		def.Versioning = Versioning{End: end}
	case len(t.Key) > 1 && t.Columns[t.Key[len(t.Key)-1]].canBoundPeriod() && t.MayDiffer(false):
		return def, fmt.Errorf("rows of table %q were published as stored, with past versions if it is system-versioned", t.DB+"."+t.Name)
	}
	return def, nil
}
