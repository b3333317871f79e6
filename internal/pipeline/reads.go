package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/format"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/row"
)

// maxObjectID keeps an object's name, which NATS puts in a subject in base64, within a protocol line of 4 KiB.
const maxObjectID = 2 << 10

// reads is the producer as snapshots use it.
type reads struct{ *producer }

func (p reads) Read(ctx context.Context, table *row.Table, id position.ReadID, at time.Time, values []row.Value) (unfit, err error) {
	plan, m := p.plan(table), &p.next.message
	if plan.omitted[row.Read] {
		return errors.New("shape.omit_ops leaves out its read events"), nil
	}
	_, values = plan.Apply(nil, values)
	*m = message{route: p.rowRoute(plan, row.Read, nil, values), idText: id.Append(m.idText[:0]), data: m.data[:0], time: at, read: nextRow}
	if id.Again {
		m.read = rowAgain
	}
	p.gtid = p.gtid[:0]
	p.next.origin = format.Origin{File: p.origin.File, Offset: p.origin.Offset, Row: p.origin.Row}
	if err := p.encode(plan, p.meta(&p.next), row.Read, nil, values); err != nil {
		return err, nil
	}
	if !p.fits(&p.next) && len(m.idText) > maxObjectID {
		return fmt.Errorf("a row's key is too long to name the object that its event of %d KiB needs; "+
			"give the table a shorter primary key, or leave out a column with shape.omit_columns", len(m.data)>>10), nil
	}
	p.held, p.next = p.next, p.held
	return nil, p.release(ctx, false)
}

func (p reads) Flush() { signal(p.queue.ready) }

func (p reads) Save(ctx context.Context, list position.Snapshots) error {
	return p.queue.save(ctx, list)
}
