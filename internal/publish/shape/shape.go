// Package shape leaves columns and operations out of the stream, and masks values.
//
// Invariants:
//   - A shaped table and its rows take the place of the real ones before anything
//     is formatted, so no format, key, object or error can show what is hidden.
//   - A key is published whole or not at all.
//   - A hash does not depend on the format, so a consumer with the hash key can compute it.
package shape

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/publish/format"
)

// Rules applies the settings under shape.
type Rules config.Shape

func matches(patterns []filter.Member, db, table, name string, fold bool) bool {
	return slices.ContainsFunc(patterns, func(p filter.Member) bool { return p.MatchName(name) && p.MatchTable(db, table, fold) })
}

// Omits reports whether a table's events of one kind are left out.
// Set fold for a server that ignores the case of tables' names.
func (r Rules) Omits(db, table string, op row.Op, fold bool) bool {
	return matches(r.OmitOps, db, table, op.String(), fold)
}

type action uint8

const (
	keep action = iota
	omit
	mask
	keyedHash
)

// actionFor ignores case on any server, since hiding too much does less harm than hiding too little.
func (r Rules) actionFor(db, table, column string) action {
	for i, patterns := range [][]filter.Member{r.Omit, r.Mask, r.Hash} {
		if matches(patterns, db, table, column, true) {
			return omit + action(i)
		}
	}
	return keep
}

// Hides reports whether the values of any of a table's columns must appear nowhere.
func (r Rules) Hides(db, table string, columns ...string) bool {
	return slices.ContainsFunc(columns, func(c string) bool { return r.actionFor(db, table, c) != keep })
}

// Table shapes one table's rows, for one goroutine.
type Table struct {
	// Shaped is the table as it is published.
	Shaped *row.Table

	columns []column // of Shaped; nil if nothing is hidden
	mask    []byte
	mac     hash.Hash

	before, after []row.Value
	digests, text []byte
}

type column struct {
	from   int // among the columns of the real table
	scale  int
	action action
}

// Table prepares for the rows of t. Whatever the rules, it leaves out the hidden row id of Aliyun RDS.
func (r Rules) Table(t *row.Table) *Table {
	if !slices.ContainsFunc(t.Columns, func(c row.Column) bool { return c.IsRowID() || r.Hides(t.DB, t.Name, c.Name) }) {
		return &Table{Shaped: t}
	}
	s := &Table{
		Shaped:  &row.Table{DB: t.DB, Name: t.Name},
		columns: []column{},
		mask:    []byte(r.MaskText),
		mac:     hmac.New(sha256.New, r.HashKey),
	}
	for i, c := range t.Columns {
		a := r.actionFor(t.DB, t.Name, c.Name)
		if a == omit || c.IsRowID() {
			continue
		}
		s.columns = append(s.columns, column{from: i, scale: c.Scale, action: a})
		if a != keep {
			c = row.Column{Name: c.Name, Type: row.TypeText}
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
	s.digests = s.digests[:0]
	if row.Size(before)+row.Size(after) > keepRow {
		// Otherwise every table would keep its last large event alive.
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
	start := len(s.digests)
	s.digests = hex.AppendEncode(s.digests, s.text)
	return s.digests[start:]
}
