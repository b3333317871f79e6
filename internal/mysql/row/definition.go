package row

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/charset"
)

// Definition is what must be known of a table, besides its types, to read its rows.
type Definition struct {
	// Columns has an entry for each column of the table map, even one that only the server can see.
	Columns []ColumnDefinition
	// Key indexes Columns, in key order. It is empty without a primary key.
	Key []int
	// Sequence is set on MariaDB's sequences, which it logs as tables of one row.
	Sequence   bool       `json:",omitempty"`
	Versioning Versioning `json:",omitzero"`
}

// ColumnDefinition is one column of a Definition.
type ColumnDefinition struct {
	Name     string
	Unsigned bool
	// Point is set on a spatial column that is declared as POINT.
	Point  bool
	Native Native `json:",omitempty"`
	// Virtual is set on a generated column that is not stored. Only JSON from MySQL 5.7 needs it.
	Virtual bool
	// Charset names the character set of a string column. It is "binary" for BINARY, VARBINARY and BLOB.
	Charset string
	// Labels are the members of an ENUM or SET, in UTF-8.
	Labels [][]byte
	// Inexact indexes the Labels that may not be the server's own. A row that uses one of them cannot be read.
	Inexact []int
	// Scale is the number of fractional digits of a time, if HasScale is set. Only MariaDB's old format needs it.
	Scale    int
	HasScale bool
}

// This character set, and its only collation, make a string BINARY, VARBINARY or BLOB.
const (
	binaryCharset   = "binary"
	binaryCollation = 63
)

// ParseTable parses a table map as ParseTableMap does, and binds it to the definition in its own metadata.
func ParseTable(tableMap []byte, d Dialect) (*Table, error) {
	raw, err := splitTableMap(tableMap)
	if err != nil {
		return nil, err
	}
	// This goes before any complaint about a column, which could not say which column it means.
	if raw.sections[sectionNames] == nil {
		return nil, noNamesError(raw.db, raw.name)
	}
	m, err := raw.parse(d)
	if err != nil {
		return nil, err
	}
	def, err := m.Definition()
	if err != nil {
		return nil, err
	}
	return m.Bind(def)
}

// Definition returns the definition that m's own metadata gives. It fails
// with ErrNoNames unless m was logged under binlog_row_metadata = FULL.
func (m *TableMap) Definition() (Definition, error) {
	meta := &m.Metadata
	if meta.Names == nil {
		return Definition{}, noNamesError(m.DB, m.Name)
	}
	def := Definition{Columns: make([]ColumnDefinition, len(m.Columns)), Key: meta.Key}
	for i := range def.Columns {
		def.Columns[i] = ColumnDefinition{Name: meta.Names[i], Unsigned: meta.Unsigned[i], Point: meta.Point[i]}
	}
	for _, i := range append(m.stringColumns(), m.columnsOf(TypeEnum, TypeSet)...) {
		if err := def.Columns[i].setCollation(meta.Collations[i], meta.Labels[i], m.dialect); err != nil {
			return Definition{}, m.columnError(i, err)
		}
	}
	if !indexesAll(def.Key, m.visibleColumns(def)) {
		return Definition{}, m.metadataError("key columns")
	}
	return def, nil
}

// setCollation sets the character set that a collation belongs to, and the labels as converted from it.
func (c *ColumnDefinition) setCollation(id uint64, labels [][]byte, d Dialect) error {
	name, known := d.Charsets[id]
	if id == binaryCollation {
		name = binaryCharset
	} else if !known {
		return fault.UnreadableColumn.Mark(fmt.Errorf("it has collation %d, which the source does not list: "+
			"read from the server that logged it, or convert the column to utf8mb4; %s", id, excludeRemedy))
	}
	set, err := lookupCharset(name)
	if err != nil {
		return err
	}
	c.Charset = name
	c.Labels = slices.Clone(labels)
	for i, label := range labels {
		c.Labels[i] = set.Append(nil, label)
	}
	return nil
}

func lookupCharset(name string) (charset.Charset, error) {
	set, err := charset.Lookup(name)
	if err != nil {
		return set, fault.UnreadableColumn.Mark(fmt.Errorf("%w: upgrade binlogd or convert the column to utf8mb4; %s", err, excludeRemedy))
	}
	return set, nil
}

// Bind returns the table whose rows are laid out as m says, and mean what def says. The table shares
// def's key and labels. Bind refuses a definition that cannot be applied, but does not compare it with m.Metadata.
func (m *TableMap) Bind(def Definition) (*Table, error) {
	if len(def.Columns) != len(m.Columns) {
		return nil, tableError(m.DB, m.Name, fmt.Errorf("its definition has %d columns, but its table map has %d; %s",
			len(def.Columns), len(m.Columns), excludeRemedy))
	}
	visible := m.visibleColumns(def)
	if !indexesAll(def.Key, visible) {
		return nil, tableError(m.DB, m.Name, fmt.Errorf("the key in its definition is not among its columns; %s", excludeRemedy))
	}
	t := &Table{DB: m.DB, Name: m.Name, Key: def.Key, Columns: make([]Column, visible), fields: make([]field, len(m.Columns))}
	t.SelfDescribed = m.Metadata.Names != nil
	for i := range t.fields {
		f := &t.fields[i]
		if err := f.bind(m.Columns[i], def.Columns[i], m.dialect); err != nil {
			return nil, t.columnError(i, err)
		}
		f.hidesNegativeZero = m.dialect.MariaDB
		if m.Metadata.Collations != nil {
			f.collation = m.Metadata.Collations[i]
		}
		if f.Type == TypeJSON {
			t.jsonCount++
			f.spoiltByUpdate = m.dialect.SpoilsVirtualJSON && def.Columns[i].Virtual
		}
		if i < visible {
			t.Columns[i] = f.Column
		}
	}
	t.version(def.Versioning)
	return t, nil
}

func (f *field) bind(logged LoggedColumn, def ColumnDefinition, d Dialect) (err error) {
	f.layout = logged.layout
	f.inexact = def.Inexact
	f.Column = Column{
		Type: logged.Type, Nullable: logged.Nullable, Length: logged.Length, Scale: logged.Scale,
		Name: def.Name, Unsigned: def.Unsigned, Point: def.Point, Native: def.Native, Labels: def.Labels,
	}
	binaryType, isString := f.Type.binaryTwin()
	switch {
	case isString && def.Charset == binaryCharset:
		f.Type = binaryType
	case isString:
		f.charset, err = lookupCharset(def.Charset)
	case f.OldTemporal:
		err = f.bindOldTemporal(def, d)
	case f.Type == TypeSet && len(f.Labels) > maxSetLabels:
		err = fmt.Errorf("its definition has more labels than a SET can have; %s", excludeRemedy)
	}
	return err
}

// visibleColumns counts the columns before those that MariaDB appends to a table for a UNIQUE key
// over long values. No SELECT can name those, and nothing but their names and type marks them.
func (m *TableMap) visibleColumns(def Definition) int {
	n := len(m.Columns)
	for m.dialect.MariaDB && n > 1 && isUniqueHash(m.Columns[n-1], def.Columns[n-1]) {
		n--
	}
	return n
}

func isUniqueHash(logged LoggedColumn, def ColumnDefinition) bool {
	n, ok := strings.CutPrefix(def.Name, "DB_ROW_HASH_")
	return ok && n != "" && strings.Trim(n, "0123456789") == "" && logged.Type == TypeBigInt && def.Unsigned
}

// indexesAll reports whether every part of a key is one of the first n columns.
func indexesAll(key []int, n int) bool {
	return !slices.ContainsFunc(key, func(i int) bool { return i < 0 || i >= n })
}
