// Package format writes binlogd's events as JSON. Its functions append to the
// caller's buffer and allocate nothing for a row.
package format

import (
	"time"

	"github.com/binlogd/binlogd/internal/quote"
	"github.com/binlogd/binlogd/internal/row"
)

// Meta is what an event takes from its transaction. ID and GTID are ASCII that
// needs no escaping. An empty GTID is left out.
type Meta struct {
	ID   []byte
	GTID []byte
	Time time.Time
}

// Statement is a ddl or truncate event. Table is empty for a statement about a
// whole database. Action, SQL and the former name are left out when empty.
type Statement struct {
	Op                row.Op
	DB, Table         string
	Action, SQL       string
	FromDB, FromTable string
}

// Pointer stands in for an event that is kept in an object store.
type Pointer struct {
	Op           row.Op
	DB, Table    string
	Key          []byte // from Table.AppendKey
	Bucket, Name string
}

// AppendStatement appends the event for s.
func AppendStatement(dst []byte, m Meta, s Statement) []byte {
	dst = appendHead(dst, m, s.Op, appendNames(nil, s.DB, s.Table))
	if s.Action != "" {
		dst = appendString(dst, `,"action":`, s.Action)
	}
	if s.SQL != "" {
		dst = appendString(dst, `,"sql":`, s.SQL)
	}
	if s.FromDB != "" || s.FromTable != "" {
		dst = append(appendNames(append(dst, `,"from":{`...), s.FromDB, s.FromTable), '}')
	}
	return append(dst, '}')
}

// AppendPointer appends the message for p.
func AppendPointer(dst []byte, m Meta, p Pointer) []byte {
	dst = appendHead(dst, m, p.Op, appendNames(nil, p.DB, p.Table))
	if len(p.Key) > 0 {
		dst = append(append(dst, `,"key":`...), p.Key...)
	}
	dst = appendString(dst, `,"object":{"bucket":`, p.Bucket)
	return append(appendString(dst, `,"name":`, p.Name), "}}"...)
}

const commitMark = `,"commit":true`

// CommitSize is the number of bytes that MarkCommit adds.
const CommitSize = len(commitMark)

// MarkCommit marks a finished event as the last of its transaction. Like append,
// it writes in place where the capacity allows.
func MarkCommit(event []byte) []byte {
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
	dst = row.CalendarOf(m.Time).AppendDateTime(append(dst, `,"ts":"`...), 'T', 6)
	return append(dst, `Z"`...)
}

func appendNames(dst []byte, db, table string) []byte {
	return appendString(appendString(dst, `"db":`, db), `,"table":`, table)
}

func appendString(dst []byte, prefix, s string) []byte {
	return quote.JSON(append(dst, prefix...), []byte(s))
}
