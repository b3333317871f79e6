package row

import (
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/charset"
)

// Dialect is what must be known of a server to read its table maps.
type Dialect struct {
	MariaDB bool
	// YearLacksSign is set if YEAR columns have no bit among a table map's signs.
	YearLacksSign bool `json:",omitempty"`
	// SpoilsVirtualJSON is set if an update's before image has other bytes in place of a virtual JSON column's value.
	SpoilsVirtualJSON bool `json:",omitempty"`
	// Charsets gives the name of the character set for each collation id.
	Charsets map[uint64]string
}

// WrittenBy returns the dialect of a binlog file whose format event names a version.
// After an upgrade, that is not the version of the server that sends the file.
func (d Dialect) WrittenBy(version string) Dialect {
	v := make([]int, 3)
	_, err := fmt.Sscanf(version, "%d.%d.%d", &v[0], &v[1], &v[2])
	d.YearLacksSign = err == nil && !d.MariaDB && slices.Compare(v, []int{8, 0, 22}) < 0
	d.SpoilsVirtualJSON = err == nil && !d.MariaDB && slices.Compare(v, []int{5, 7, 22}) < 0 // MySQL's bug 88791
	return d
}

// Table is a table as it was when its rows were logged. It is not changed after
// Bind, so it may be shared.
type Table struct {
	DB, Name string
	Columns  []Column
	// Key indexes Columns, in key order. It is empty without a primary key. The
	// servers count the first unique key of NOT NULL columns as one.
	Key []int
	// SelfDescribed is set if the binlog itself names the columns and the key.
	SelfDescribed bool

	fields    []field // Columns, then those that only the server can see
	jsonCount int
	// rowEnd indexes the field with the end of a system-versioned row. It is nil for any other table.
	rowEnd *int
}

// Column describes one column.
type Column struct {
	Name     string
	Type     Type
	Unsigned bool
	Nullable bool
	// Point is set on a spatial column that is declared as POINT.
	Point  bool
	Native Native
	// Length is the precision of a DECIMAL, the bits of a BIT, or the most bytes
	// of a CHAR, VARCHAR, BINARY or VARBINARY.
	Length int
	// Scale is the number of fractional digits of a DECIMAL or a time.
	Scale int
	// Labels are the members of an ENUM or SET, in UTF-8.
	Labels [][]byte
}

// IsRowID recognises the column that Aliyun RDS adds to a table without a key, and hides from its users.
func (c *Column) IsRowID() bool { return c.Name == "__#alibaba_rds_row_id#__" && c.Type == TypeBigInt }

// field is all that it takes to read one column from a row image.
type field struct {
	layout
	// hidesNegativeZero is set on MariaDB, which stores a negative zero but shows none.
	hidesNegativeZero bool
	// spoiltByUpdate is set if the value in an update's before image must be passed over.
	spoiltByUpdate bool
	charset        charset.Charset
	inexact        []int // as in ColumnDefinition
	// collation is zero unless the table map has it.
	collation uint64
	Column
}

// Size estimates the bytes of memory that t takes.
func (t *Table) Size() int {
	const perTable, perColumn, perLabel = 256, 208, 32
	size := perTable + len(t.DB) + len(t.Name)
	for i := range t.Columns {
		size += perColumn + len(t.Columns[i].Name)
		for _, label := range t.Columns[i].Labels {
			size += perLabel + len(label)
		}
	}
	return size
}

// Collation returns the id of a column's collation, or zero if the table map does not say.
func (t *Table) Collation(column int) uint64 { return t.fields[column].collation }

// Versioned reports whether the table is system-versioned.
func (t *Table) Versioned() bool { return t.rowEnd != nil }
