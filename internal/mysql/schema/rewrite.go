package schema

import (
	"slices"
)

// Rewritten lists the tables in whose rows a logged statement may change what SELECT shows, or the key that names them.
// Call it before the statement is followed. It leaves out dropped columns, and tables that are created, renamed or dropped.
func (s *State) Rewritten(sql string, in Session) []Name {
	in.LowerCase = s.server.LowerCase
	ops, err := parse(sql, in)
	var names []Name
	for _, op := range ops {
		if op.kind != alterTable || op.edit == nil {
			continue
		}
		old, _ := s.Get(op.name)
		if err != nil || in.Failed || op.edit.rewrites(old.Table, s, op, in) {
			names = append(names, op.name)
		}
	}
	return names
}

// rewrites takes the table's old definition, which may be nil.
func (e *edit) rewrites(old *Table, s *State, op operation, in Session) bool {
	discards := e.engine == "blackhole" || e.engine != "" && old != nil && old.Engine == "blackhole"
	if e.movesRows || discards || e.renamesColumns() || slices.ContainsFunc(e.columns, func(c columnSpec) bool { return e.fills(c, old) }) {
		return true
	}
	redefines := slices.ContainsFunc(e.columns, func(c columnSpec) bool { return c.replaces != "" })
	redefines = redefines || e.convertTo != ""
	if old == nil {
		return redefines || find(e.droppedIndexes, primaryName) >= 0
	}
	mayRekey := len(old.Key) > 0 && len(e.indexes)+len(e.droppedIndexes)+len(e.droppedConstraints)+len(e.droppedColumns) > 0
	if !redefines && !mayRekey {
		return false
	}
	f := follower{state: s, session: in}
	altered, err := f.edit(old, op)
	// A copy would keep a row under its old key, beside the same row under the new one.
	if err != nil || len(old.Key) > 0 && !slices.EqualFunc(old.Key, altered.Key, sameName) {
		return true
	}
	return slices.ContainsFunc(old.Columns, func(c Column) bool {
		at := altered.column(c.Name)
		if at < 0 {
			return false
		}
		// An expression is not kept, so one that is given again may be another.
		redefined := slices.ContainsFunc(e.columns, func(spec columnSpec) bool { return sameName(spec.replaces, c.Name) })
		return redefined && altered.Columns[at].Generated != "" || !altered.Columns[at].holds(&c, in.isStrict())
	})
}

// fills reports whether a clause adds a column in which the rows get anything but NULL, or lose what they had under its name.
func (e *edit) fills(c columnSpec, old *Table) bool {
	if c.replaces != "" || c.conditional && old != nil && old.column(c.Name) >= 0 {
		return false
	}
	former := old != nil && slices.ContainsFunc(old.Former, func(name string) bool { return sameName(name, c.Name) })
	return c.NotNull || c.hasDefault || c.Generated != "" || former || find(e.droppedColumns, c.Name) >= 0
}

func (ed *editor) noteFormerColumns() {
	const most = 64
	if ed.copies {
		return
	}
	former := slices.Clone(ed.old.Former)
	for i, name := range ed.newNames {
		if name == "" {
			former = append(former, ed.old.Columns[i].Name)
		}
	}
	former = slices.DeleteFunc(former, func(name string) bool { return ed.new.column(name) >= 0 })
	if len(former) > 0 {
		ed.new.Former = former[max(len(former)-most, 0):]
	}
}

// holds reports whether every value of an old column stays as it is in c. In strict mode, the server refuses most that would not.
func (c *Column) holds(old *Column, strict bool) bool {
	switch {
	case c.AutoIncrement && !old.AutoIncrement, c.Native() != old.Native():
		return false
	case c.NotNull && !old.NotNull && (!strict || c.Type == "timestamp"):
		return false
	case c.isInteger() && old.isInteger():
		wider := columnTypes[c.Type].size - columnTypes[old.Type].size
		return strict || c.Unsigned == old.Unsigned && wider >= 0 || old.Unsigned && wider > 0
	case c.hasCharset() != old.hasCharset():
		return false
	case c.hasCharset() && c.Charset != old.Charset && (c.Charset != utf8mb4 || old.Charset == binary):
		return false
	case c.hasLabels() || old.hasLabels():
		// A SET shows its members in the order of its labels.
		kept := slices.DeleteFunc(slices.Clone(c.Labels), func(l Label) bool { return !slices.Contains(old.Labels, l) })
		return c.Type == old.Type && len(kept) == len(old.Labels) && (c.Type == "enum" || slices.Equal(kept, old.Labels))
	case c.hasCharset():
		return c.holdsText(old)
	case c.Type == "decimal" || c.Type == "bit":
		return c.Type == old.Type && c.Scale == old.Scale && (strict || c.Length >= old.Length && (!c.Unsigned || old.Unsigned))
	}
	return c.Type == old.Type && c.Scale == old.Scale && c.Length == old.Length && c.Rounds == old.Rounds
}

func (c *Column) isInteger() bool {
	return slices.Contains([]string{"tinyint", "smallint", "mediumint", "int", "bigint"}, c.Type)
}

// holdsText heeds that a CHAR drops trailing spaces, and that a BINARY is filled up with zeros.
func (c *Column) holdsText(old *Column) bool {
	if c.Type == "char" {
		return old.Type == "char" && (c.Length == old.Length || c.Length > old.Length && c.Charset != binary)
	}
	characters := func(c *Column) int64 {
		if c.isText() {
			return c.textCapacity()
		}
		return int64(c.Length)
	}
	if c.isText() && (!old.isText() || c.Charset != old.Charset) {
		growth := int64(maxCharBytes(c.Charset))
		if old.isText() && isUTF8(old.Charset) {
			growth = 1
		}
		return c.Type == "longtext" || characters(c)/growth >= characters(old)
	}
	return characters(c) >= characters(old)
}
