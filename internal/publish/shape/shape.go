// Package shape decides what is published of a row: it leaves out columns and operations, and masks values.
// It follows hidden values through DDL into other columns, which are then hidden by descent.
//
// Invariants:
//   - A shaped table and its rows take the place of the real ones before anything
//     is formatted, so no format, key, object or error can show what is hidden.
//   - A key is published whole or not at all.
//   - A column that may hold a hidden one's values is hidden too, from the statement that makes it on, and for good.
//   - A hash does not depend on the format, so a consumer with the hash key can compute it.
package shape

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/publish/format"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// Table shapes one table's rows, for one goroutine.
type Table struct {
	// Shaped is the table as it is published.
	Shaped *row.Table

	columns []column // of Shaped; nil if nothing is hidden
	mask    []byte
	mac     hash.Hash

	before, after []row.Value
	// arena holds the values that Apply has made.
	arena, text []byte
}

type column struct {
	from   int // among the columns of the real table
	scale  int
	action action
	native row.Native // zero unless the value is converted
}

// Table prepares for the rows of t. Whatever the rules, it leaves out the hidden row id of Aliyun RDS.
func (r *Rules) Table(t *row.Table) *Table {
	differs := func(c row.Column) bool {
		return c.IsRowID() || r.native && c.Native != 0 || r.Hides(t.DB, t.Name, c.Name)
	}
	if !slices.ContainsFunc(t.Columns, differs) {
		return &Table{Shaped: t}
	}
	s := &Table{
		Shaped:  &row.Table{DB: t.DB, Name: t.Name},
		columns: []column{},
		mask:    []byte(r.MaskText),
		mac:     hmac.New(sha256.New, r.HashKey),
	}
	for i, c := range t.Columns {
		name := record.Column{DB: t.DB, Table: t.Name, Name: c.Name}
		a := r.actionFor(name)
		// A mask gives all rows one key, so a key gets one only where a setting asks for that.
		if a == omit || c.IsRowID() || a == mask && r.byName(name) != mask && slices.Contains(t.Key, i) {
			continue
		}
		if !r.native {
			c.Native = 0
		}
		s.columns = append(s.columns, column{from: i, scale: c.Scale, action: a, native: c.Native})
		if a != keep {
			c = row.Column{Name: c.Name, Type: row.TypeText}
		} else if c.Native != 0 {
			c = row.Column{Name: c.Name, Type: c.Native.Type(), Nullable: c.Nullable}
		}
		s.Shaped.Columns = append(s.Shaped.Columns, c)
	}
	for _, i := range t.Key {
		s.Shaped.Key = append(s.Shaped.Key, slices.IndexFunc(s.columns, func(c column) bool { return c.from == i }))
	}
	// If a key column is omitted, the others would make different rows look like one.
	if slices.Contains(s.Shaped.Key, -1) {
		s.Shaped.Key = nil
	}
	s.before = make([]row.Value, len(s.columns))
	s.after = make([]row.Value, len(s.columns))
	return s
}

// keepRow is the size of the largest row that a Table still refers to after Apply.
const keepRow = 16 << 10

// Size estimates the bytes of memory that s adds to the table that it shapes.
func (s *Table) Size() int {
	const perTable, perColumn = 256, 24 + 2*40
	if s.columns == nil {
		return perTable
	}
	return perTable + s.Shaped.Size() + perColumn*len(s.columns) + keepRow
}

// Apply returns the images as they are published. Either may be nil. They are valid until the next call.
func (s *Table) Apply(before, after []row.Value) (_, _ []row.Value) {
	if s.columns == nil {
		return before, after
	}
	s.arena = s.arena[:0]
	if row.Size(before)+row.Size(after) > keepRow {
		// Otherwise every table would keep its last large event alive.
		defer func() { s.arena = nil }()
		return s.image(make([]row.Value, len(s.columns)), before), s.image(make([]row.Value, len(s.columns)), after)
	}
	return s.image(s.before, before), s.image(s.after, after)
}

func (s *Table) image(dst, src []row.Value) []row.Value {
	if src == nil {
		return nil
	}
	for i, c := range s.columns {
		v := src[c.from]
		if c.native != 0 && c.action != mask {
			v, s.arena = c.native.Convert(v, s.arena)
		}
		switch {
		case v.Kind == row.Absent:
		case c.action == mask:
			v = row.Value{Kind: row.Text, Bytes: s.mask}
		case c.action == keyedHash && v.Kind != row.Null:
			v = row.Value{Kind: row.Text, Bytes: s.digest(&v, c.scale)}
		}
		dst[i] = v
	}
	return dst
}

// digest hashes what a consumer with the hash key can hash too. For a string, that is its own
// bytes. For any other value, it is the text in binlogd's own format, without quotes.
func (s *Table) digest(v *row.Value, scale int) []byte {
	s.mac.Reset()
	switch v.Kind.Converted() {
	case row.Text, row.Enum, row.Binary, row.JSON:
		v.Pieces(func(piece []byte) { _, _ = s.mac.Write(piece) })
	default:
		text := format.AppendValue(s.text[:0], v, scale)
		if cap(text) <= keepRow {
			s.text = text
		}
		if text[0] == '"' {
			text = text[1 : len(text)-1]
		}
		_, _ = s.mac.Write(text)
	}
	s.text = s.mac.Sum(s.text[:0])
	start := len(s.arena)
	s.arena = hex.AppendEncode(s.arena, s.text)
	return s.arena[start:]
}
