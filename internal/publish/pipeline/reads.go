package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/format"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/snapshot"
)

// reads is the producer as snapshots use it.
type reads struct{ *producer }

func (p reads) Read(ctx context.Context, table *row.Table, id position.ReadID, at time.Time, values []row.Value) error {
	plan, m := p.plan(table), &p.next.message
	if plan.omitted[row.Read] {
		return &snapshot.RowError{Err: errors.New("shape.omit_ops leaves out its read events")}
	}
	_, values = plan.Apply(nil, values)
	*m = message{route: p.rowRoute(plan, row.Read, nil, values), idText: id.Append(m.idText[:0]), data: m.data[:0], time: at, read: nextRow}
	if id.Again {
		m.read = rowAgain
	}
	p.gtid = p.gtid[:0]
	p.next.origin = format.Origin{File: p.origin.File, Offset: p.origin.Offset, Row: p.origin.Row}
	if err := p.encode(plan, p.meta(&p.next), row.Read, nil, values); err != nil {
		return &snapshot.RowError{Err: err}
	}
	p.held, p.next = p.next, p.held
	return p.release(ctx, false)
}

func (p reads) Flush() { signal(p.queue.ready) }

func (p reads) Save(ctx context.Context, list record.Snapshots) error {
	return p.queue.save(ctx, list)
}
