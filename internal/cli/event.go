package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/pkg/event"
)

// parseEvent reads a message in either format, as far as formatEvent needs it.
func parseEvent(subject string, body []byte) (event.Event, error) {
	var message struct {
		event.Event
		Source *struct { // only in Debezium's
			Millis int64 `json:"ts_ms"`
		} `json:"source"`
	}
	topic, ok := event.ParseAnySubject(subject)
	if topic.Op == event.NoticeOp {
		var n event.Notice
		err := json.Unmarshal(body, &n)
		return event.Event{ID: n.ID, Op: topic.Op, DB: n.DB, Table: n.Table, Time: n.Time}, err
	}
	if err := json.Unmarshal(body, &message); err != nil {
		return event.Event{}, err
	}
	e := message.Event
	if ok {
		e.DB, e.Table = topic.Table.DB, topic.Table.Table
		e.Op = topic.Op
	}
	if message.Source != nil {
		e.Time = time.UnixMilli(message.Source.Millis)
	}
	return e, nil
}

// A palette colours text if it is true.
type palette bool

const (
	red   = "31"
	green = "32"
)

// paint colours text. It escapes the text first, so that the colour codes are the only control characters in the result.
func (p palette) paint(colour, text string) string {
	if !p {
		return escape(text)
	}
	return "\x1b[" + colour + "m" + escape(text) + "\x1b[0m"
}

// formatEvent puts an event on one line, for a person.
func formatEvent(e event.Event, p palette) string {
	name := e.DB
	if e.Table != "" {
		name += "." + e.Table
	}
	head := fmt.Sprintf("%s  %-8s %s  ", e.Time.UTC().Format("2006-01-02T15:04:05.000Z"), e.Op, name)
	return strings.TrimRight(escape(head)+detail(e, p), " ")
}

func detail(e event.Event, p palette) string {
	switch {
	case e.Object != nil:
		return escape("(rows in the object " + e.Object.Bucket + "/" + e.Object.Name + ")")
	case e.Op == event.DDL:
		return escape(strings.Join(strings.Fields(e.SQL), " "))
	case e.Op == event.Truncate:
		return ""
	case e.Op == event.Insert:
		return p.paint(green, string(e.After))
	case e.Op == event.Delete:
		return p.paint(red, string(e.Before))
	case e.Op == event.Update:
		return difference(e, p)
	}
	return escape(string(e.After))
}

// difference shows an update as its key and the columns that changed. Without
// a key, the other columns stay in to identify the row.
func difference(e event.Event, p palette) string {
	_, before := columnsOf(e.Before)
	names, after := columnsOf(e.After)
	var parts []string
	for _, name := range names {
		old, logged := before[name]
		if !logged {
			old = "?"
		}
		changed := slices.Contains(e.Changed, name) || e.Changed == nil && old != after[name] // Debezium does not list them
		if changed {
			parts = append(parts, escape(name)+": "+p.paint(red, old)+" -> "+p.paint(green, after[name]))
		} else if e.Key == nil {
			parts = append(parts, escape(name+": "+old))
		}
	}
	return strings.TrimLeft(escape(string(e.Key))+"  "+strings.Join(parts, ", "), " ")
}

// columnsOf returns a row's column names in order, and the JSON of each value.
func columnsOf(row json.RawMessage) (names []string, values map[string]string) {
	values = map[string]string{}
	d := json.NewDecoder(bytes.NewReader(row))
	if open, _ := d.Token(); open != json.Delim('{') {
		return nil, values
	}
	for d.More() {
		token, _ := d.Token()
		name, ok := token.(string)
		var value json.RawMessage
		if !ok || d.Decode(&value) != nil {
			break
		}
		names = append(names, name)
		values[name] = string(value)
	}
	return names, values
}

func isNotice(op string) bool { return op == event.NoticeOp || op == event.BackfillOp }

// noticeDetail says what a notice or a backfill holds.
func noticeDetail(op string, body []byte) string {
	if op == event.BackfillOp {
		var b event.Backfill
		_ = json.Unmarshal(body, &b) // parseEvent has read it
		return escape(fmt.Sprintf("%d rows, up to %s", len(b.Rows), b.Key))
	}
	var n event.Notice
	_ = json.Unmarshal(body, &n) // likewise
	parts := []string{n.Notice, n.Reason, n.Action, n.Snapshot}
	for _, field := range [][2]string{{"set", string(n.Set)}, {"where", string(n.Where)}, {"for", n.For}} {
		if field[1] != "" {
			parts = append(parts, field[:]...)
		}
	}
	if n.Complete != nil && !*n.Complete {
		parts = append(parts, "incomplete")
	}
	return escape(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " "))
}
