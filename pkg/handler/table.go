package handler

import (
	"context"
	"fmt"

	"github.com/binlogd/binlogd/pkg/event"
)

// Table holds the functions for the tables that match a pattern. Events whose
// function is nil are passed over.
//
// Row is a struct, or a map such as map[string]any, in which numbers are
// json.Number. A field takes the column that its json tag names, or else the one
// with its own name, ignoring case and underscores. Other columns are ignored.
// Values are read as by encoding/json, and besides:
//
//   - a number field takes a number in a string, such as a DECIMAL;
//   - a string or bool field takes a number;
//   - a time.Time takes a TIMESTAMP, DATETIME or DATE, and is zero for 0000-00-00.
//
// A column that is NULL or missing fails the event, unless the field can be nil
// or its tag has omitempty or omitzero. A missing column is then logged as an error, and its field is in [Event.Missing].
type Table[Row any] struct {
	// Pattern is db.table, as in binlogd's settings: * stands for any run of
	// characters, and backticks quote. Case matters.
	Pattern string

	OnInsert func(ctx context.Context, e Event, row Row) error
	// OnUpdate finds in after the old value of any column that was logged only in before.
	OnUpdate func(ctx context.Context, e Event, before, after Row) error
	OnDelete func(ctx context.Context, e Event, row Row) error
	// OnRead gets the rows of a snapshot, which it may have seen before.
	OnRead     func(ctx context.Context, e Event, row Row) error
	OnTruncate func(ctx context.Context, e Event) error
	// OnDDL also gets statements about the tables' database. A rename goes by the new name.
	OnDDL func(ctx context.Context, e Event) error
}

func (t Table[Row]) routes(rows *rowReader) ([]route, error) {
	d, err := decoderFor[Row](rows)
	if err != nil {
		return nil, fmt.Errorf("the Table for %q: %w", t.Pattern, err)
	}
	calls := map[string]func(context.Context, Event) error{
		event.Insert:   withRow(d, t.OnInsert),
		event.Update:   withRows(d, t.OnUpdate),
		event.Delete:   withRow(d, t.OnDelete),
		event.Read:     withRow(d, t.OnRead),
		event.Truncate: t.OnTruncate,
		event.DDL:      t.OnDDL,
	}
	var all []route
	for op, call := range calls {
		if call == nil {
			continue
		}
		f := &function{call: func(ctx context.Context, events []Event) error { return call(ctx, events[0]) }}
		routes, err := routesTo(f, t.Pattern, op)
		if err != nil {
			return nil, fmt.Errorf("a Table has a wrong %w", err)
		}
		all = append(all, routes...)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("the Table for %q has no function", t.Pattern)
	}
	return all, nil
}

func withRow[Row any](d *decoder[Row], f func(context.Context, Event, Row) error) func(context.Context, Event) error {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, e Event) error {
		row, err := d.row(&e)
		if err != nil {
			return err
		}
		return f(ctx, e, row)
	}
}

func withRows[Row any](d *decoder[Row], f func(context.Context, Event, Row, Row) error) func(context.Context, Event) error {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, e Event) error {
		c, err := d.change(e)
		if err != nil {
			return err
		}
		return f(ctx, c.Event, c.Old, c.New)
	}
}
