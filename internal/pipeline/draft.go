package pipeline

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/internal/binlog"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/format"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/row"
	"github.com/binlogd/binlogd/sink"
)

// maxEvent is the size of the largest event, as JSON, that is published.
const maxEvent = 256 << 20

var errTooLarge = fmt.Errorf("over the limit of %d MiB", maxEvent>>20)

func style(c config.Config) format.Style {
	return format.Style{BigintAsString: c.NATS.BigintAsString, Debezium: c.NATS.Format == config.FormatDebezium, Name: c.Env}
}

// draft is a message with what it takes to name it in an error or a pointer.
type draft struct {
	message
	about  format.Pointer
	origin format.Origin
}

// draft starts the next message of a transaction.
func (p *producer) draft(step *binlog.Step, r *route, id position.ID) format.Meta {
	m := &p.next.message
	*m = message{route: r, id: id, idText: id.Append(m.idText[:0]), data: m.data[:0], time: step.Time}
	p.next.origin = p.origin
	return p.meta(&p.next)
}

func (p *producer) meta(d *draft) format.Meta {
	return format.Meta{ID: d.idText, GTID: p.gtid, Time: d.time, Origin: &d.origin}
}

// encode writes shaped images into the next message.
func (p *producer) encode(plan *plan, meta format.Meta, op row.Op, before, after []row.Value) (err error) {
	d := &p.next
	if d.data, err = plan.format.AppendRow(d.data, meta, op, before, after); err != nil || p.fits(d) {
		return err
	}
	d.about = format.Pointer{Op: op, DB: plan.Shaped.DB, Table: plan.Shaped.Name}
	if d.about.Key, err = plan.format.AppendKey(nil, op, before, after); err != nil || len(d.data) <= maxEvent {
		return err
	}
	return fmt.Errorf("a row of %s.%s makes an event of %d MiB, %w; leave out the table with tables.exclude, or a column with shape.omit_columns",
		d.about.DB, d.about.Table, len(d.data)>>20, errTooLarge)
}

// halt stops at the next message.
func (p *producer) halt(err error) error {
	halt := fault.Of(binlog.Halt(p.next.id.GTID, err))
	if errors.Is(err, errTooLarge) {
		halt.Private = fmt.Sprintf("(the row's key: %.200s)", p.next.about.Key)
	}
	return &halt
}

func (p *producer) fits(d *draft) bool {
	return len(d.data)+len(d.idText)+sink.HeaderRoom+format.CommitSize <= p.limit
}

// hold makes the next message the held one.
func (p *producer) hold(ctx context.Context) error {
	err := p.release(ctx, false)
	p.held, p.next = p.next, p.held
	return err
}

// release queues the held message, if there is one.
func (p *producer) release(ctx context.Context, commit bool) error {
	d := &p.held
	if d.route == nil {
		return nil
	}
	if !p.fits(d) {
		p.point(d)
	}
	if d.commit = commit; commit {
		if d.data = p.style.MarkCommit(d.data); d.object != nil {
			d.object.data = p.style.MarkCommit(d.object.data)
		}
	}
	err := p.queue.put(ctx, &d.message)
	d.route, d.object = nil, nil
	return err
}

// point moves an event to the object store. The name is new each time, so
// that a former leader cannot replace an object under a consumer's hands.
func (p *producer) point(d *draft) {
	const most = 256 // NATS puts the name in a subject, and a read's id holds its key
	d.object = &object{name: fmt.Sprintf("%.*s@%s", most, d.idText, rand.Text()[:12]), data: d.data}
	d.about.Bucket, d.about.Name = p.log.Bucket(), d.object.name
	meta := p.meta(d)
	if d.data = p.style.AppendPointer(nil, meta, d.about); !p.fits(d) {
		d.about.Key = nil // a key on a prefix of a long column holds all of it
		d.data = p.style.AppendPointer(d.data[:0], meta, d.about)
	}
}
