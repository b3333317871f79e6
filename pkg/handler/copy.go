package handler

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/pkg/event"
)

// Columns holds values by their columns' names, as a row of the type map[string]any does.
type Columns map[string]any

// Copy keeps a copy of the tables that match a pattern, such as a search index or a cache. It asks binlogd for the rows
// that exist, applies every change, and reads a table again whenever rows may have changed without events.
//
// Each row of the copy keeps the mark with which it was last written. Marks are 32 ASCII characters, and sort as texts.
// Every function may be called again with what it has had. Row is as in [Table], and the tables need a key.
//
// With Config.Concurrency, several calls of Upsert, or several of Delete, run at once, each for other rows.
type Copy[Row any] struct {
	Pattern string
	// MaxChanges bounds the rows of one call, and is 1,000 by default.
	MaxChanges int

	// Upsert writes each row in place of any with the same key. No key comes twice in a call.
	Upsert func(ctx context.Context, table event.Table, rows []Row, mark string) error
	// Delete removes the rows with these keys, as far as there are any.
	Delete func(ctx context.Context, table event.Table, keys []Columns) error
	// Sweep removes the table's rows whose marks sort before this one.
	Sweep func(ctx context.Context, table event.Table, mark string) error

	// Cascade does what a foreign key has done to the rows that match where. It gives them the values in set and leaves
	// their marks, or removes them if set is nil. Without it, each cascade has the whole table read again.
	Cascade func(ctx context.Context, table event.Table, where, set Columns) error
	// OnDDL is as in [Table]. It is optional.
	OnDDL func(ctx context.Context, e Event) error
	// OnReady is called once in each Run, when every table has been copied whole, by this instance or another. It is optional.
	OnReady func()
	// OnUnselected is called at once, and then every minute, for a copied table that binlogd has stopped publishing. Its rows
	// stay as they are, and OnReady is not called, until binlogd selects it again. Return true to do without the table instead,
	// and remove its rows yourself. It is optional.
	OnUnselected func(ctx context.Context, table event.Table) (forget bool)
}

func (c Copy[Row]) routes(rows *rowReader) ([]route, error) {
	d, err := decoderFor[Row](rows)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the Copy of %q: %w", c.Pattern, err)
	case c.Upsert == nil || c.Delete == nil || c.Sweep == nil:
		return nil, fmt.Errorf("the Copy of %q needs Upsert, Delete and Sweep", c.Pattern)
	case c.MaxChanges < 0:
		return nil, fmt.Errorf("the Copy of %q has a negative limit", c.Pattern)
	}
	c.MaxChanges = cmp.Or(c.MaxChanges, 1000)
	k := &copier[Row]{Copy: c, decoder: d, keptCopy: &keptCopy{sweep: c.Sweep, onReady: c.OnReady, onUnselected: c.OnUnselected}}
	f := &function{kind: takesBatch, maxChanges: c.MaxChanges, call: k.apply, copy: k.keptCopy}
	routes, err := routesTo(f, c.Pattern,
		event.NoticeOp, event.BackfillOp, event.Insert, event.Update, event.Delete, event.Read, event.Truncate, event.DDL)
	if err != nil {
		return nil, fmt.Errorf("a Copy has a wrong %w", err)
	}
	k.pattern = routes[0].Pattern
	return routes, nil
}

// keptCopy is what a Copy is whatever its type of row.
type keptCopy struct {
	pattern string
	sweep   func(ctx context.Context, table event.Table, mark string) error
	onReady func() // nil once it has been called

	onUnselected func(ctx context.Context, table event.Table) bool

	// These are set by Run. Under Deliver there is no keeper.
	keeper      *keeper
	concurrency int
}

func (c *keptCopy) record(ctx context.Context, edit func(*protocol.Ledger)) error {
	if c.keeper == nil {
		return nil
	}
	return c.keeper.record(ctx, edit)
}

// recordTable edits a table's entry. One that a message tells of before the listing has yet to be copied, like those listed.
func (c *keptCopy) recordTable(ctx context.Context, table event.Table, edit func(*protocol.CopiedTable)) error {
	return c.record(ctx, func(l *protocol.Ledger) {
		if !l.Has(table) && !slices.Contains(l.Listed, c.pattern) {
			*l.Entry(table) = protocol.CopiedTable{Wanted: true, New: true}
		}
		edit(l.Entry(table))
	})
}

// copyMark names a place in a stream. Those in a stream that was made anew sort after all before.
func copyMark(stream string, sequence uint64) string {
	_, text, _ := strings.Cut(stream, "@")
	created, _ := time.Parse(time.RFC3339Nano, text) // under Deliver there is none
	return fmt.Sprintf("%016x%016x", max(created.UnixMicro(), 0), sequence)
}

// copier applies messages to a Copy.
type copier[Row any] struct {
	Copy[Row]
	*keptCopy
	decoder *decoder[Row]
}

func (c *copier[Row]) apply(ctx context.Context, events []Event) error {
	for len(events) > 0 {
		n := slices.IndexFunc(events, func(e Event) bool { return !isRowChange(e.Op) })
		var err error
		switch {
		case n == 0:
			n, err = 1, c.applyOther(ctx, events[0])
		case n < 0:
			n, err = len(events), c.applyRows(ctx, events)
		default:
			err = c.applyRows(ctx, events[:n])
		}
		if err != nil {
			return err
		}
		events = events[n:]
	}
	return nil
}

func isRowChange(op string) bool {
	return op == event.Insert || op == event.Update || op == event.Delete || op == event.Read
}

func tableOf(e Event) event.Table { return event.Table{DB: e.DB, Table: e.Table} }

func (c *copier[Row]) applyOther(ctx context.Context, e Event) error {
	table, mark := tableOf(e), copyMark(e.Stream, e.Sequence)
	switch e.Op {
	case event.BackfillOp:
		return c.applyBackfill(ctx, e)
	case event.NoticeOp:
		return c.applyNotice(ctx, e)
	case event.Truncate:
		return c.Sweep(ctx, table, mark)
	}
	// The sweep comes first, since OnDDL may drop the copy's own table.
	dropped := e.Action == "drop" && e.Table != ""
	if dropped {
		if err := c.Sweep(ctx, table, mark); err != nil {
			return err
		}
	}
	if c.OnDDL != nil {
		if err := c.OnDDL(ctx, e); err != nil {
			return err
		}
	}
	switch {
	case dropped:
		return c.record(ctx, func(l *protocol.Ledger) { l.Forget(table) })
	case e.Action == "create" && e.Table != "":
		return c.recordTable(ctx, table, func(*protocol.CopiedTable) {})
	}
	return nil
}

func (c *copier[Row]) applyNotice(ctx context.Context, e Event) error {
	var n event.Notice
	if json.Unmarshal(e.body, &n) != nil {
		return fmt.Errorf("message %d is not a notice", e.Sequence)
	}
	table := tableOf(e)
	isOfWholeTable := len(n.From) == 0 && len(n.To) == 0 && (n.For == "" || n.For == c.keeper.cfg.Name)
	switch {
	case n.Notice == event.Cascade && c.Cascade != nil:
		return c.Cascade(ctx, table, columnsOf(n.Where), columnsOf(n.Set))
	case n.Notice == event.Stale && n.Reason == event.ReasonUnselected:
		return c.record(ctx, func(l *protocol.Ledger) {
			if l.Has(table) {
				l.Entry(table).Unselect()
			}
		})
	case n.Notice == event.Cascade, n.Notice == event.Stale:
		return c.recordTable(ctx, table, func(t *protocol.CopiedTable) {
			t.Unselected = false
			t.Want()
		})
	case n.Notice == event.SnapshotBegin && isOfWholeTable:
		return c.recordTable(ctx, table, func(t *protocol.CopiedTable) {
			t.Unselected = false
			t.Begin(n.Snapshot, copyMark(e.Stream, e.Sequence))
		})
	case n.Notice == event.SnapshotEnd && isOfWholeTable:
		return c.keeper.endSnapshot(ctx, c.keptCopy, n)
	}
	return nil
}

// columnsOf takes a JSON object, or nil.
func columnsOf(object []byte) (columns Columns) {
	if object != nil {
		unmarshal(object, reflect.ValueOf(&columns).Elem())
	}
	return columns
}

// renumbers reports whether a message is a cascade that gives rows another parent. Applying one again is harmless only
// while nothing after it has been applied, since a later one may have given other rows the old parent.
func renumbers(m message, to *target) bool {
	if to.topic.Op != event.NoticeOp {
		return false
	}
	var n event.Notice
	_ = json.Unmarshal(m.data, &n) // a fault shows when it is applied
	for _, value := range columnsOf(n.Set) {
		if value != nil {
			return true
		}
	}
	return false
}
