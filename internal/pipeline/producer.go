package pipeline

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/binlogd/binlogd/internal/binlog"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/format"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/row"
	"github.com/binlogd/binlogd/internal/source"
	"github.com/binlogd/binlogd/internal/statement"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/sink"
)

// MaxEvent is the size of the largest event, as JSON, that is published.
const MaxEvent = 256 << 20

// maxPlans bounds the compiled tables that are kept, which ALTERs would otherwise pile up.
const maxPlans = 20_000

// plan is how one version of a table is published.
type plan struct {
	table  *row.Table
	key    string // in ids
	format *format.Table
	routes [row.Read + 1]*route
}

// producer turns the binlog's steps into messages.
type producer struct {
	*run
	server source.Server
	start  position.Position
	reader *binlog.Reader
	queue  *queue
	limit  int // of a message
	passed passed
	// unlogged holds the unselected tables whose statement-format changes have been warned of.
	unlogged map[statement.Table]bool

	plans  map[*row.Table]*plan
	rows   row.Rows
	gtid   []byte
	counts map[string]uint64 // changes so far in this transaction, by table
	skip   map[string]uint64 // of those, how many an earlier run published
	// held waits for the next message, or the end of the transaction, to learn whether it is the last.
	held, next draft
}

// draft is a message with what it takes to name it in an error or a pointer.
type draft struct {
	message
	about format.Pointer
}

func (p *producer) produce(ctx context.Context) error {
	p.plans, p.counts, p.unlogged = map[*row.Table]*plan{}, map[string]uint64{}, map[statement.Table]bool{}
	for first := true; ; first = false {
		step, err := p.reader.Next()
		if err != nil {
			return err
		}
		step.Place.Server = p.server.Identity
		switch {
		case first:
			err = p.accepted(ctx, step)
		case step.Kind == binlog.Finished && !p.passed.includes(step.GTID):
			err = p.transaction(ctx, step)
		default:
			err = p.queue.mark(ctx, step)
		}
		if err != nil {
			return err
		}
	}
}

// accepted takes the first step, by which the server agrees to the position.
func (p *producer) accepted(ctx context.Context, step *binlog.Step) error {
	if step.Kind != binlog.NewFile {
		return fault.In(fault.Source, fmt.Errorf("source %s did not begin with a binlog file", p.server.Addr))
	}
	if err := p.server.VerifyStart(p.start, step.Place); err != nil {
		return err
	}
	if last := p.start.Place; last.Server == step.Place.Server && last.File == step.Place.File {
		step.Place = last
	}
	return p.queue.mark(ctx, step)
}

func (p *producer) transaction(ctx context.Context, step *binlog.Step) error {
	if step.Orphan {
		p.Progress.Orphans.Add(1)
		p.notice(fmt.Sprintf("transaction %s committed XA transaction %s, which was prepared before this environment's position; "+
			"its changes are not in the stream", step.GTID, step.XID))
	}
	if t := step.Unlogged; t.Name != "" && len(p.unlogged) < 10 && !p.unlogged[t] {
		p.unlogged[t] = true
		p.notice(fmt.Sprintf("transaction %s changed %s.%s in statement format. That is not selected, but if it is a view or has triggers, "+
			"their changes to selected tables are not in the stream; make sure that every session has binlog_format = ROW", step.GTID, t.DB, t.Name))
	}
	p.gtid, p.skip = step.GTID.Append(p.gtid[:0]), p.start.Partial[step.GTID]
	if len(p.counts) > 8 {
		p.counts = map[string]uint64{} // clearing a map costs as much as its largest size
	}
	clear(p.counts)
	for _, s := range step.Statements() {
		if err := p.statement(ctx, step, s); err != nil {
			return err
		}
	}
	for rows, err := range step.Rows() {
		if err == nil {
			err = p.decode(ctx, step, rows)
		}
		if err != nil {
			return err
		}
	}
	if err := p.release(ctx, true); err != nil {
		return err
	}
	return p.queue.mark(ctx, step)
}

func (p *producer) statement(ctx context.Context, step *binlog.Step, s binlog.Statement) error {
	key := position.TableKey(s.DB, s.Name)
	if p.counts[key] = s.N; s.N <= p.skip[key] {
		return nil
	}
	meta := p.draft(step, p.route(s.DB, s.Name, s.Op), key, s.N)
	p.next.about = format.Pointer{Op: s.Op, DB: s.DB, Table: s.Name}
	p.next.data = format.AppendStatement(p.next.data, meta, format.Statement{
		Op: s.Op, DB: s.DB, Table: s.Name, Action: s.Action, SQL: s.SQL, FromDB: s.From.DB, FromTable: s.From.Name,
	})
	return p.hold(ctx)
}

func (p *producer) decode(ctx context.Context, step *binlog.Step, rows binlog.Rows) error {
	plan := p.plan(rows.Table)
	if plan.routes[rows.Op] == nil {
		plan.routes[rows.Op] = p.route(plan.table.DB, plan.table.Name, rows.Op)
	}
	if err := p.rows.Reset(rows.Table, rows.Op, rows.PartialJSON, rows.Body); err != nil {
		return binlog.Halt(step.GTID, err)
	}
	n, skip := p.counts[plan.key], p.skip[plan.key]
	for p.rows.Next() {
		if n++; n <= skip {
			continue
		}
		meta := p.draft(step, plan.routes[rows.Op], plan.key, n)
		if err := p.encode(plan, meta, rows.Op, p.rows.Before(), p.rows.After()); err != nil {
			return binlog.Halt(step.GTID, err)
		}
		if err := p.hold(ctx); err != nil {
			return err
		}
	}
	if err := p.rows.Err(); err != nil {
		return binlog.Halt(step.GTID, err)
	}
	p.counts[plan.key] = n
	return nil
}

func (p *producer) plan(t *row.Table) *plan {
	if p.plans[t] == nil {
		if len(p.plans) >= maxPlans {
			clear(p.plans)
		}
		p.plans[t] = &plan{table: t, key: position.TableKey(t.DB, t.Name), format: format.NewTable(t)}
	}
	return p.plans[t]
}

func (p *producer) route(db, table string, op row.Op) *route {
	return &route{subject: event.Subject(p.Config.Env, db, table, op.String()), count: p.Progress.counter(Series{db, table, op.String()})}
}

// draft starts the next message.
func (p *producer) draft(step *binlog.Step, r *route, table string, n uint64) format.Meta {
	m := &p.next.message
	m.route, m.id, m.time, m.object = r, position.ID{GTID: step.GTID, Table: table, N: n}, step.Time, nil
	m.idText, m.data = m.id.Append(m.idText[:0]), m.data[:0]
	return format.Meta{ID: m.idText, GTID: p.gtid, Time: step.Time}
}

func (p *producer) encode(plan *plan, meta format.Meta, op row.Op, before, after []row.Value) (err error) {
	d := &p.next
	if d.data, err = plan.format.AppendRow(d.data, meta, op, before, after); err != nil || p.fits(d) {
		return err
	}
	d.about = format.Pointer{Op: op, DB: plan.table.DB, Table: plan.table.Name}
	if d.about.Key, err = plan.format.AppendKey(nil, op, before, after); err != nil || len(d.data) <= MaxEvent {
		return err
	}
	err = fmt.Errorf("a row of %s.%s makes an event of %d MiB, over the limit of %d MiB; leave the table out with tables.exclude",
		plan.table.DB, plan.table.Name, len(d.data)>>20, MaxEvent>>20)
	halt := fault.Of(binlog.Halt(d.id.GTID, err))
	halt.Private = fmt.Sprintf("(the row's key: %.200s)", d.about.Key)
	return &halt
}

func (p *producer) fits(d *draft) bool {
	return len(d.data)+len(d.idText)+sink.HeaderRoom+format.CommitSize <= p.limit
}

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
		if d.data = format.MarkCommit(d.data); d.object != nil {
			d.object.data = format.MarkCommit(d.object.data)
		}
	}
	err := p.queue.put(ctx, &d.message)
	d.route, d.object = nil, nil
	return err
}

// point moves an event to the object store. The name is new each time, so
// that a former leader cannot replace an object under a consumer's hands.
func (p *producer) point(d *draft) {
	d.object = &object{name: string(d.idText) + "@" + rand.Text()[:8], data: d.data}
	d.about.Bucket, d.about.Name = p.log.Bucket(), d.object.name
	meta := format.Meta{ID: d.idText, GTID: p.gtid, Time: d.time}
	if d.data = format.AppendPointer(nil, meta, d.about); !p.fits(d) {
		d.about.Key = nil // a key on a prefix of a long column holds all of it
		d.data = format.AppendPointer(d.data[:0], meta, d.about)
	}
}
