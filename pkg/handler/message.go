package handler

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/pkg/event"
)

// message is a message of the stream, from the durable or from a reader.
type message struct {
	subject  string
	header   nats.Header
	data     []byte
	sequence uint64
	stored   time.Time
	// pending is how many more its consumer had at the time.
	pending uint64
}

func (m message) id() string { return m.header.Get(event.HeaderID) }

func (m message) key(stream string) messageKey {
	return messageKey{stream: stream, id: m.id(), sequence: m.sequence}
}

// A messageKey identifies a message. It includes the id because a stream that has lost its tail uses sequences again.
type messageKey struct {
	stream, id string
	sequence   uint64
}

// handledRange is the messages from first up to the one before next. The last of them was stored no later than stored.
type handledRange struct {
	stream string
	first  messageKey
	next   uint64
	stored time.Time
}

func (r handledRange) covers(stream string, m message) bool {
	switch {
	case stream != r.stream || m.sequence < r.first.sequence || m.sequence >= r.next:
		return false
	case m.sequence == r.first.sequence:
		return m.key(stream) == r.first
	}
	return !m.stored.After(r.stored)
}

// with returns the newer range, unless r holds all of that and more.
func (r handledRange) with(newer handledRange) handledRange {
	if r.stream == newer.stream && r.first.sequence <= newer.first.sequence && r.next > newer.next && !r.stored.Before(newer.stored) {
		return r
	}
	return newer
}

// failedEvent carries the count of an event's attempts from one turn to the next.
type failedEvent struct {
	key      messageKey
	attempts int
}

// item is an event on its way to a function.
type item struct {
	Event
	size int
	// fault is why the message could not be read, if it could not.
	fault error
}

func newItem(m message, to *target, stream string, rows *rowReader) item {
	topic := to.topic
	it := item{size: len(m.data), Event: Event{
		Event:  event.Event{ID: m.id(), Op: topic.Op, DB: topic.Table.DB, Table: topic.Table.Table},
		Stream: stream, Sequence: m.sequence, Partition: topic.Partition,
		clock: m.header.Get(event.HeaderClock), rows: rows,
	}}
	it.fault = it.read(m.data)
	return it
}

// read fills e from a message's body, or from the object that stands for it.
func (e *Event) read(body []byte) error {
	if e.Op == event.NoticeOp || e.Op == event.BackfillOp {
		e.body = body
	}
	return parse(body, &e.Event)
}

// An unreadableError is a fault of the event itself, as opposed to one of NATS.
// It counts as a failed attempt, so the event can be given up.
type unreadableError struct{ error }

func (e unreadableError) Unwrap() error { return e.error }

var errDebezium = fatalError{
	errors.New("the stream is in Debezium's format; package handler needs an environment with nats.format: binlogd"),
}

// parse fills e from a message's body. Its rows share the body's memory.
func parse(body []byte, e *event.Event) error {
	if !json.Valid(body) || !isObject(body) {
		return unreadableError{errors.New("the message is not an event")}
	}
	var fault error
	for name, value := range members(body) {
		if string(name) == "source" { // only Debezium's format has it
			return errDebezium
		}
		if !setMember(e, name, value) {
			fault = unreadableError{errors.New("the message is not an event")}
		}
	}
	return fault
}

// setMember reports whether a member of an event's JSON has the right type. It ignores those that it does not know.
func setMember(e *event.Event, name, value []byte) bool {
	switch string(name) {
	case "id":
		return setString(&e.ID, value)
	case "op":
		return setString(&e.Op, value)
	case "db":
		return setString(&e.DB, value)
	case "table":
		return setString(&e.Table, value)
	case "gtid":
		return setString(&e.GTID, value)
	case "ts":
		return e.Time.UnmarshalJSON(value) == nil
	case "key":
		e.Key = value
	case "before":
		e.Before = value
	case "after":
		e.After = value
	case "changed":
		return setJSON(&e.Changed, value)
	case "partial":
		e.Partial = string(value) == "true"
	case "action":
		return setString(&e.Action, value)
	case "sql":
		return setString(&e.SQL, value)
	case "from":
		return e.Op == event.NoticeOp || setJSON(&e.From, value)
	case "object":
		return setJSON(&e.Object, value)
	case "commit":
		e.Commit = string(value) == "true"
	}
	return true
}

// setString allocates nothing if the string is there already, as those from the subject and the headers are.
func setString(to *string, value []byte) bool {
	text, plain := plainString(value)
	if !plain {
		return setJSON(to, value)
	}
	if *to != string(text) {
		*to = string(text)
	}
	return true
}

// setJSON goes through a copy, so that the event which holds to can stay off the heap.
func setJSON[T any](to *T, value []byte) bool {
	decoded := *to
	err := json.Unmarshal(value, &decoded)
	*to = decoded
	return err == nil
}
