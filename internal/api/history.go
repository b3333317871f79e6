package api

import (
	"encoding/json"
	"time"

	"github.com/binlogd/binlogd/pkg/event"
)

// RowHistory is what a stream holds of the rows that have had one key. It has row data.
type RowHistory struct {
	Env   string `json:"env"`
	DB    string `json:"db"`
	Table string `json:"table"`
	// KeyColumns are those that the values were compared with. There are none if no row of the table was read.
	KeyColumns []string `json:"key_columns"`
	// Found means that an insert, update, delete, read or backfill has the key.
	Found bool `json:"found"`
	// Changes is in stream order. Without Found, it can still hold what happened to the whole table.
	Changes []RowChange `json:"changes"`
	// Earlier counts the changes before those, which were left out for their number or size.
	Earlier uint64 `json:"earlier"`
	// Reasons say why a change may not be in the stream. Notes say what the search assumed, or could not see.
	Reasons []Remark `json:"reasons"`
	Notes   []Remark `json:"notes"`
	// Read counts the messages of one pass over the table's subjects.
	Read uint64 `json:"read"`
}

// RowChange is one message that concerns a row.
type RowChange struct {
	Sequence uint64 `json:"sequence"`
	Subject  string `json:"subject"`
	ID       string `json:"id"`
	// Op is an event's, or "notice" or "backfill".
	Op string `json:"op"`
	// Time is the source's, and Stored is NATS's.
	Time   time.Time `json:"ts"`
	Stored time.Time `json:"stored"`
	// Position is the GTID, or the file and offset. It is empty for what no transaction caused.
	Position string `json:"position,omitempty"`
	// Row numbers the rows that have had the key, from 1. It is zero for what concerns the whole table, and in a table without a key.
	Row int             `json:"row,omitempty"`
	Key json.RawMessage `json:"key,omitempty"`
	// OldKey and NewKey are set on a change of the key, and on both halves of one that is a delete and an insert.
	OldKey  json.RawMessage `json:"old_key,omitempty"`
	NewKey  json.RawMessage `json:"new_key,omitempty"`
	Before  json.RawMessage `json:"before,omitempty"`
	After   json.RawMessage `json:"after,omitempty"`
	Changed []string        `json:"changed,omitempty"`
	// Partial means that After lacks columns, which the source did not log.
	Partial bool `json:"partial,omitempty"`
	// Shortened names the columns whose long values were replaced by a string that describes them.
	Shortened []string `json:"shortened,omitempty"`
	// Object is set in place of the rows if they could not be read from the object store.
	Object *event.Object `json:"object,omitempty"`
	SQL    string        `json:"sql,omitempty"`
	Notice *event.Notice `json:"notice,omitempty"`
	// Consumers lists the durables that take such a message, by name. It is nil if they could not be listed.
	Consumers []Delivery `json:"consumers"`
}

// Delivery is how far one durable consumer has got with one message.
type Delivery struct {
	Name  string        `json:"name"`
	State DeliveryState `json:"state"`
}

// DeliveryState is what NATS shows of a Delivery.
type DeliveryState string

// The states of a Delivery.
const (
	// Passed means that the durable has moved past the message, as it does when that is acknowledged.
	Passed DeliveryState = "passed"
	// Skipped means that it has moved past, and that an operator had ordered it to pass over the message.
	Skipped DeliveryState = "skipped"
	// Delivered means sent to the consumer, and not known to be acknowledged.
	Delivered DeliveryState = "delivered"
	Pending   DeliveryState = "pending"
	// BeganAfter means that the durable started at a later message.
	BeganAfter DeliveryState = "began_after"
	// Lost means that the durable was made anew past the message, which its library has reported as a gap.
	Lost DeliveryState = "lost"
	// Unknown means that the durable is further on, but may have started after the message.
	Unknown DeliveryState = "unknown"
)

// Remark is a sentence for a person, with a code for a program.
type Remark struct {
	Code string `json:"code"`
	Text string `json:"text"`
}

// SearchProgress is how far a search for a RowHistory has got.
type SearchProgress struct {
	// Pass counts from 1. It takes further passes to follow a row back to its earlier keys.
	Pass int `json:"pass"`
	// Read of about Total messages have been read in this pass.
	Read  uint64 `json:"read"`
	Total uint64 `json:"total"`
}
