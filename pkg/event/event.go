// Package event describes the messages that binlogd stores in JetStream:
// their JSON body, their subjects and the stream that holds them.
//
// It depends on the standard library alone. Subjects are built and parsed only here: see [Subject] and [ParseSubject].
package event

import (
	"encoding/json"
	"time"
)

// HeaderID names the message header that holds the event's id, in every format.
const HeaderID = "Binlogd-Id"

// The values of Event.Op, which also follows the table in the subject.
const (
	Insert   = "insert"
	Update   = "update"
	Delete   = "delete"
	Read     = "read" // a row of a snapshot
	Truncate = "truncate"
	DDL      = "ddl"
)

// Event is one change to one row or table.
//
// Rows are left as JSON objects, so that 64-bit numbers stay exact: unmarshal
// them into a struct. A column that the server did not log is absent from them.
type Event struct {
	// ID is opaque. It is the same whichever replica published the change.
	ID    string `json:"id"`
	Op    string `json:"op"`
	DB    string `json:"db"`
	Table string `json:"table"` // empty when the event concerns a whole database
	GTID  string `json:"gtid"`  // empty for a read, and from a source without GTIDs
	// Time is when the source committed the transaction.
	Time time.Time `json:"ts"`

	// Key is the primary key of the new row, or of the removed one for a
	// delete. It is nil when the table has none.
	Key     json.RawMessage `json:"key,omitempty"`
	Before  json.RawMessage `json:"before,omitempty"`  // on update and delete
	After   json.RawMessage `json:"after,omitempty"`   // on insert, update and read
	Changed []string        `json:"changed,omitempty"` // on update
	// Partial means that After lacks some of the row's columns, since the source did not log them.
	Partial bool `json:"partial,omitempty"`

	Action string `json:"action,omitempty"` // on ddl: create, alter, rename or drop
	SQL    string `json:"sql,omitempty"`    // on ddl and truncate
	From   *Table `json:"from,omitempty"`   // on a rename: the old name

	// Object takes the place of the rows when they do not fit in a message.
	Object *Object `json:"object,omitempty"`
	// Commit marks the last published event of a transaction. A consumer that
	// filters by subject may not receive it.
	Commit bool `json:"commit,omitempty"`
}

// Table names a table.
type Table struct {
	DB    string `json:"db"`
	Table string `json:"table"`
}

// Object locates a whole event in a JetStream object store.
type Object struct {
	Bucket string `json:"bucket"`
	Name   string `json:"name"`
}
