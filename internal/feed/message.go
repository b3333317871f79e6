// Package feed reads an environment's stream for people: without a durable, and in either format.
//
// Invariants:
//   - A [Reader] leaves no consumer behind, and holds a bounded number of bytes.
//   - Nothing is parsed until a caller asks, so passing over a message costs no more than receiving it.
package feed

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/object"
	"github.com/binlogd/binlogd/pkg/event"
)

// Message is a stored message that is not yet parsed.
type Message struct {
	Sequence uint64
	Stored   time.Time
	Subject  string
	// ID is the header's, which every format has.
	ID   string
	Body []byte
}

// time returns the time of a message's event. In binlogd's format only strings precede that, so the rows need not be parsed.
func (m Message) time() (time.Time, error) {
	head, rest, found := bytes.Cut(m.Body, []byte(`,"ts":"`))
	if found && bytes.Count(head, []byte("{")) == 1 {
		text, _, _ := bytes.Cut(rest, []byte(`"`))
		return time.Parse(time.RFC3339Nano, string(text))
	}
	e, err := Parse(m)
	return e.Event.Time, err
}

// Entry is a parsed event, notice or backfill.
type Entry struct {
	Message
	// Event has the operation and the names of the subject. Of a notice or a backfill, it has no rows.
	Event     event.Event
	Partition int
	// Debezium means that the values are encoded as Debezium does, and that the event names no key.
	Debezium bool
	Notice   *event.Notice
	Backfill *event.Backfill
}

// Parse reads a message in either format.
func Parse(m Message) (Entry, error) {
	e := Entry{Message: m}
	topic, known := event.ParseAnySubject(m.Subject)
	var err error
	switch topic.Op {
	case event.NoticeOp:
		e.Notice = &event.Notice{}
		err = json.Unmarshal(m.Body, e.Notice)
		e.Event = event.Event{ID: e.Notice.ID, GTID: e.Notice.GTID, Time: e.Notice.Time}
	case event.BackfillOp:
		e.Backfill = &event.Backfill{}
		err = json.Unmarshal(m.Body, e.Backfill)
		e.Event = event.Event{ID: e.Backfill.ID, Time: e.Backfill.Time, Object: e.Backfill.Object}
	default:
		err = e.parseEvent()
	}
	if known {
		e.Event.DB, e.Event.Table, e.Event.Op = topic.Table.DB, topic.Table.Table, topic.Op
		e.Partition = topic.Partition
	}
	e.Event.ID = cmp.Or(e.Event.ID, m.ID)
	return e, err
}

func (e *Entry) parseEvent() error {
	var body struct {
		event.Event
		Source *struct { // only in Debezium's
			Millis int64  `json:"ts_ms"`
			Micros int64  `json:"ts_us"`
			GTID   string `json:"gtid"`
		} `json:"source"`
	}
	if err := json.Unmarshal(e.Body, &body); err != nil {
		return err
	}
	e.Event = body.Event
	if body.Source == nil {
		return nil
	}
	e.Debezium = true
	e.Event.Time = time.UnixMicro(cmp.Or(body.Source.Micros, 1000*body.Source.Millis)).UTC()
	e.Event.GTID = body.Source.GTID
	for _, image := range []*json.RawMessage{&e.Event.Before, &e.Event.After} {
		if string(*image) == "null" {
			*image = nil
		}
	}
	if e.Event.Before != nil && e.Event.After != nil {
		e.Event.Changed = changed(ParseRow(e.Event.Before), ParseRow(e.Event.After))
	}
	return nil
}

func changed(before, after Row) (names []string) {
	for _, c := range after {
		if !bytes.Equal(before.Get(c.Name), c.Value) {
			names = append(names, c.Name)
		}
	}
	return names
}

// Whole returns the entry with its rows, which may be in the object store. With an error, it returns e as it is.
func (e Entry) Whole(ctx context.Context, js jetstream.JetStream) (Entry, error) {
	if e.Event.Object == nil {
		return e, nil
	}
	m := e.Message
	var err error
	m.Body, err = object.Fetch(ctx, js, *e.Event.Object)
	if err != nil {
		return e, err
	}
	whole, err := Parse(m)
	if err != nil {
		return e, err
	}
	return whole, nil
}
