package format

import "github.com/binlogd/binlogd/internal/mysql/row"

// Binlogd is binlogd's own format. Its values are in value.go.
type Binlogd struct {
	// BigintAsString quotes the integers of columns that are too wide for a float64.
	BigintAsString bool
}

// Has is true for every operation.
func (Binlogd) Has(row.Op) bool { return true }

// SplitsKeyUpdates is false, since an update holds both keys.
func (Binlogd) SplitsKeyUpdates() bool { return false }

// Table implements Encoder.
func (b Binlogd) Table(t *row.Table) *Table {
	return newTable(t, b.BigintAsString, &binlogdRows{names: appendNames(nil, t.DB, t.Name)})
}

// AppendStatement implements Encoder.
func (Binlogd) AppendStatement(dst []byte, m Meta, st Statement) []byte {
	dst = appendHead(dst, m, st.Op, appendNames(nil, st.DB, st.Table))
	if st.Action != "" {
		dst = appendString(dst, `,"action":`, st.Action)
	}
	if st.SQL != "" {
		dst = appendString(dst, `,"sql":`, st.SQL)
	}
	if st.FromDB != "" || st.FromTable != "" {
		dst = append(appendNames(append(dst, `,"from":{`...), st.FromDB, st.FromTable), '}')
	}
	return append(dst, '}')
}

// AppendPointer implements Encoder.
func (Binlogd) AppendPointer(dst []byte, m Meta, p Pointer) []byte {
	dst = appendHead(dst, m, p.Op, appendNames(nil, p.DB, p.Table))
	if len(p.Key) > 0 {
		dst = append(append(dst, `,"key":`...), p.Key...)
	}
	return closeWithObject(dst, p)
}

const commitMark = `,"commit":true`

// MarkCommit implements Encoder.
func (Binlogd) MarkCommit(event []byte) []byte {
	return append(event[:len(event)-1], commitMark+"}"...)
}

// appendHead opens an event with the fields that all have.
func appendHead(dst []byte, m Meta, op row.Op, names []byte) []byte {
	dst = append(append(dst, `{"id":"`...), m.ID...)
	dst = append(append(dst, `","op":"`...), op.String()...)
	dst = append(append(dst, `",`...), names...)
	if len(m.GTID) > 0 {
		dst = append(append(append(dst, `,"gtid":"`...), m.GTID...), '"')
	}
	return appendTime(dst, m.Time)
}

func appendNames(dst []byte, db, table string) []byte {
	return appendString(appendString(dst, `"db":`, db), `,"table":`, table)
}

// binlogdRows writes the row events of one table.
type binlogdRows struct {
	names []byte // "db":…,"table":…
}

func (b *binlogdRows) appendRow(t *Table, dst []byte, m Meta, op row.Op, before, after []row.Value, drain Drain) (_ []byte, err error) {
	dst = appendHead(dst, m, op, b.names)
	if len(t.table.Key) > 0 {
		dst, err = t.appendKey(append(dst, `,"key":`...), before, after, drain)
		if err != nil {
			return nil, err
		}
	}
	if before != nil {
		dst, err = appendImage(t, append(dst, `,"before":`...), before, drain)
		if err != nil {
			return nil, err
		}
	}
	if after != nil {
		dst, err = appendImage(t, append(dst, `,"after":`...), after, drain)
		if err != nil {
			return nil, err
		}
	}
	if op == row.Update {
		dst = appendChanged(t, append(dst, `,"changed":`...), before, after)
	}
	if isPartial(after) {
		dst = append(dst, `,"partial":true`...)
	}
	return append(dst, '}'), nil
}

// isPartial reports whether an image lacks a column. A consumer cannot tell, since it does not know the table's columns.
func isPartial(image []row.Value) bool {
	for i := range image {
		if image[i].Kind == row.Absent {
			return true
		}
	}
	return false
}

func appendImage(t *Table, dst []byte, values []row.Value, drain Drain) ([]byte, error) {
	if drain != nil {
		return t.streamImage(dst, values, streamValue, drain)
	}
	start := len(dst)
	for i := range values {
		if values[i].Kind == row.Absent {
			continue
		}
		var ok bool
		dst, ok = t.columns[i].append(dst, &values[i])
		if !ok {
			return nil, t.notFinite(i)
		}
	}
	return enclose(dst, start, '{', '}'), nil
}

// appendChanged lists the columns whose new value differs from the old. One whose
// old value was not logged counts as changed, since the update set it.
func appendChanged(t *Table, dst []byte, before, after []row.Value) []byte {
	start := len(dst)
	for i := range after {
		if after[i].Kind != row.Absent && !after[i].Equal(&before[i]) {
			member := t.columns[i].member
			dst = append(dst, member[:len(member)-1]...)
		}
	}
	return enclose(dst, start, '[', ']')
}
