package row

import (
	"fmt"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/wire"
)

// Dialect is what must be known of a server to read its table maps.
type Dialect struct {
	MariaDB bool
	// YearLacksSign is set if YEAR columns have no bit among a table map's signs.
	YearLacksSign bool `json:",omitempty"`
	// Charsets gives the name of the character set for each collation id.
	Charsets map[uint64]string
}

// WrittenBy returns the dialect of a binlog file whose format event names a version.
// After an upgrade, that is not the version of the server that sends the file.
func (d Dialect) WrittenBy(version string) Dialect {
	v := make([]int, 3)
	_, err := fmt.Sscanf(version, "%d.%d.%d", &v[0], &v[1], &v[2])
	d.YearLacksSign = err == nil && !d.MariaDB && slices.Compare(v, []int{8, 0, 22}) < 0
	return d
}

// Table is a table as it was when its rows were logged. It is not changed after
// ParseTable, so it may be shared.
type Table struct {
	DB, Name string
	Columns  []Column
	// Key indexes Columns, in key order. It is empty without a primary key. The
	// servers count the first unique key of NOT NULL columns as one.
	Key []int

	plan      []field // Columns, then those that only the server can see
	jsonCount int
}

// Column describes one column.
type Column struct {
	Name     string
	Type     Type
	Unsigned bool
	Nullable bool
	// Point is set on a spatial column that is declared as POINT.
	Point bool
	// Length is the precision of a DECIMAL, the bits of a BIT and the most bytes
	// of a CHAR, VARCHAR, BINARY or VARBINARY.
	Length int
	// Scale is the number of fractional digits of a DECIMAL or a time.
	Scale int
	// Labels are the members of an ENUM or SET, in UTF-8.
	Labels [][]byte
}

// IsRowID recognises the column that Aliyun RDS adds to a table without a key, and hides from its users.
func (c *Column) IsRowID() bool { return c.Name == "__#alibaba_rds_row_id#__" && c.Type == TypeBigInt }

// Type is a column's SQL type, as far as the binlog tells it. MariaDB logs JSON
// as TEXT, and UUID, INET4 and INET6 as BINARY.
type Type uint8

// The types. TypeText and TypeBlob stand for all four sizes.
const (
	TypeTinyInt Type = iota + 1
	TypeSmallInt
	TypeMediumInt
	TypeInt
	TypeBigInt
	TypeYear
	TypeFloat
	TypeDouble
	TypeDecimal
	TypeBit
	TypeDate
	TypeTime
	TypeDateTime
	TypeTimestamp
	TypeChar
	TypeVarChar
	TypeText
	TypeBinary
	TypeVarBinary
	TypeBlob
	TypeEnum
	TypeSet
	TypeJSON
	TypeGeometry
	TypeVector
)

// field is the plan for reading one column from a row image.
type field struct {
	size       int // bytes of the value, if it has no prefix
	prefix     int // bytes of the length before the value
	compressed bool
	// oneZero is set on MariaDB, which stores a negative zero but shows none.
	oneZero bool
	charset charset.Charset
	Column
}

// TableName returns the names in a table map, without copying them or reading
// further. tableMap is the event's body after the table id and flags.
func TableName(tableMap []byte) (db, name []byte, err error) {
	r := wire.NewReader(tableMap)
	return readNames(&r)
}

func readNames(r *wire.Reader) (db, name []byte, err error) {
	db = r.Bytes(int(r.Byte()))
	r.Skip(1)
	name = r.Bytes(int(r.Byte()))
	r.Skip(1)
	if r.Err() != nil {
		return nil, nil, damaged("a table map ends within the table's name")
	}
	return db, name, nil
}

// ParseTable compiles a table map: the event's body after the table id and
// flags, without the checksum. It keeps no reference to tableMap.
func ParseTable(tableMap []byte, d Dialect) (*Table, error) {
	r := wire.NewReader(tableMap)
	db, name, err := readNames(&r)
	if err != nil {
		return nil, err
	}
	t := &Table{DB: string(db), Name: string(name)}

	types := r.Bytes(int(r.Packed()))
	params := wire.NewReader(r.Bytes(int(r.Packed())))
	nullable := r.Bytes(bitmapSize(len(types)))
	meta := readMetadata(&r)
	if r.Err() != nil || len(types) == 0 {
		return nil, t.fault(damaged("its table map is cut short"))
	}
	if meta[metaNames] == nil {
		return nil, t.fault(fmt.Errorf("%w, because binlog_row_metadata was not FULL when this change was logged: "+
			"run SET GLOBAL binlog_row_metadata = 'FULL' and keep it in the server's settings; %s", ErrNoNames, wayOn))
	}
	if err := t.readColumnNames(meta[metaNames], len(types)); err != nil {
		return nil, err
	}
	for i, code := range types {
		if err := t.plan[i].compile(code, &params); err != nil {
			return nil, t.columnFault(i, err)
		}
		t.plan[i].Nullable = bitIsSet(nullable, i)
		if t.plan[i].Type == TypeJSON {
			t.jsonCount++
		}
	}
	if params.Err() != nil || params.Len() > 0 {
		return nil, t.fault(damaged("its table map's type parameters do not fit its types"))
	}
	if err := t.describe(&meta, d); err != nil {
		return nil, err
	}

	visible := len(t.plan)
	for d.MariaDB && visible > 1 && t.plan[visible-1].isUniqueHash() {
		visible--
	}
	t.Columns = make([]Column, visible)
	for i := range t.Columns {
		t.Columns[i] = t.plan[i].Column
	}
	if err := t.readKey(&meta); err != nil {
		return nil, err
	}
	return t, nil
}

// Size estimates the bytes of memory that t takes.
func (t *Table) Size() int {
	const perTable, perColumn, perLabel = 256, 184, 32
	size := perTable + len(t.DB) + len(t.Name)
	for i := range t.Columns {
		size += perColumn + len(t.Columns[i].Name)
		for _, label := range t.Columns[i].Labels {
			size += perLabel + len(label)
		}
	}
	return size
}

// isUniqueHash recognises the columns that MariaDB appends to a table for a
// UNIQUE key over long values. No SELECT can name them, and the table map marks
// them by nothing but name and type.
func (f *field) isUniqueHash() bool {
	n, ok := strings.CutPrefix(f.Name, "DB_ROW_HASH_")
	return ok && n != "" && strings.Trim(n, "0123456789") == "" && f.Type == TypeBigInt && f.Unsigned
}

func bitmapSize(bits int) int { return (bits + 7) / 8 }

func bitIsSet(bitmap []byte, i int) bool { return bitmap[i>>3]&(1<<(i&7)) != 0 }
