package format

import (
	"encoding/json"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/pkg/event"
)

// Notices and backfills are the same in every format, and have the values of binlogd's own.

// AppendNotice appends n, with its id, GTID and time from m.
func AppendNotice(dst []byte, m Meta, n event.Notice) []byte {
	dst = append(append(dst, `{"id":"`...), m.ID...)
	dst = appendNames(append(appendString(dst, `","notice":`, n.Notice), ','), n.DB, n.Table)
	dst = appendTime(dst, m.Time)
	for _, member := range [...]struct{ name, text string }{
		{`,"gtid":`, string(m.GTID)}, {`,"reason":`, n.Reason}, {`,"action":`, n.Action}, {`,"snapshot":`, n.Snapshot}, {`,"for":`, n.For},
	} {
		if member.text != "" {
			dst = appendString(dst, member.name, member.text)
		}
	}
	dst = appendRaw(appendRaw(dst, `,"where":`, n.Where), `,"set":`, n.Set)
	dst = appendList(appendList(dst, `,"from":`, n.From), `,"to":`, n.To)
	if n.Complete != nil {
		complete, _ := json.Marshal(n.Complete)
		dst = appendRaw(dst, `,"complete":`, complete)
	}
	return append(dst, '}')
}

// AppendImage appends a row as an object.
func (t *Table) AppendImage(dst []byte, values []row.Value) ([]byte, error) {
	return appendImage(t, dst, values, nil)
}

// AppendBackfill appends a message of t's rows. key is from AppendKey, and rows holds objects with a comma before each.
func (t *Table) AppendBackfill(dst []byte, m Meta, key, rows []byte) []byte {
	dst = append(t.appendBackfillHead(dst, m, key), `,"rows":`...)
	return append(enclose(append(dst, rows...), len(dst), '[', ']'), '}')
}

// AppendBackfillPointer appends the message for a backfill that is kept in an object store.
func (t *Table) AppendBackfillPointer(dst []byte, m Meta, p Pointer) []byte {
	return closeWithObject(t.appendBackfillHead(dst, m, p.Key), p)
}

func (t *Table) appendBackfillHead(dst []byte, m Meta, key []byte) []byte {
	dst = append(append(dst, `{"id":"`...), m.ID...)
	dst = appendTime(appendNames(append(dst, `",`...), t.table.DB, t.table.Name), m.Time)
	var columns []string
	for _, i := range t.table.Key {
		columns = append(columns, t.table.Columns[i].Name)
	}
	return appendList(appendRaw(dst, `,"key":`, key), `,"key_columns":`, columns)
}

func appendTime(dst []byte, t time.Time) []byte {
	return append(row.CalendarOf(t).AppendDateTime(append(dst, `,"ts":"`...), 'T', 6), `Z"`...)
}

// appendRaw and appendList append nothing for what is empty.
func appendRaw(dst []byte, prefix string, value []byte) []byte {
	if len(value) == 0 {
		return dst
	}
	return append(append(dst, prefix...), value...)
}

func appendList(dst []byte, prefix string, texts []string) []byte {
	if len(texts) == 0 {
		return dst
	}
	dst = append(dst, prefix...)
	start := len(dst)
	for _, text := range texts {
		dst = appendString(dst, ",", text)
	}
	return enclose(dst, start, '[', ']')
}
