package format

import (
	"fmt"

	"github.com/binlogd/binlogd/internal/mysql/row"
)

// Table writes the row events of one table, in the format of the Encoder that made it. It is safe for concurrent use.
type Table struct {
	table   *row.Table
	columns []column
	rows    rowEncoder
}

// rowEncoder is the part of a Table that differs between formats.
type rowEncoder interface {
	// appendRow appends an event. An image that op lacks is nil, and any other has a value for each of t's columns.
	// If drain is nil the event is known to be small. Otherwise appendRow must offer it the event as that grows.
	appendRow(t *Table, dst []byte, m Meta, op row.Op, before, after []row.Value, drain Drain) ([]byte, error)
}

// column holds what is the same for every row.
type column struct {
	member []byte // ,"name":
	scale  int
	quoted bool // its integers are strings in binlogd's own format
}

// exactBits is the width of the integers that a float64 holds exactly.
const exactBits = 53

func newTable(t *row.Table, bigintAsString bool, rows rowEncoder) *Table {
	columns := make([]column, len(t.Columns))
	for i, c := range t.Columns {
		wide := c.Type == row.TypeBigInt || c.Type == row.TypeBit && c.Length > exactBits
		columns[i] = column{member: append(appendString(nil, ",", c.Name), ':'), scale: c.Scale, quoted: bigintAsString && wide}
	}
	return &Table{table: t, columns: columns, rows: rows}
}

// Size estimates the bytes of memory that t adds to its row.Table.
func (t *Table) Size() int {
	const perTable, perColumn = 548, 48
	size := perTable + 2*(len(t.table.DB)+len(t.table.Name))
	for i := range t.columns {
		size += perColumn + cap(t.columns[i].member)
	}
	return size
}

// AppendRow appends the event for one change, without the mark of a commit. Each image
// that op has must hold a value for each column, and any other is ignored.
// After an error, dst is returned as it was.
func (t *Table) AppendRow(dst []byte, m Meta, op row.Op, before, after []row.Value) ([]byte, error) {
	return t.StreamRow(dst, m, op, before, after, nil)
}

// StreamRow is AppendRow for a row whose event may be too large for memory. It returns
// what drain has not taken, which holds at least the last byte and so suits MarkCommit.
func (t *Table) StreamRow(dst []byte, m Meta, op row.Op, before, after []row.Value, drain Drain) ([]byte, error) {
	before, after, err := t.images(op, before, after)
	if err != nil {
		return dst, err
	}
	out, err := t.rows.appendRow(t, dst, m, op, before, after, drain)
	if err != nil {
		return dst, err
	}
	return out, nil
}

// AppendKey appends the object that binlogd's own format gives as "key", or nothing for
// a table without a primary key. Whatever the format, it names a row in an error.
func (t *Table) AppendKey(dst []byte, op row.Op, before, after []row.Value) ([]byte, error) {
	before, after, err := t.images(op, before, after)
	if err != nil || len(t.table.Key) == 0 {
		return dst, err
	}
	out, err := t.appendKey(dst, before, after, nil)
	if err != nil {
		return dst, err
	}
	return out, nil
}

// images returns the images that op has, and nil for the other.
func (t *Table) images(op row.Op, before, after []row.Value) (_, _ []row.Value, err error) {
	n := len(t.columns)
	switch {
	case op == row.Update && len(before) == n && len(after) == n:
		return before, after, nil
	case (op == row.Insert || op == row.Read) && len(after) == n:
		return nil, after, nil
	case op == row.Delete && len(before) == n:
		return before, nil, nil
	}
	return nil, nil, fmt.Errorf("table %q: a row for %s does not have the table's %d columns: this is a bug in binlogd, please report it",
		t.table.DB+"."+t.table.Name, op, n)
}

// AppendKeyValues appends the values of the key, with commas between them. They are the same in every format.
func (t *Table) AppendKeyValues(dst []byte, before, after []row.Value) []byte {
	for n, i := range t.table.Key {
		if n > 0 {
			dst = append(dst, ',')
		}
		dst = AppendValue(dst, keyValue(i, before, after), t.columns[i].scale)
	}
	return dst
}

// KeySize adds up the bytes of the key's values.
func (t *Table) KeySize(before, after []row.Value) (size int) {
	for _, i := range t.table.Key {
		size += len(keyValue(i, before, after).Bytes)
	}
	return size
}

// keyValue takes a key column from the new row if it is there. A MINIMAL
// update logs only those that it sets, so the rest come from the old row.
func keyValue(i int, before, after []row.Value) *row.Value {
	if before == nil || after != nil && after[i].Kind != row.Absent {
		return &after[i]
	}
	return &before[i]
}

func (t *Table) appendKey(dst []byte, before, after []row.Value, drain Drain) ([]byte, error) {
	if drain != nil {
		return t.streamKey(dst, before, after, drain)
	}
	start := len(dst)
	for _, i := range t.table.Key {
		v := keyValue(i, before, after)
		if v.Kind == row.Absent {
			continue
		}
		var ok bool
		dst, ok = t.columns[i].append(dst, v)
		if !ok {
			return nil, t.notFinite(i)
		}
	}
	return enclose(dst, start, '{', '}'), nil
}

func (t *Table) notFinite(i int) error {
	return fmt.Errorf("table %q, column %q: it holds NaN or an infinity, which no known server stores and JSON cannot express: "+
		"check the row at the source; excluding the table gets past it",
		t.table.DB+"."+t.table.Name, t.table.Columns[i].Name)
}
