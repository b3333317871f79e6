package format

import (
	"strconv"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/quote"
)

// debeziumVersion is the release whose output is matched, and so what source.version says.
const debeziumVersion = "3.7.1.Final"

// Origin is what only Debezium's envelope tells of an event.
type Origin struct {
	// Server and Thread wrote the transaction. They are zero if unknown.
	Server, Thread uint32
	// File and Offset are where the transaction ends in the binlog. Row counts its changes.
	File   string
	Offset uint64
	Row    uint64
}

// envelope holds the JSON of Debezium's "source" that is the same for all events of a table.
type envelope struct {
	head, db, table []byte
}

func (s Style) envelope(db, table string) *envelope {
	return &envelope{
		head:  appendString(nil, `,"source":{"version":"`+debeziumVersion+`","connector":"mysql","name":`, s.Name),
		db:    appendString(nil, `,"db":`, db),
		table: appendString(nil, `,"table":`, table),
	}
}

// noRows opens the envelope of an event without images.
const noRows = `{"before":null,"after":null`

// appendEnvelope is AppendRow in Debezium's format.
func (t *Table) appendEnvelope(dst []byte, m Meta, op row.Op, before, after []row.Value, drain Drain) ([]byte, error) {
	out, err := t.appendStruct(append(dst, `{"before":`...), before, drain)
	if err != nil {
		return dst, err
	}
	if out, err = t.appendStruct(append(out, `,"after":`...), after, drain); err != nil {
		return dst, err
	}
	return append(t.envelope.append(out, m, op), '}'), nil
}

func (t *Table) appendStruct(dst []byte, values []row.Value, drain Drain) ([]byte, error) {
	if values == nil {
		return append(dst, "null"...), nil
	}
	if drain != nil {
		return t.streamImage(dst, values, drain)
	}
	start := len(dst)
	for i := range values {
		if values[i].Kind == row.Absent {
			continue
		}
		var ok bool
		if dst, ok = appendDebezium(append(dst, t.columns[i].member...), &t.table.Columns[i], &values[i]); !ok {
			return nil, t.notFinite(i)
		}
	}
	return enclose(dst, start, '{', '}'), nil
}

// appendTruncate leaves out the thread and the microseconds, as Debezium does for a statement.
func (e *envelope) appendTruncate(dst []byte, m Meta) []byte {
	origin := *m.Origin
	origin.Thread = 0
	m.Origin, m.Time = &origin, m.Time.Truncate(time.Millisecond)
	return append(e.append(append(dst, noRows...), m, row.Truncate), '}')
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
	dst = m.Origin.append(dst)
	dst = append(append(dst, `,"query":null},"transaction":null,"op":"`...), debeziumOps[op], '"')
	now := time.Now()
	return appendFineTimes(strconv.AppendInt(append(dst, `,"ts_ms":`...), now.UnixMilli(), 10), now)
}

func (o *Origin) append(dst []byte) []byte {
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
