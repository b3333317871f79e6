package format

import (
	"strconv"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/quote"
)

// debeziumVersion is the release whose output is matched, and so what source.version says.
const debeziumVersion = "3.7.1.Final"

// Debezium is the envelope of Debezium's MySQL connector. Its values are in debezium_value.go.
type Debezium struct {
	// Name is what source.name says.
	Name string
	// BigintAsString changes no event, but only how Table.AppendKey names a row.
	BigintAsString bool
}

// Has is false for DDL. Debezium keeps that apart from rows, so a consumer of its envelope would not know what to do with it.
func (Debezium) Has(op row.Op) bool { return op != row.DDL }

// SplitsKeyUpdates is true, as it is for Debezium itself.
func (Debezium) SplitsKeyUpdates() bool { return true }

// Table implements Encoder.
func (d Debezium) Table(t *row.Table) *Table {
	return newTable(t, d.BigintAsString, d.envelope(t.DB, t.Name))
}

// AppendStatement appends a truncate event. It leaves out the thread and the microseconds, as Debezium does for a statement.
func (d Debezium) AppendStatement(dst []byte, m Meta, st Statement) []byte {
	origin := *m.Origin
	origin.Thread = 0
	m.Origin = &origin
	m.Time = m.Time.Truncate(time.Millisecond)
	return append(d.envelope(st.DB, st.Table).append(append(dst, noRows...), m, row.Truncate), '}')
}

// AppendPointer implements Encoder.
func (d Debezium) AppendPointer(dst []byte, m Meta, p Pointer) []byte {
	return closeWithObject(d.envelope(p.DB, p.Table).append(append(dst, noRows...), m, p.Op), p)
}

// MarkCommit changes nothing. The envelope has no such mark, and a strict consumer would refuse one.
func (Debezium) MarkCommit(event []byte) []byte { return event }

// envelope writes the events of one table. It holds the JSON of "source" that is the same for all of them.
type envelope struct {
	head, db, table []byte
}

func (d Debezium) envelope(db, table string) *envelope {
	return &envelope{
		head:  appendString(nil, `,"source":{"version":"`+debeziumVersion+`","connector":"mysql","name":`, d.Name),
		db:    appendString(nil, `,"db":`, db),
		table: appendString(nil, `,"table":`, table),
	}
}

// noRows opens the envelope of an event without images.
const noRows = `{"before":null,"after":null`

func (e *envelope) appendRow(t *Table, dst []byte, m Meta, op row.Op, before, after []row.Value, drain Drain) ([]byte, error) {
	dst, err := appendDebeziumImage(t, append(dst, `{"before":`...), before, drain)
	if err != nil {
		return nil, err
	}
	dst, err = appendDebeziumImage(t, append(dst, `,"after":`...), after, drain)
	if err != nil {
		return nil, err
	}
	return append(e.append(dst, m, op), '}'), nil
}

func appendDebeziumImage(t *Table, dst []byte, values []row.Value, drain Drain) ([]byte, error) {
	if values == nil {
		return append(dst, "null"...), nil
	}
	if drain != nil {
		return t.streamImage(dst, values, streamDebezium, drain)
	}
	start := len(dst)
	for i := range values {
		if values[i].Kind == row.Absent {
			continue
		}
		var ok bool
		dst, ok = appendDebezium(append(dst, t.columns[i].member...), &t.table.Columns[i], &values[i])
		if !ok {
			return nil, t.notFinite(i)
		}
	}
	return enclose(dst, start, '{', '}'), nil
}

// append appends the fields that follow the images.
func (e *envelope) append(dst []byte, m Meta, op row.Op) []byte {
	dst = strconv.AppendInt(append(append(dst, e.head...), `,"ts_ms":`...), m.Time.UnixMilli(), 10)
	dst = append(strconv.AppendBool(append(dst, `,"snapshot":"`...), op == row.Read), '"')
	dst = append(append(dst, e.db...), `,"sequence":null`...)
	dst = append(appendFineTimes(dst, m.Time), e.table...)
	dst = strconv.AppendUint(append(dst, `,"server_id":`...), uint64(m.Origin.Server), 10)
	if len(m.GTID) > 0 {
		dst = append(append(append(dst, `,"gtid":"`...), m.GTID...), '"')
	} else {
		dst = append(dst, `,"gtid":null`...)
	}
	dst = appendOrigin(dst, m.Origin)
	dst = append(append(dst, `,"query":null},"transaction":null,"op":"`...), debeziumOps[op], '"')
	now := time.Now()
	return appendFineTimes(strconv.AppendInt(append(dst, `,"ts_ms":`...), now.UnixMilli(), 10), now)
}

func appendOrigin(dst []byte, o *Origin) []byte {
	dst = quote.JSON(append(dst, `,"file":`...), []byte(o.File))
	dst = strconv.AppendUint(append(dst, `,"pos":`...), o.Offset, 10)
	dst = strconv.AppendUint(append(dst, `,"row":`...), o.Row, 10)
	if o.Thread == 0 {
		return append(dst, `,"thread":null`...)
	}
	return strconv.AppendUint(append(dst, `,"thread":`...), uint64(o.Thread), 10)
}

var debeziumOps = [...]byte{row.Insert: 'c', row.Update: 'u', row.Delete: 'd', row.Read: 'r', row.Truncate: 't'}

func appendFineTimes(dst []byte, t time.Time) []byte {
	dst = strconv.AppendInt(append(dst, `,"ts_us":`...), t.UnixMicro(), 10)
	return strconv.AppendInt(append(dst, `,"ts_ns":`...), t.UnixNano(), 10)
}
