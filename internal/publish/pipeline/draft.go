package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/format"
	"github.com/binlogd/binlogd/internal/publish/writer"
	"github.com/binlogd/binlogd/sink"
)

// maxEvent is the size of the largest event, as JSON, that is published.
const maxEvent = 256 << 20

// longRow is the size of the values past which a row's event is written in pieces.
const longRow = 1 << 20

var errTooLarge = fmt.Errorf("over the limit of %d MiB", maxEvent>>20)

// draft is a message with what it takes to name it in an error or a pointer.
type draft struct {
	writer.Event
	// object is the event itself, if that is too large for a message. Data then only points to it.
	object *object
	about  format.Pointer
	origin format.Origin
	// notice is set if it is no event. lastEvent is set on an event that only notices follow in its transaction.
	notice, lastEvent bool
}

// draft starts the next message of a transaction.
func (p *producer) draft(step *binlog.Step, r *writer.Route, id position.ID) format.Meta {
	d := &p.next
	id.Stamp = p.stamp
	d.Event = writer.Event{Route: r, ID: id, IDText: id.Append(d.IDText[:0]), Data: d.Data[:0], Time: step.Time}
	d.origin = p.origin
	d.notice, d.lastEvent = false, false
	return p.meta(d)
}

func (p *producer) meta(d *draft) format.Meta {
	return format.Meta{ID: d.IDText, GTID: p.gtid, Time: d.Time, Origin: &d.origin}
}

// encode writes shaped images into the next message.
func (p *producer) encode(plan *plan, meta format.Meta, op row.Op, before, after []row.Value) (err error) {
	if plan.hasOnlyRowID(before) {
		return plan.keyFault(fault.RowID, fmt.Errorf("a change to %s.%s names its row only by the hidden row id of Aliyun RDS, "+
			"which events do not have; use binlog_row_image = FULL on the connections that write to it, or give the table a primary key",
			plan.Shaped.DB, plan.Shaped.Name))
	}
	d := &p.next
	if row.Size(before)+row.Size(after) > longRow {
		err = p.encodeLong(plan, meta, op, before, after)
	} else {
		d.Data, err = plan.format.AppendRow(d.Data, meta, op, before, after)
	}
	if err == nil && !p.fits(d) {
		err = p.describe(plan, op, before, after)
	}
	if err != nil {
		d.drop()
	}
	if op == row.Insert && row.Size(p.merged) > longRow {
		clear(p.merged) // it would keep the rows event alive until the next update of a key
	}
	return err
}

// encodeLong moves the event to disk as it grows, once it is sure not to fit a message.
func (p *producer) encodeLong(plan *plan, meta format.Meta, op row.Op, before, after []row.Value) (err error) {
	d := &p.next
	most := max(objectMemory, p.limit)
	var diskErr error
	d.Data, err = plan.format.StreamRow(d.Data, meta, op, before, after, func(data []byte) []byte {
		if len(data) <= most {
			return data
		}
		if d.object == nil {
			d.object = &object{}
			most = 256 << 10
		}
		if diskErr == nil {
			diskErr = d.object.spill(p.Config.SpoolDir, data)
		}
		return data[:0]
	})
	return cmp.Or(err, diskErr)
}

// describe notes what a pointer to the next message will say, and refuses an event that is too large even for that.
func (p *producer) describe(plan *plan, op row.Op, before, after []row.Value) (err error) {
	d := &p.next
	d.about = format.Pointer{Op: op, DB: plan.Shaped.DB, Table: plan.Shaped.Name}
	if plan.format.KeySize(before, after) <= max(objectMemory, p.limit) {
		d.about.Key, err = plan.format.AppendKey(nil, op, before, after)
	}
	size := len(d.Data)
	if d.object != nil {
		size += d.object.Size()
	}
	if err != nil || size <= maxEvent {
		return err
	}
	return fmt.Errorf("a row of %s.%s makes an event of %d MiB, %w; leave out the table with tables.exclude, "+
		"or a column with shape.omit_columns",
		d.about.DB, d.about.Table, size>>20, errTooLarge)
}

// drop frees a draft that will not be queued.
func (d *draft) drop() {
	if d.object != nil {
		d.object.Release()
	}
	d.Route, d.object = nil, nil
}

// halt stops at the next message.
func (p *producer) halt(err error) error {
	halt := fault.Of(binlog.Halt(p.next.ID.GTID, err))
	if errors.Is(err, errTooLarge) {
		halt.Private = fmt.Sprintf("(the row's key: %.200s)", p.next.about.Key)
	}
	return &halt
}

// fits reports whether the event can be a message of its own.
func (p *producer) fits(d *draft) bool { return d.object == nil && p.hasRoom(d) }

func (p *producer) hasRoom(d *draft) bool {
	return len(d.Data)+len(d.IDText)+sink.HeaderRoom+format.CommitSize <= p.limit
}

// hold makes the next message the held one.
func (p *producer) hold(ctx context.Context) error {
	err := p.release(ctx, false)
	p.held, p.next = p.next, p.held
	if err != nil {
		p.held.drop()
	}
	return err
}

// release queues the held message, if there is one.
func (p *producer) release(ctx context.Context, commit bool) error {
	d := &p.held
	if d.Route == nil {
		return nil
	}
	if !d.notice && !p.fits(d) {
		p.point(d, p.encoder.AppendPointer)
	}
	d.Commit = commit
	if !d.notice && (commit || d.lastEvent) {
		d.Data = p.encoder.MarkCommit(d.Data)
		if d.object != nil {
			d.object.data = p.encoder.MarkCommit(d.object.data)
		}
	}
	if err := p.queue.put(ctx, &d.Event, d.object); err != nil {
		d.drop()
		return err
	}
	d.Route, d.object = nil, nil
	return nil
}

// point moves an event to the object store. The name is new each time, so
// that a former leader cannot replace an object under a consumer's hands.
func (p *producer) point(d *draft, appendPointer func([]byte, format.Meta, format.Pointer) []byte) {
	const most = 256 // NATS puts the name in a subject, and a read's id holds its key
	if d.object == nil {
		d.object = &object{}
	}
	d.object.data = append(make([]byte, 0, len(d.Data)+format.CommitSize), d.Data...)
	d.object.name = fmt.Sprintf("%.*s@%s", most, d.IDText, rand.Text()[:12])
	d.about.Bucket, d.about.Name = p.stream.Bucket(), d.object.name
	meta := p.meta(d)
	d.Data = appendPointer(d.Data[:0], meta, d.about)
	if !p.hasRoom(d) {
		d.about.Key = nil // a key on a prefix of a long column holds all of it
		d.Data = appendPointer(d.Data[:0], meta, d.about)
	}
}
