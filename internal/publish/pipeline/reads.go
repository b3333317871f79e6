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
	"github.com/binlogd/binlogd/pkg/event"
)

// reads is the producer as snapshots use it.
type reads struct{ *producer }

func (p reads) Read(ctx context.Context, consumer string, table *row.Table, id position.ReadID, at time.Time, values []row.Value) error {
	plan := p.plan(table)
	if plan.omitted[row.Read] {
		return &snapshot.RowError{Err: errors.New("shape.omit_ops leaves out its read events")}
	}
	_, values = plan.Apply(nil, values)
	if consumer != "" {
		return p.pack(ctx, consumer, plan, id, at, values)
	}
	d := p.draftRead(p.rowRoute(plan, row.Read, nil, values), id, at)
	if err := p.encode(plan, p.meta(d), row.Read, nil, values); err != nil {
		return &snapshot.RowError{Err: err}
	}
	return p.putRead(ctx)
}

// draftRead starts a message that comes between transactions.
func (p *producer) draftRead(route *writer.Route, id position.ReadID, at time.Time) *draft {
	d := &p.next
	d.Event = writer.Event{Kind: writer.Read, Route: route, IDText: id.Append(d.IDText[:0]), Data: d.Data[:0], Time: at}
	if id.Again {
		d.Kind = writer.ReadAgain
	}
	d.notice, d.lastEvent = false, false
	p.gtid = p.gtid[:0]
	d.origin = format.Origin{File: p.origin.File, Offset: p.origin.Offset, Row: p.origin.Row}
	return d
}

func (p *producer) putRead(ctx context.Context) error {
	p.held, p.next = p.next, p.held
	return p.release(ctx, false)
}

func (p reads) Notify(ctx context.Context, id position.ReadID, n event.Notice) error {
	return p.notifyBetween(ctx, id, n)
}

func (p reads) Flush(ctx context.Context) error {
	defer signal(p.queue.ready)
	return p.putPacked(ctx)
}

func (p reads) Save(ctx context.Context, list record.Snapshots) error {
	if err := p.putPacked(ctx); err != nil {
		return err
	}
	return p.queue.saveSnapshots(ctx, list)
}
