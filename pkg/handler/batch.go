package handler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/binlogd/binlogd/pkg/event"
)

// Change is an event with its rows.
type Change[Row any] struct {
	Event
	// Old is the row before an update or a delete. New is the row after an insert or an update, or that of a read.
	// Otherwise each is the zero value. New has the old value of any column that an update logged only in Old.
	Old, New Row
}

// Decode reads an event's rows as a [Table] would. It is for the events of a [Transaction].
func Decode[Row any](e Event) (Change[Row], error) {
	rows := e.rows
	if rows == nil {
		rows = &rowReader{zone: time.UTC, log: slog.Default()}
	}
	d, err := decoderFor[Row](rows)
	if err != nil {
		return Change[Row]{Event: e}, err
	}
	for _, image := range []json.RawMessage{e.Before, e.After} {
		if image != nil && !json.Valid(image) {
			return Change[Row]{Event: e}, errNoObject
		}
	}
	return d.change(e)
}

// Batch holds a function that takes many changes at once, for bulk writes. It gets the inserts, updates, deletes, reads
// and truncates of the tables that match a pattern, in order. Row is as in [Table].
//
// A batch holds what is waiting, up to MaxChanges and 16 MiB. It ends before an event for a Table or a Transaction. The
// changes for two different Batch values are gathered side by side, and so are not in order with each other.
//
// A batch that fails is tried again whole. After five attempts it is halved until the change that fails is alone, and after
// Config.MaxAttempts its changes are tried one by one. So only those which fail by themselves are given up or skipped.
type Batch[Row any] struct {
	Pattern string
	// MaxChanges is 1,000 by default.
	MaxChanges int
	// MaxWait is how long a change may wait in the stream for more to come. By default it does not wait.
	MaxWait time.Duration

	OnBatch func(ctx context.Context, changes []Change[Row]) error
}

func (b Batch[Row]) routes(rows *rowReader) ([]route, error) {
	d, err := decoderFor[Row](rows)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the Batch for %q: %w", b.Pattern, err)
	case b.OnBatch == nil:
		return nil, fmt.Errorf("the Batch for %q has no function", b.Pattern)
	case b.MaxChanges < 0 || b.MaxWait < 0:
		return nil, fmt.Errorf("the Batch for %q has a negative limit", b.Pattern)
	}
	f := &function{kind: takesBatch, maxChanges: cmp.Or(b.MaxChanges, 1000), maxWait: b.MaxWait}
	f.call = func(ctx context.Context, events []Event) error {
		changes := make([]Change[Row], len(events))
		for i, e := range events {
			var err error
			changes[i], err = d.change(e)
			if err != nil {
				return fmt.Errorf("event %d: %w", e.Sequence, err)
			}
		}
		return b.OnBatch(ctx, changes)
	}
	routes, err := routesTo(f, b.Pattern, event.Insert, event.Update, event.Delete, event.Read, event.Truncate)
	if err != nil {
		return nil, fmt.Errorf("a Batch has a wrong %w", err)
	}
	return routes, nil
}

// Transaction holds a function that takes together what one transaction did to some tables: its inserts, updates, deletes
// and truncates, in order. Read their rows with [Decode].
//
// It needs NATS 2.14 and the permission to reset the durable. After Config.MaxAttempts, Config.OnGiveUp gets each of the
// transaction's events.
type Transaction struct {
	// Patterns are as in [Table].
	Patterns []string
	// MaxBytes bounds the JSON of those events, and is 64 MiB by default. At a larger transaction, Run returns an error.
	MaxBytes int

	OnTransaction func(ctx context.Context, events []Event) error
}

func (t Transaction) routes(*rowReader) ([]route, error) {
	switch {
	case len(t.Patterns) == 0:
		return nil, errors.New("a Transaction has no Patterns")
	case t.OnTransaction == nil:
		return nil, fmt.Errorf("the Transaction for %q has no function", t.Patterns)
	case t.MaxBytes < 0:
		return nil, fmt.Errorf("the Transaction for %q has a negative limit", t.Patterns)
	}
	f := &function{kind: takesTransaction, maxBytes: cmp.Or(t.MaxBytes, 64<<20), call: t.OnTransaction}
	var all []route
	for _, pattern := range t.Patterns {
		routes, err := routesTo(f, pattern, event.Insert, event.Update, event.Delete, event.Truncate)
		if err != nil {
			return nil, fmt.Errorf("a Transaction has a wrong %w", err)
		}
		all = append(all, routes...)
	}
	return all, nil
}
