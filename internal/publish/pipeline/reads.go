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
	"github.com/binlogd/binlogd/internal/publish/writer"
)

// reads is the producer as snapshots use it.
type reads struct{ *producer }

func (p reads) Read(ctx context.Context, table *row.Table, id position.ReadID, at time.Time, values []row.Value) error {
	plan, d := p.plan(table), &p.next
	if plan.omitted[row.Read] {
		return &snapshot.RowError{Err: errors.New("shape.omit_ops leaves out its read events")}
	}
	_, values = plan.Apply(nil, values)
	route := p.rowRoute(plan, row.Read, nil, values)
	d.Event = writer.Event{Kind: writer.Read, Route: route, IDText: id.Append(d.IDText[:0]), Data: d.Data[:0], Time: at}
	if id.Again {
		d.Kind = writer.ReadAgain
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
	return p.queue.saveSnapshots(ctx, list)
}
