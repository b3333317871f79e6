package handler

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/pkg/event"
)

var errNoObject = errors.New("the row is not a JSON object")

// rowReader holds what the decoders of one Run share. It is safe for concurrent use.
type rowReader struct {
	zone *time.Location
	log  *slog.Logger

	decoders sync.Map // by the row's type
	mu       sync.Mutex
	reported map[missingField]time.Time
}

type missingField struct {
	db, table string
	row       reflect.Type
	name      string
}

// reportMissing logs that fields have no column, once an hour for each. They look like NULL, so a renamed column would
// otherwise go unnoticed.
func (r *rowReader) reportMissing(e *Event, row reflect.Type) {
	const maxRemembered = 16384
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range e.Missing {
		key := missingField{e.DB, e.Table, row, name}
		if time.Since(r.reported[key]) < time.Hour {
			continue
		}
		if r.reported == nil || len(r.reported) >= maxRemembered {
			r.reported = map[missingField]time.Time{}
		}
		r.reported[key] = time.Now()
		r.log.Error("a field has no column in the row, so it is zero as if the column were NULL; "+
			"the column may have been renamed, dropped or not logged. Event.Missing lists such fields",
			"field", row.String()+"."+name, "db", e.DB, "table", e.Table, "sequence", e.Sequence)
	}
}

// A decoder reads rows. It is safe for concurrent use. Its errors are logged, so they never quote a value, as those of
// encoding/json and time would.
type decoder[Row any] struct {
	*rowReader
	fields []field // nil if Row takes the row whole
	// layout is that of the last row, which the next one nearly always shares.
	layout atomic.Pointer[layout]
}

// layout says which of a row's columns each field takes.
type layout struct {
	columns []string
	indexes []int // by field; -1 if it has no column
}

type column struct{ name, value []byte }

func decoderFor[Row any](rows *rowReader) (*decoder[Row], error) {
	t := reflect.TypeFor[Row]()
	if known, ok := rows.decoders.Load(t); ok {
		return known.(*decoder[Row]), nil
	}
	d := &decoder[Row]{rowReader: rows}
	switch {
	case t.Kind() == reflect.Map || unmarshalsItself(t):
	case t.Kind() != reflect.Struct:
		return nil, fmt.Errorf("a row is a struct or a map, not %s", t)
	default:
		var err error
		d.fields, err = fieldsOf(t, nil)
		if err != nil {
			return nil, err
		}
	}
	rows.decoders.Store(t, d)
	return d, nil
}

// change reads the rows that an event has.
func (d *decoder[Row]) change(e Event) (c Change[Row], err error) {
	switch e.Op {
	case event.Delete:
		c.Old, err = d.row(&e)
	case event.Insert, event.Read:
		c.New, err = d.row(&e)
	case event.Update:
		c.Old, _, err = d.decode(e.Before)
		if err == nil {
			c.New, err = d.row(&e)
		}
	}
	c.Event = e
	return c, err
}

// row reads the event's latest row, and notes in e which fields are missing from it.
func (d *decoder[Row]) row(e *Event) (row Row, err error) {
	row, e.Missing, err = d.decode(e.Before, e.After)
	if err == nil && len(e.Missing) > 0 {
		d.reportMissing(e, reflect.TypeFor[Row]())
	}
	return row, err
}

// decode lays each image over those before it, and reads the result. It also names the fields that have no column.
func (d *decoder[Row]) decode(images ...json.RawMessage) (row Row, missing []string, err error) {
	var room [32]column
	columns, err := overlay(room[:0], images)
	if err != nil {
		return row, nil, err
	}
	to := reflect.ValueOf(&row).Elem()
	if d.fields == nil {
		if !unmarshal(join(columns), to) {
			return row, nil, fmt.Errorf("the row does not fit %T", row)
		}
		return row, nil, nil
	}
	for i, at := range d.layoutOf(columns).indexes {
		f := &d.fields[i]
		null := at >= 0 && string(columns[at].value) == "null"
		var fault string
		switch {
		case f.optional && at < 0:
			missing = append(missing, f.Name)
		case f.optional && null:
		case at < 0:
			fault = "has no column in the row; if that may be so, make it a pointer or tag it omitempty"
		case null && !unmarshalsItself(f.Type):
			fault = "cannot hold NULL; make it a pointer or tag it omitempty"
		case !f.set(to.FieldByIndex(f.Index), columns[at].value, d.zone):
			fault = "cannot hold its column's value; give it another type than " + f.Type.String()
		}
		if fault != "" {
			return row, nil, fmt.Errorf("the field %s of %T %s", f.Name, row, fault)
		}
	}
	return row, missing, nil
}

func (d *decoder[Row]) layoutOf(columns []column) *layout {
	l := d.layout.Load()
	if l != nil && slices.EqualFunc(l.columns, columns, func(name string, c column) bool { return name == string(c.name) }) {
		return l
	}
	l = &layout{}
	for _, c := range columns {
		l.columns = append(l.columns, string(c.name))
	}
	for i := range d.fields {
		l.indexes = append(l.indexes, d.fields[i].find(l.columns))
	}
	d.layout.Store(l)
	return l
}

// overlay appends the columns of the images to dst. A later image's value replaces an earlier one's.
func overlay(dst []column, images []json.RawMessage) ([]column, error) {
	for _, image := range images {
		if image == nil || string(image) == "null" {
			continue
		}
		if !isObject(image) {
			return nil, errNoObject
		}
		earlier, next := len(dst), 0
		for name, value := range members(image) {
			// Full images have their columns in the same order.
			if next >= earlier || !bytes.Equal(dst[next].name, name) {
				next = slices.IndexFunc(dst[:earlier], func(c column) bool { return bytes.Equal(c.name, name) })
			}
			if next < 0 {
				dst = append(dst, column{name, value})
			} else {
				dst[next].value = value
			}
			next++
		}
	}
	return dst, nil
}

// join writes columns as a JSON object.
func join(columns []column) []byte {
	object := []byte{'{'}
	for i, c := range columns {
		if i > 0 {
			object = append(object, ',')
		}
		name, _ := json.Marshal(string(c.name)) // strings always encode
		object = append(object, name...)
		object = append(object, ':')
		object = append(object, c.value...)
	}
	return append(object, '}')
}
