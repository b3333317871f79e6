package handler

import (
	"context"
	"maps"
	"time"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/pkg/event"
)

// This file deals with copied tables that binlogd no longer selects. No backfill can mend those, and their rows are kept,
// since the cause is often a rollback of binlogd's settings that will be undone.

// refusalsToBelieve is how many answers in a row must leave a table out. One may be that of a standby with other settings.
const refusalsToBelieve = 4

func tableNamed(name string) event.Table {
	db, table := filter.Literal(name)
	return event.Table{DB: db, Table: table}
}

// refused notes that binlogd has left a table out of a backfill. That is how a copy finds out if it has missed the notice.
func (k *keeper) refused(ctx context.Context, name string, known bool) error {
	a := asked{at: time.Now()}
	if !known {
		a.refusals = k.asked[name].refusals + 1
	}
	k.asked[name] = a
	if a.refusals < refusalsToBelieve {
		return nil
	}
	return k.record(ctx, func(l *protocol.Ledger) {
		if t := l.Tables[name]; t != nil && t.Wanted && t.Snapshot == "" {
			t.Unselect()
		}
	})
}

// reportUnselected tells the program of each such table, once a minute.
func (k *keeper) reportUnselected(ctx context.Context, l protocol.Ledger) error {
	maps.DeleteFunc(k.reported, func(name string, at time.Time) bool {
		return l.Tables[name] == nil || !l.Tables[name].Unselected || time.Since(at) >= longestRetry
	})
	for name, t := range l.Tables {
		if _, recently := k.reported[name]; !t.Unselected || recently || k.owner(name) == nil {
			continue
		}
		if err := k.reportTable(ctx, name); err != nil {
			return err
		}
		k.reported[name] = time.Now()
	}
	return nil
}

func (k *keeper) reportTable(ctx context.Context, name string) error {
	forget := false
	if ask := k.owner(name).onUnselected; ask != nil {
		if err := protect(func() error { forget = ask(ctx, tableNamed(name)); return nil }); err != nil {
			return err
		}
	}
	if !forget {
		k.cfg.Logger.Error("binlogd no longer selects a table, so its copy is out of date and not ready. Select it again in binlogd's "+
			"tables.include and tables.exclude, or do without it by Copy.Pattern or Copy.OnUnselected", "table", name)
		return nil
	}
	return k.record(ctx, func(l *protocol.Ledger) {
		if t := l.Tables[name]; t != nil && t.Unselected {
			delete(l.Tables, name)
		}
	})
}
