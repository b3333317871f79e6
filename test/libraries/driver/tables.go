package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/pkg/handler"
	"github.com/binlogd/binlogd/test/libraries/wire"
)

func (d driver) table(s wire.Subscription) (handler.AnyTable, error) {
	switch s.Kind {
	case wire.Table:
		return d.everyOperation(s), nil
	case wire.Inserts:
		return handler.Table[wire.Row]{Pattern: s.Patterns[0], OnInsert: d.everyOperation(s).OnInsert}, nil
	case wire.Batch:
		return handler.Batch[wire.Row]{
			Pattern: s.Patterns[0], MaxChanges: s.MaxChanges, MaxWait: time.Duration(s.MaxWaitMillis) * time.Millisecond,
			OnBatch: func(ctx context.Context, changes []handler.Change[wire.Row]) error {
				return d.callWith(ctx, s.Kind, changes)
			},
		}, nil
	case wire.Transaction:
		return handler.Transaction{Patterns: s.Patterns, MaxBytes: s.MaxBytes, OnTransaction: d.onTransaction}, nil
	case wire.Copy, wire.CascadingCopy:
		return d.copy(s), nil
	}
	return nil, fmt.Errorf("the Go driver has no subscription of the kind %q", s.Kind)
}

func (d driver) everyOperation(s wire.Subscription) handler.Table[wire.Row] {
	call := func(ctx context.Context, op string, e handler.Event, before, after *wire.Row) error {
		c := describe(e)
		c.Op, c.Before, c.After = op, before, after
		return d.call(ctx, wire.Call{Kind: s.Kind, Changes: []wire.Change{c}})
	}
	return handler.Table[wire.Row]{
		Pattern: s.Patterns[0],
		OnInsert: func(ctx context.Context, e handler.Event, r wire.Row) error {
			return call(ctx, event.Insert, e, nil, &r)
		},
		OnUpdate: func(ctx context.Context, e handler.Event, before, after wire.Row) error {
			return call(ctx, event.Update, e, &before, &after)
		},
		OnDelete: func(ctx context.Context, e handler.Event, r wire.Row) error {
			return call(ctx, event.Delete, e, &r, nil)
		},
		OnRead:     func(ctx context.Context, e handler.Event, r wire.Row) error { return call(ctx, event.Read, e, nil, &r) },
		OnTruncate: func(ctx context.Context, e handler.Event) error { return call(ctx, event.Truncate, e, nil, nil) },
		OnDDL:      func(ctx context.Context, e handler.Event) error { return call(ctx, event.DDL, e, nil, nil) },
	}
}

func (d driver) onTransaction(ctx context.Context, events []handler.Event) error {
	var changes []handler.Change[wire.Row]
	for _, e := range events {
		change, err := handler.Decode[wire.Row](e)
		if err != nil {
			return err
		}
		changes = append(changes, change)
	}
	return d.callWith(ctx, wire.Transaction, changes)
}

func (d driver) callWith(ctx context.Context, kind string, changes []handler.Change[wire.Row]) error {
	call := wire.Call{Kind: kind}
	for _, change := range changes {
		c := describe(change.Event)
		if c.Op == event.Update || c.Op == event.Delete {
			c.Before = &change.Old
		}
		if c.Op == event.Insert || c.Op == event.Update || c.Op == event.Read {
			c.After = &change.New
		}
		call.Changes = append(call.Changes, c)
	}
	return d.call(ctx, call)
}

func (d driver) copy(s wire.Subscription) handler.Copy[map[string]any] {
	c := handler.Copy[map[string]any]{
		Pattern: s.Patterns[0], MaxChanges: s.MaxChanges,
		Upsert: func(ctx context.Context, t event.Table, rows []map[string]any, mark string) error {
			return d.call(ctx, wire.Call{Kind: "upsert", Table: t.Table, Rows: rows, Mark: mark})
		},
		Delete: func(ctx context.Context, t event.Table, keys []handler.Columns) error {
			call := wire.Call{Kind: "delete", Table: t.Table}
			for _, key := range keys {
				call.Rows = append(call.Rows, key)
			}
			return d.call(ctx, call)
		},
		Sweep: func(ctx context.Context, t event.Table, mark string) error {
			return d.call(ctx, wire.Call{Kind: "sweep", Table: t.Table, Mark: mark})
		},
		OnReady: func() { d.tell(wire.Call{Kind: "ready"}) },
	}
	if s.Kind == wire.CascadingCopy {
		c.Cascade = func(ctx context.Context, t event.Table, where, set handler.Columns) error {
			return d.call(ctx, wire.Call{Kind: "cascade", Table: t.Table, Where: where, Set: set})
		}
	}
	return c
}

// describe leaves out the rows.
func describe(e handler.Event) wire.Change {
	c := wire.Change{
		ID: e.ID, Op: e.Op, DB: e.DB, Table: e.Table, GTID: e.GTID, Time: e.Time, Changed: e.Changed, Commit: e.Commit,
		Action: e.Action, SQL: e.SQL, Stream: e.Stream, Mark: e.Mark(), Sequence: e.Sequence, Partition: e.Partition,
	}
	decoder := json.NewDecoder(bytes.NewReader(e.Key))
	decoder.UseNumber()
	_ = decoder.Decode(&c.Key) // it fails only if there is no key
	if e.From != nil {
		c.From = e.From.Table
	}
	return c
}
