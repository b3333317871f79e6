package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/format"
	"github.com/binlogd/binlogd/internal/publish/snapshot"
	"github.com/binlogd/binlogd/internal/publish/writer"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/sink"
)

// packedBytes is what the rows of a backfill's message add up to. Larger messages are no faster.
const packedBytes = 128 << 10

// packed gathers rows for one message of a backfill. It is empty between chunks.
type packed struct {
	consumer string
	plan     *plan
	// rows holds each after a comma. id, key and at are those of the last.
	rows, key []byte
	id        position.ReadID
	at        time.Time
	// nextRow and nextKey are those of the row in hand.
	nextRow, nextKey []byte
}

// pack adds a shaped row, and first publishes the rows before it if there is no room beside them.
func (p *producer) pack(
	ctx context.Context, consumer string, plan *plan, id position.ReadID, at time.Time, values []row.Value,
) (err error) {
	k := &p.packed
	k.nextRow, err = plan.format.AppendImage(append(k.nextRow[:0], ','), values)
	if err == nil {
		k.nextKey, err = plan.format.AppendKey(k.nextKey[:0], row.Read, nil, values)
	}
	if err == nil && len(k.nextRow) > maxEvent {
		err = fmt.Errorf("a row takes %d MiB, %w; leave out a column with shape.omit_columns", len(k.nextRow)>>20, errTooLarge)
	}
	if err != nil {
		k.nextRow = nil
		return &snapshot.RowError{Err: err}
	}
	// The id stands in a header too. The names of the table and of its key take at most 3 KiB.
	const names = 3 << 10
	room := min(packedBytes, p.limit-sink.HeaderRoom-names-len(k.nextKey)-2*(len(id.Key)+len(id.Table)))
	// An id strikes off only one of the keys that are read again.
	if len(k.rows)+len(k.nextRow) > room || id.Again {
		if err := p.putPacked(ctx); err != nil {
			return err
		}
	}
	k.rows = append(k.rows, k.nextRow...)
	if cap(k.nextRow) > longRow {
		k.nextRow = nil
	}
	k.key, k.nextKey = k.nextKey, k.key
	id.Key = append(k.id.Key[:0], id.Key...)
	k.consumer, k.plan, k.id, k.at = consumer, plan, id, at
	return nil
}

// putPacked publishes the rows that have been gathered, if any.
func (p *producer) putPacked(ctx context.Context) error {
	k := &p.packed
	if len(k.rows) == 0 {
		return nil
	}
	table := k.plan.Shaped
	route := &writer.Route{Subject: event.BackfillSubject(p.Config.Env, k.consumer, table.DB, table.Name), Count: &p.Progress.Backfills}
	d := p.draftRead(route, k.id, k.at)
	d.Data = k.plan.format.AppendBackfill(d.Data, p.meta(d), k.key, k.rows)
	d.notice = true
	if !p.fits(d) {
		d.about = format.Pointer{Key: k.key}
		p.point(d, k.plan.format.AppendBackfillPointer)
	}
	k.rows = k.rows[:0]
	if cap(k.rows) > longRow {
		k.rows = nil
		d.Data = slices.Clone(d.Data)
	}
	return p.putRead(ctx)
}
