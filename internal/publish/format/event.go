// Package format writes events as JSON, in binlogd's own format or Debezium's.
// Its functions append to the caller's buffer and allocate nothing for a row.
package format

import (
	"time"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/quote"
)

// Style is a way to write events. The zero value is binlogd's own format.
type Style struct {
	// BigintAsString quotes the integers of columns that are too wide for a float64, in binlogd's own format.
	BigintAsString bool
	// Debezium chooses Debezium's envelope, whose source.name is Name.
	Debezium bool
	Name     string
}

// Has reports whether there are events of a kind. Debezium keeps DDL apart from
// rows, so a consumer of its envelope would not know what to do with any.
func (s Style) Has(op row.Op) bool { return !s.Debezium || op != row.DDL }

// Meta is what an event takes from its transaction. ID and GTID are ASCII that
// needs no escaping. An empty GTID is left out.
type Meta struct {
	ID   []byte
	GTID []byte
	Time time.Time
	// Origin is needed for Debezium's format only.
	Origin *Origin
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

// AppendStatement appends the event for st, which must be of a kind that s has.
func (s Style) AppendStatement(dst []byte, m Meta, st Statement) []byte {
	if s.Debezium {
		return s.envelope(st.DB, st.Table).appendTruncate(dst, m)
	}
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

// AppendPointer appends the message for p.
func (s Style) AppendPointer(dst []byte, m Meta, p Pointer) []byte {
	if s.Debezium {
		dst = s.envelope(p.DB, p.Table).append(append(dst, noRows...), m, p.Op)
	} else if dst = appendHead(dst, m, p.Op, appendNames(nil, p.DB, p.Table)); len(p.Key) > 0 {
		dst = append(append(dst, `,"key":`...), p.Key...)
	}
	dst = appendString(dst, `,"object":{"bucket":`, p.Bucket)
	return append(appendString(dst, `,"name":`, p.Name), "}}"...)
}

const commitMark = `,"commit":true`

// CommitSize is the most bytes that MarkCommit adds.
const CommitSize = len(commitMark)

// MarkCommit marks a finished event as the last of its transaction. Like append,
// it writes in place where the capacity allows. Debezium's envelope has no such
// mark, and a strict consumer would refuse one.
func (s Style) MarkCommit(event []byte) []byte {
	if s.Debezium {
		return event
	}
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
