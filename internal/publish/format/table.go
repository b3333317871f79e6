package format

import (
	"fmt"

	"github.com/binlogd/binlogd/internal/mysql/row"
)

// Table writes the row events of one table. It is safe for concurrent use.
type Table struct {
	table    *row.Table
	names    []byte // "db":…,"table":…
	columns  []column
	envelope *envelope // nil in binlogd's own format
}

// column holds the JSON that is the same for every row.
type column struct {
	member []byte // ,"name":
	scale  int
	quoted bool // its integers are strings
}

// exactBits is the width of the integers that a float64 holds exactly.
const exactBits = 53

// NewTable prepares for the rows of t.
func NewTable(t *row.Table, s Style) *Table {
	f := &Table{table: t, names: appendNames(nil, t.DB, t.Name), columns: make([]column, len(t.Columns))}
	for i, c := range t.Columns {
		f.columns[i] = column{member: append(appendString(nil, ",", c.Name), ':'), scale: c.Scale}
		f.columns[i].quoted = s.BigintAsString && (c.Type == row.TypeBigInt || c.Type == row.TypeBit && c.Length > exactBits)
	}
	if s.Debezium {
		f.envelope = s.envelope(t.DB, t.Name)
	}
	return f
}

// Size estimates the bytes of memory that t adds to its row.Table.
func (t *Table) Size() int {
	const perTable, perColumn = 512, 48
	size := perTable + 2*len(t.names)
	for i := range t.columns {
		size += perColumn + cap(t.columns[i].member)
	}
	return size
}

// AppendRow appends the event for one change, without "commit". An image that op
// has must hold a value for each column; the other is ignored. After an error
// dst is returned as it was.
func (t *Table) AppendRow(dst []byte, m Meta, op row.Op, before, after []row.Value) ([]byte, error) {
	return t.appendRow(dst, m, op, before, after, nil)
}

// appendRow takes a faster way if drain is nil.
func (t *Table) appendRow(dst []byte, m Meta, op row.Op, before, after []row.Value, drain Drain) ([]byte, error) {
	before, after, err := t.images(op, before, after)
	if err != nil {
		return dst, err
	}
	if t.envelope != nil {
		return t.appendEnvelope(dst, m, op, before, after, drain)
	}
	out := appendHead(dst, m, op, t.names)
	if len(t.table.Key) > 0 {
		if out, err = t.appendKey(append(out, `,"key":`...), before, after, drain); err != nil {
			return dst, err
		}
	}
	if before != nil {
		if out, err = t.appendImage(append(out, `,"before":`...), before, drain); err != nil {
			return dst, err
		}
	}
	if after != nil {
		if out, err = t.appendImage(append(out, `,"after":`...), after, drain); err != nil {
			return dst, err
		}
	}
	if op == row.Update {
		out = t.appendChanged(append(out, `,"changed":`...), before, after)
	}
	return append(out, '}'), nil
}

// AppendKey appends the object that AppendRow gives as "key", or nothing for a
// table without a primary key.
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

// AppendKeyValues appends the values of "key", with commas between them, the same in every Style.
func (t *Table) AppendKeyValues(dst []byte, before, after []row.Value) []byte {
	for n, i := range t.table.Key {
		if n > 0 {
			dst = append(dst, ',')
		}
		dst = AppendValue(dst, keyValue(i, before, after), t.columns[i].scale)
	}
	return dst
}

// KeySize adds up the bytes of the values in "key".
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
		if dst, ok = t.columns[i].append(dst, v); !ok {
			return nil, t.notFinite(i)
		}
	}
	return enclose(dst, start, '{', '}'), nil
}

func (t *Table) appendImage(dst []byte, values []row.Value, drain Drain) ([]byte, error) {
	if drain != nil {
		return t.streamImage(dst, values, drain)
	}
	start := len(dst)
	for i := range values {
		if values[i].Kind == row.Absent {
			continue
		}
		var ok bool
		if dst, ok = t.columns[i].append(dst, &values[i]); !ok {
			return nil, t.notFinite(i)
		}
	}
	return enclose(dst, start, '{', '}'), nil
}

// appendChanged lists the columns whose new value differs from the old. One whose
// old value was not logged counts as changed, since the update set it.
func (t *Table) appendChanged(dst []byte, before, after []row.Value) []byte {
	start := len(dst)
	for i := range after {
		if after[i].Kind != row.Absent && !after[i].Equal(&before[i]) {
			member := t.columns[i].member
			dst = append(dst, member[:len(member)-1]...)
		}
	}
	return enclose(dst, start, '[', ']')
}

func (t *Table) notFinite(i int) error {
	return fmt.Errorf("table %q, column %q: it holds NaN or an infinity, which no known server stores and JSON cannot express: "+
		"check the row at the source; excluding the table gets past it",
		t.table.DB+"."+t.table.Name, t.table.Columns[i].Name)
}

// enclose finishes a list whose items were appended from start on, each after a
// comma. The first comma becomes the opening bracket.
func enclose(dst []byte, start int, opening, closing byte) []byte {
	if len(dst) == start {
		return append(dst, opening, closing)
	}
	dst[start] = opening
	return append(dst, closing)
}
