package handler

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/pkg/event"
)

// outcome is what a run of changes comes to for one table: the last word on each key.
type outcome[Row any] struct {
	table event.Table
	// at finds a key in rows.
	at   map[string]int
	rows []keyedRow[Row]
	// partial is set if the source has logged only some columns of a row.
	partial bool
}

type keyedRow[Row any] struct {
	key     []byte
	row     Row
	deleted bool
}

func (o *outcome[Row]) put(r keyedRow[Row]) {
	if i, ok := o.at[string(r.key)]; ok {
		o.rows[i] = r
		return
	}
	o.at[string(r.key)] = len(o.rows)
	o.rows = append(o.rows, r)
}

// applyRows takes inserts, updates, deletes and reads. No snapshot begins between them, so they can share a mark.
func (c *copier[Row]) applyRows(ctx context.Context, events []Event) error {
	var outcomes []*outcome[Row]
	for _, e := range events {
		i := slices.IndexFunc(outcomes, func(o *outcome[Row]) bool { return o.table == tableOf(e) })
		if i < 0 {
			i = len(outcomes)
			outcomes = append(outcomes, &outcome[Row]{table: tableOf(e), at: map[string]int{}})
		}
		if err := c.gather(outcomes[i], e); err != nil {
			return fmt.Errorf("event %d: %w", e.Sequence, err)
		}
	}
	for _, o := range outcomes {
		if err := c.write(ctx, o, copyMark(events[0].Stream, events[0].Sequence)); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier[Row]) gather(o *outcome[Row], e Event) error {
	if !isObject(e.Key) {
		return fmt.Errorf("%s.%s has no key, so it cannot be copied; give it one, or leave it out of the Copy's Pattern", e.DB, e.Table)
	}
	if e.Op == event.Delete {
		o.put(keyedRow[Row]{key: e.Key, deleted: true})
		return nil
	}
	if !isWhole(e) {
		o.partial = true
		return nil
	}
	if e.Op == event.Update {
		if old := keyIn(e.Before, e.Key); !bytes.Equal(old, e.Key) {
			o.put(keyedRow[Row]{key: old, deleted: true})
		}
	}
	row, err := c.decoder.row(&e)
	o.put(keyedRow[Row]{key: e.Key, row: row})
	return err
}

// isWhole reports whether an event has all of its new row, and all of its old key.
func isWhole(e Event) bool {
	return !e.Partial && (e.Op != event.Update || isObject(e.Before) && isObject(e.After) && haveSameColumns(e.Before, e.After))
}

// haveSameColumns takes two images of one row, which have their columns in the table's order.
func haveSameColumns(before, after []byte) bool {
	var room [32][]byte
	names := room[:0]
	for name := range members(before) {
		names = append(names, name)
	}
	for name := range members(after) {
		if len(names) == 0 || !bytes.Equal(names[0], name) {
			return false
		}
		names = names[1:]
	}
	return len(names) == 0
}

// keyIn returns key with the values that its columns have in image.
func keyIn(image, key []byte) []byte {
	var columns []column
	changed := false
	for name, value := range members(key) {
		for other, old := range members(image) {
			if bytes.Equal(other, name) {
				changed = changed || !bytes.Equal(old, value)
				value = old
				break
			}
		}
		columns = append(columns, column{name, value})
	}
	if !changed {
		return key
	}
	return join(columns)
}

// write deletes first, since the copy may take two keys for the same that differ here, as by case.
func (c *copier[Row]) write(ctx context.Context, o *outcome[Row], mark string) error {
	var keys []Columns
	var rows []Row
	for _, r := range o.rows {
		if r.deleted {
			keys = append(keys, columnsOf(r.key))
		} else {
			rows = append(rows, r.row)
		}
	}
	if err := spread(keys, c.MaxChanges, c.concurrency, func(keys []Columns) error { return c.Delete(ctx, o.table, keys) }); err != nil {
		return err
	}
	if err := c.upsert(ctx, o.table, rows, mark); err != nil || !o.partial {
		return err
	}
	return c.recordTable(ctx, o.table, (*protocol.CopiedTable).Want)
}

func (c *copier[Row]) upsert(ctx context.Context, table event.Table, rows []Row, mark string) error {
	return spread(rows, c.MaxChanges, c.concurrency, func(rows []Row) error { return c.Upsert(ctx, table, rows, mark) })
}

func (c *copier[Row]) applyBackfill(ctx context.Context, e Event) error {
	var b event.Backfill
	if json.Unmarshal(e.body, &b) != nil {
		return fmt.Errorf("message %d is not a backfill", e.Sequence)
	}
	rows := make([]Row, len(b.Rows))
	for i := range rows {
		e.After = b.Rows[i]
		var err error
		rows[i], err = c.decoder.row(&e)
		if err != nil {
			return fmt.Errorf("message %d: %w", e.Sequence, err)
		}
	}
	return c.upsert(ctx, tableOf(e), rows, copyMark(e.Stream, e.Sequence))
}

// spread passes all items to f, at most so many to a call, in at most so many calls at once.
func spread[T any](items []T, most, concurrency int, f func([]T) error) error {
	if len(items) == 0 {
		return nil
	}
	concurrency = max(concurrency, 1)
	var calls errgroup.Group
	calls.SetLimit(concurrency)
	for part := range slices.Chunk(items, min(most, (len(items)+concurrency-1)/concurrency)) {
		calls.Go(func() error { return protect(func() error { return f(part) }) })
	}
	return calls.Wait()
}
