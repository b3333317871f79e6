// Package format writes events as JSON. Each format is an [Encoder], and no caller knows which one it has.
//
// binlogd.go has binlogd's own format, and debezium.go has Debezium's. To add a third, implement Encoder in a
// new file, and give it a name in [New] and in the setting nats.format. The other files hold what formats share.
//
// Invariants:
//   - An event is valid JSON in UTF-8, whatever its row holds. A value that JSON cannot express gives an error.
//   - Functions append to the caller's buffer, and writing a row allocates nothing.
//   - An event is the same whether it is written at once or in pieces.
//   - [Table.AppendKeyValues] does not depend on the format, so neither does a row's partition.
package format

import (
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/mysql/row"
)

// Encoder writes the events of one format. It is safe for concurrent use.
type Encoder interface {
	// Has reports whether the format has events for an operation.
	Has(op row.Op) bool
	// SplitsKeyUpdates reports whether an update that changes a row's key must be published as a delete and an insert.
	SplitsKeyUpdates() bool

	// Table prepares for the row events of a table.
	Table(t *row.Table) *Table
	// AppendStatement appends the event for st, whose operation must be one that the format has.
	AppendStatement(dst []byte, m Meta, st Statement) []byte
	// AppendPointer appends the message for p.
	AppendPointer(dst []byte, m Meta, p Pointer) []byte
	// MarkCommit marks a finished event as the last of its transaction, if the format has such a mark. It needs
	// only the event's last byte. It adds at most CommitSize bytes, in place where the capacity allows.
	MarkCommit(event []byte) []byte
}

// CommitSize is the most bytes that any Encoder's MarkCommit adds.
const CommitSize = len(commitMark)

// New returns the Encoder that the settings choose.
func New(c config.Config) (Encoder, error) {
	switch c.NATS.Format {
	case config.FormatBinlogd:
		return Binlogd{BigintAsString: c.NATS.BigintAsString}, nil
	case config.FormatDebezium:
		return Debezium{Name: c.Env, BigintAsString: c.NATS.BigintAsString}, nil
	}
	return nil, fmt.Errorf("nats.format %q has no encoder: this is a bug in binlogd, please report it", c.NATS.Format)
}

// Meta is what an event takes from its transaction. ID and GTID are ASCII that
// needs no escaping. GTID is empty for a row of a snapshot, and for a source without GTIDs.
type Meta struct {
	ID     []byte
	GTID   []byte
	Time   time.Time
	Origin *Origin
}

// Origin says where an event comes from. Not every format shows it.
type Origin struct {
	// Server and Thread wrote the transaction. They are zero if unknown.
	Server, Thread uint32
	// File and Offset are where the transaction ends in the binlog. Row counts its changes.
	File   string
	Offset uint64
	Row    uint64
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
