package row

import (
	"strconv"

	"github.com/binlogd/binlogd/internal/mysql/wire"
)

// TableMap is a parsed table map event. It says how rows are laid out, which is not enough to tell what their bytes mean.
type TableMap struct {
	DB, Name string
	// Columns includes those that only the server can see.
	Columns  []LoggedColumn
	Metadata Metadata

	dialect Dialect
}

// LoggedColumn is what every table map says of a column, with or without optional metadata.
type LoggedColumn struct {
	// Type is a text type for a binary string too, since only the character set tells the two apart.
	Type     Type
	Nullable bool
	// Length and Scale are as in Column.
	Length, Scale int

	layout
}

// layout is how a column's value lies in a row image.
type layout struct {
	size       int // bytes of the value, if it has no prefix
	prefix     int // bytes of the length before the value
	compressed bool
	// OldTemporal is set on a time in the format from before MySQL 5.6. A table map does not give its scale.
	OldTemporal bool
}

// Size returns the bytes of a value that has no length before it.
func (c LoggedColumn) Size() int { return c.size }

// PrefixSize returns the bytes of the length before a value, or zero.
func (c LoggedColumn) PrefixSize() int { return c.prefix }

// Compressed reports whether the column is one of MariaDB's COMPRESSED ones.
func (c LoggedColumn) Compressed() bool { return c.compressed }

// Dialect returns the dialect that m was parsed in.
func (m *TableMap) Dialect() Dialect { return m.dialect }

// TableName returns the names in a table map, without copying them or reading
// further. tableMap is the event's body after the table id and flags.
func TableName(tableMap []byte) (db, name []byte, err error) {
	r := wire.NewReader(tableMap)
	return readTableName(&r)
}

func readTableName(r *wire.Reader) (db, name []byte, err error) {
	db = r.Bytes(int(r.Byte()))
	r.Skip(1)
	name = r.Bytes(int(r.Byte()))
	r.Skip(1)
	if r.Err() != nil {
		return nil, nil, damaged("a table map ends within the table's name")
	}
	return db, name, nil
}

// ParseTableMap parses the event's body after the table id and flags, without
// the checksum. It keeps no reference to tableMap.
func ParseTableMap(tableMap []byte, d Dialect) (*TableMap, error) {
	raw, err := splitTableMap(tableMap)
	if err != nil {
		return nil, err
	}
	return raw.parse(d)
}

// rawTableMap is a table map that is cut into its parts, but not yet decoded.
type rawTableMap struct {
	db, name                string
	types, params, nullable []byte
	sections                sections
}

func splitTableMap(tableMap []byte) (rawTableMap, error) {
	r := wire.NewReader(tableMap)
	db, name, err := readTableName(&r)
	if err != nil {
		return rawTableMap{}, err
	}
	raw := rawTableMap{db: string(db), name: string(name)}
	raw.types = r.Bytes(int(r.Packed()))
	raw.params = r.Bytes(int(r.Packed()))
	raw.nullable = r.Bytes(bitmapSize(len(raw.types)))
	raw.sections = readSections(&r)
	if r.Err() != nil || len(raw.types) == 0 {
		return rawTableMap{}, tableError(raw.db, raw.name, damaged("its table map is cut short"))
	}
	return raw, nil
}

// maxColumns is more than twice what any server allows.
const maxColumns = 10000

func (raw *rawTableMap) parse(d Dialect) (*TableMap, error) {
	m := &TableMap{DB: raw.db, Name: raw.name, dialect: d}
	if len(raw.types) > maxColumns {
		return nil, m.metadataError("names")
	}
	m.Columns = make([]LoggedColumn, len(raw.types))
	// The names come first, so that later errors can use them.
	if err := m.readNames(raw.sections[sectionNames]); err != nil {
		return nil, err
	}
	params := wire.NewReader(raw.params)
	for i, code := range raw.types {
		if err := m.Columns[i].readType(code, &params); err != nil {
			return nil, m.columnError(i, err)
		}
		m.Columns[i].Nullable = bitIsSet(raw.nullable, i)
	}
	if !usedUp(&params) {
		return nil, tableError(m.DB, m.Name, damaged("its table map's type parameters do not fit its types"))
	}
	if err := m.readMetadata(&raw.sections); err != nil {
		return nil, err
	}
	return m, nil
}

// columnError calls a column whose name was not logged by its number, as mysqlbinlog does.
func (m *TableMap) columnError(i int, cause error) error {
	if m.Metadata.Names == nil {
		return columnError(m.DB, m.Name, "@"+strconv.Itoa(i+1), cause)
	}
	return columnError(m.DB, m.Name, m.Metadata.Names[i], cause)
}

func bitmapSize(bits int) int { return (bits + 7) / 8 }

func bitIsSet(bitmap []byte, i int) bool { return bitmap[i>>3]&(1<<(i&7)) != 0 }

func usedUp(r *wire.Reader) bool { return r.Err() == nil && r.Len() == 0 }
