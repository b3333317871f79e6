package schema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/binlogd/binlogd/internal/mysql/row"
)

// The columns that MariaDB adds to a table, and does not show.
const (
	hiddenRowStart   = "row_start"
	hiddenRowEnd     = "row_end"
	hiddenHashPrefix = "DB_ROW_HASH_"
)

// loggedColumns returns the columns of the table's rows in the binlog. The last hashes of them are those of long unique keys.
func (t *Table) loggedColumns() (columns []Column, hashes int) {
	columns = slices.Clip(t.Columns)
	if t.Versioned && t.generated(RowEnd) < 0 {
		columns = append(columns,
			Column{Name: hiddenRowStart, Type: "timestamp", Scale: 6, NotNull: true},
			Column{Name: hiddenRowEnd, Type: "timestamp", Scale: 6, NotNull: true})
	}
	n := 1
	for _, x := range t.Indexes {
		if !x.Hash {
			continue
		}
		for t.column(hiddenHashPrefix+strconv.Itoa(n)) >= 0 {
			n++
		}
		columns = append(columns, Column{Name: hiddenHashPrefix + strconv.Itoa(n), Type: "bigint", Unsigned: true})
		n++
		hashes++
	}
	return columns, hashes
}

// Definition checks t against a table map, and returns what full metadata would give. The error says what differs.
func (t *Table) Definition(m *row.TableMap) (row.Definition, error) {
	columns, hashes := t.loggedColumns()
	if len(columns) != len(m.Columns) {
		return row.Definition{}, fmt.Errorf("the definition has %d columns, and the binlog %d", len(columns), len(m.Columns))
	}
	def := row.Definition{Columns: make([]row.ColumnDefinition, len(columns))}
	for i, c := range columns {
		if i >= len(columns)-hashes {
			c.NotNull = !m.Columns[i].Nullable // it depends on the key's columns and on the version
		}
		def.Columns[i] = c.definition(m.Columns[i], m.Dialect())
		if err := cmp.Or(c.checkLayout(m.Columns[i], m.Dialect()), checkMetadata(def.Columns[i], m, i)); err != nil {
			return row.Definition{}, fmt.Errorf("column %d, %s %s, %w", i+1, c.Name, c.typeSQL(), err)
		}
	}
	for _, name := range t.Key {
		def.Key = append(def.Key, slices.IndexFunc(columns, func(c Column) bool { return c.Name == name }))
	}
	t.Complete(&def)
	return def, nil
}

// Complete adds to a definition that t fits what even full metadata does not show.
func (t *Table) Complete(def *row.Definition) {
	def.Sequence = t.Sequence
	for i, c := range t.Columns {
		def.Columns[i].Native = c.Native()
	}
	switch end := t.generated(RowEnd); {
	case t.Versioned && end < 0:
		def.Versioning = row.Versioning{End: len(t.Columns) + 1}
	case t.Versioned && t.Columns[end].Type == "timestamp":
		def.Versioning = row.Versioning{End: end, Declared: true}
	}
}

// Native returns the column's type if that is one of MariaDB's own, and otherwise zero.
func (c *Column) Native() row.Native {
	switch {
	case c.Type == "uuid":
		return row.NativeUUID
	case c.Type == "inet4", c.Type == "inet6":
		return row.NativeInet
	case c.Type == "longtext" && c.JSON && c.Charset != binary:
		return row.NativeJSON
	}
	return 0
}

// VersionedByTransaction reports whether MariaDB stamps the table's rows with transaction ids. It logs their changes only as statements.
func (t *Table) VersionedByTransaction() bool {
	end := t.generated(RowEnd)
	return end >= 0 && t.Columns[end].Type == "bigint"
}

func (c *Column) definition(logged row.LoggedColumn, d row.Dialect) row.ColumnDefinition {
	const utf8mb3Collation = 33
	def := row.ColumnDefinition{
		Name:     c.Name,
		Unsigned: c.Unsigned || c.Type == "year" && !d.YearLacksSign,
		Point:    c.Type == "point",
		Virtual:  c.Generated == Virtual && c.Type == "json" && d.SpoilsVirtualJSON,
		Charset:  c.Charset,
		Inexact:  c.Inexact,
	}
	switch t := c.logged(); {
	case c.Charset == utf8mb3:
		def.Charset = cmp.Or(d.Charsets[utf8mb3Collation], utf8mb3)
	case c.Charset == "" && (t == row.TypeChar || t == row.TypeVector || t == row.TypeGeometry && d.MariaDB):
		def.Charset = binary
	}
	for _, label := range c.Labels {
		def.Labels = append(def.Labels, []byte(label))
	}
	if logged.OldTemporal && d.MariaDB {
		def.Scale, def.HasScale = c.Scale, true
	}
	return def
}

// layout is what every table map says of a column's type.
type layout struct {
	logged        row.Type
	length, scale int
	// size is the bytes of an ENUM or SET, or those of the length before a TEXT.
	size int
}

func (c *Column) layout(mariaDB bool) layout {
	const floatBytes = 4
	l := layout{logged: c.logged(), length: c.Length, scale: c.Scale}
	switch {
	case c.isShortString():
		l.length *= maxCharBytes(c.Charset)
		if c.Compressed {
			l.length++ // for its header
		}
	case l.logged == row.TypeChar:
		l.length = columnTypes[c.Type].size
	case c.isText():
		l.size = columnTypes[c.Type].size
	case c.hasLabels():
		l.size = c.labelBytes()
	case c.Type == "vector" && mariaDB:
		l.logged, l.length = row.TypeVarChar, c.Length*floatBytes
	case c.Type == "vector":
		l.length = 0
	}
	return l
}

// labelBytes returns the size of an ENUM's or SET's value.
func (c *Column) labelBytes() int {
	n := len(c.Labels)
	switch {
	case c.Type == "enum" && n < 256:
		return 1
	case c.Type == "enum":
		return 2
	case n > 32:
		return 8
	}
	return (n + 7) / 8
}

func (c *Column) checkLayout(logged row.LoggedColumn, d row.Dialect) error {
	want := c.layout(d.MariaDB)
	switch {
	case logged.Type != want.logged:
		return fmt.Errorf("is of the type %s in the binlog", typeName(logged.Type))
	case logged.Length != want.length:
		return fmt.Errorf("has the length %d in the binlog, not %d", logged.Length, want.length)
	case logged.Scale != want.scale && (!logged.OldTemporal || !d.MariaDB):
		return fmt.Errorf("has %d fractional digits in the binlog", logged.Scale)
	case c.isText() && logged.PrefixSize() != want.size, c.hasLabels() && logged.Size() != want.size:
		return errors.New("has another size in the binlog")
	case logged.Compressed() != c.Compressed:
		return errors.New("differs from the binlog in whether it is compressed")
	case logged.Nullable && c.NotNull:
		return errors.New("can be NULL in the binlog")
	case !logged.Nullable && !c.NotNull:
		return errors.New("is NOT NULL in the binlog")
	}
	return nil
}

// typeName names a logged type for a message.
func typeName(t row.Type) string {
	switch t {
	case row.TypeChar:
		return "char"
	case row.TypeText:
		return "text"
	case row.TypeGeometry:
		return "geometry"
	}
	for name, known := range columnTypes {
		if known.logged == t { // the other types have one name each
			return name
		}
	}
	return strconv.Itoa(int(t))
}

// checkMetadata compares a column with what binlog_row_metadata = MINIMAL logs of it.
func checkMetadata(def row.ColumnDefinition, m *row.TableMap, i int) error {
	meta := &m.Metadata
	if meta.Unsigned != nil && meta.Unsigned[i] != def.Unsigned {
		return errors.New("differs from the binlog in whether it is unsigned")
	}
	if meta.Point != nil && meta.Point[i] != def.Point {
		return errors.New("is of another spatial type in the binlog")
	}
	if meta.Collations != nil {
		if set := m.Dialect().Charsets[meta.Collations[i]]; meta.Collations[i] != 0 && set != "" && canonical(set) != canonical(def.Charset) {
			return fmt.Errorf("has the character set %s in the binlog, not %s", set, def.Charset)
		}
	}
	return nil
}

// ReadsLike reports whether every row that fits both t and other gives the same event under each.
// So it ignores lengths and NULL, which a table map gives. An inexact label matches any that it may stand for.
func (t *Table) ReadsLike(other *Table) bool {
	ours, ourHashes := t.loggedColumns()
	theirs, theirHashes := other.loggedColumns()
	ours, theirs = ours[:len(ours)-ourHashes], theirs[:len(theirs)-theirHashes]
	return slices.Equal(t.Key, other.Key) && slices.EqualFunc(ours, theirs, func(a, b Column) bool {
		return a.Name == b.Name && a.logged() == b.logged() && a.Scale == b.Scale && a.Unsigned == b.Unsigned &&
			(a.Type == "point") == (b.Type == "point") && cmp.Or(a.Charset, binary) == cmp.Or(b.Charset, binary) && a.labelsMatch(&b)
	})
}
