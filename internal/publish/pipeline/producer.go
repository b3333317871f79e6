package pipeline

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/cascade"
	"github.com/binlogd/binlogd/internal/publish/definitions"
	"github.com/binlogd/binlogd/internal/publish/format"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
	"github.com/binlogd/binlogd/internal/publish/snapshot"
	"github.com/binlogd/binlogd/pkg/event"
)

// producer turns the binlog's steps into messages.
type producer struct {
	*run
	server  source.Server
	start   position.Position
	reader  *binlog.Reader
	queue   *queue
	limit   int // of a message
	encoder format.Encoder
	// own writes the values of notices, whatever the format.
	own      format.Binlogd
	selected filter.Filter
	rewind   rewind
	skips    record.Skips
	// snapshots has the use of the producer between steps.
	snapshots *snapshot.Merger
	// reported holds when this run warned of each subject.
	reported map[string]time.Time
	// rules changes with DDL, and snapshots read it. descent is what has been put on record of it.
	rules   atomic.Pointer[shape.Rules]
	descent record.Descent

	// These are for startReader.
	dump         *source.Dump
	readerConfig binlog.Config
	// definitions is nil if the run follows none. untracked then says why.
	definitions      *definitions.Tracker
	closeDefinitions func()
	untracked        string

	notices noticeSupport
	owed    owed
	// cascades is set if foreign keys need notices, and can be given them.
	cascades bool
	effects  []cascade.Effect
	// rewritten lists the tables whose rows the last statement may have changed.
	rewritten []schema.Name
	packed    packed
	txn       inTransaction

	plans  map[*row.Table]*plan
	rows   row.Rows
	gtid   []byte            // as events show it
	stamp  uint64            // for the ids of a transaction that has none
	origin format.Origin     // of the next change
	counts map[string]uint64 // changes so far in this transaction, by table
	// splits is set if an update of a key is published as a delete and an insert.
	splits bool
	merged []row.Value
	hashed []byte
	// held waits for the next message, or the end of the transaction, to learn whether it is the last.
	held, next draft
}

func (p *producer) produce(ctx context.Context) error {
	for first := true; ; first = false {
		step, err := p.reader.Next()
		if err == nil {
			err = p.saveDefinitions(ctx, step)
		}
		if err != nil {
			return err
		}
		step.Place.Server, step.Witness.At.Server = p.server.Identity, p.server.Identity
		p.snapshots.BeginStep()
		p.origin.File, p.origin.Offset = step.Place.File, step.Place.Offset
		err = p.saveDescent(ctx)
		switch {
		case err != nil:
		case first:
			err = p.accepted(ctx, step)
		case step.Kind == binlog.Finished && !p.rewind.skips(step.GTID):
			err = p.transaction(ctx, step)
		default:
			err = p.queue.putStep(ctx, step)
		}
		if err != nil {
			p.snapshots.AbortStep()
			return err
		}
		p.snapshots.EndStep(step)
	}
}

// close frees the reader's files, and the event that a failed transaction leaves held.
func (p *producer) close() {
	defer p.reader.Close()
	if p.definitions != nil {
		defer p.closeDefinitions()
	}
	p.snapshots.BeginStep()
	defer p.snapshots.AbortStep()
	p.held.drop()
}

// isNews reports whether a subject has no warning, or one that has ended, and notes that it has one now.
// A run has room for only so many at a time.
func (p *producer) isNews(subject string) bool {
	const most = 20
	now := time.Now()
	hasEnded := func(_ string, at time.Time) bool { return now.Sub(at) >= progress.IncidentLife }
	if !hasEnded(subject, p.reported[subject]) {
		return false
	}
	maps.DeleteFunc(p.reported, hasEnded)
	if len(p.reported) == most {
		return false
	}
	p.reported[subject] = now
	return true
}

func (p *producer) reportOnce(text string) {
	if p.isNews(text) {
		p.reportIncident(text)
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
		step.Place, p.origin.Offset = last, last.Offset
	}
	if err := p.payOwed(ctx); err != nil {
		return err
	}
	return p.queue.putStep(ctx, step)
}

func (p *producer) transaction(ctx context.Context, step *binlog.Step) error {
	if step.Orphan && !step.Skipped {
		p.Progress.Orphans.Add(1)
		p.reportIncident(fmt.Sprintf("transaction %s committed XA transaction %s, which was prepared before this environment's position; "+
			"its changes are not in the stream", step.GTID, step.XID))
	}
	if t := step.Unlogged; t.Name != "" && p.isNews(position.TableKey(t.DB, t.Name)) {
		p.reportIncident(fmt.Sprintf("transaction %s changed %s.%s in statement format. That is not selected, "+
			"but if it is a view or has triggers, their changes to selected tables are not in the stream; "+
			"make sure that every session has binlog_format = ROW", step.GTID, t.DB, t.Name))
	}
	p.queue.begin(step.Witness)
	p.gtid = p.gtid[:0]
	if step.GTID.Flavour == gtid.File {
		p.stamp = step.Place.Stamp()
	} else {
		p.gtid = step.GTID.Append(p.gtid)
	}
	p.origin.Server, p.origin.Thread, p.origin.Row = step.ServerID, step.Thread, 0
	if len(p.counts) > 8 {
		p.counts = map[string]uint64{} // clearing a map costs as much as its largest size
	}
	clear(p.counts)
	p.txn = inTransaction{}
	publish := p.changes
	if step.Skipped {
		publish = p.passOver
	}
	if err := publish(ctx, step); err != nil {
		return err
	}
	if err := p.release(ctx, true); err != nil {
		return err
	}
	return p.queue.putStep(ctx, step)
}

// changes publishes all that a transaction has done.
func (p *producer) changes(ctx context.Context, step *binlog.Step) error {
	if err := p.statements(ctx, step); err != nil {
		return err
	}
	for rows, err := range step.Rows() {
		p.Vitals.reading.Beat() // these rows may all be in the stream already
		if err == nil {
			err = p.decode(ctx, step, rows)
		}
		if err != nil {
			return err
		}
	}
	return p.unread(ctx, step)
}

// unread gives notice of the transaction's changes whose rows are not known.
func (p *producer) unread(ctx context.Context, step *binlog.Step) error {
	p.txn.publishes = false
	for _, parent := range step.Opaque() {
		if err := p.cascadeBlindly(ctx, step, parent); err != nil {
			return err
		}
	}
	if !step.Orphan || p.notices.muted != "" {
		return nil
	}
	tables, err := p.knownTables(ctx)
	for _, table := range slices.SortedFunc(maps.Keys(tables), schema.CompareNames) {
		if err == nil {
			err = p.stale(ctx, step, table, event.ReasonSkipped)
		}
	}
	return err
}

// decode publishes a rows event. Rows that are left out are counted too, so that ids do not depend on the settings.
func (p *producer) decode(ctx context.Context, step *binlog.Step, rows binlog.Rows) error {
	graph, err := p.graphFor(step, rows)
	if err != nil {
		return err
	}
	c := change{step: step, plan: p.plan(rows.Table)}
	c.id = position.ID{GTID: step.GTID, Table: c.plan.key, N: p.counts[c.plan.key]}
	done, parts := p.start.Stored(c.id.GTID, c.id.Table)
	p.txn.entry++
	p.txn.publishes = !rows.Parent && !c.plan.omitted[rows.Op]
	_ = p.rows.Reset(rows.Table, rows.Op, rows.PartialJSON, rows.Body) // Err has it too
	if rows.Parent {
		defer func(row uint64) { p.origin.Row = row }(p.origin.Row) // Debezium's format counts only selected rows
	}
	for ; p.rows.Next(); p.origin.Row++ {
		c.id.N++
		if p.rows.IsPast() {
			continue
		}
		c.op = p.rows.Op()
		c.stored = 0
		if c.id.N == done+1 {
			c.stored = parts
		}
		if c.id.N > done && !rows.Parent {
			err = p.change(ctx, &c, rows.Table)
		}
		if err == nil && graph != nil {
			err = p.cascade(ctx, step, graph, rows.Table)
		}
		if err != nil {
			return err
		}
	}
	p.counts[c.plan.key] = c.id.N
	if err := p.rows.Err(); err != nil && rows.Parent {
		return p.cascadeBlindly(ctx, step, schema.Name{DB: rows.Table.DB, Name: rows.Table.Name})
	} else if err != nil {
		return binlog.Halt(step.GTID, err)
	}
	return nil
}

// change is the row that p.rows is at.
type change struct {
	step *binlog.Step
	plan *plan
	op   row.Op
	id   position.ID
	// stored counts the parts of it that an earlier run published.
	stored int
}

// change publishes a row. Where each key must have a history of its own, an
// update of the key becomes a delete and an insert.
func (p *producer) change(ctx context.Context, c *change, table *row.Table) error {
	plan := c.plan
	before, after := plan.Apply(p.rows.Before(), p.rows.After())
	split := c.stored > 0 || p.splits && c.op == row.Update && plan.changesKey(before, after)
	if p.snapshots.Watches(table) {
		published := !plan.omitted[c.op] && (!split || !plan.omitted[row.Insert])
		if err := p.snapshots.Change(ctx, table, p.rows.Before(), p.rows.After(), published); err != nil {
			return err
		}
	}
	switch {
	case plan.omitted[c.op]:
		return nil
	case c.op == row.Insert && p.Config.NATS.Partitions > 1 && plan.lacksKey(after):
		return binlog.Halt(c.id.GTID, plan.keyFault(fault.NoKey, fmt.Errorf("an insert into %s.%s was logged without all of its key, "+
			"so its partition is unknown; use binlog_row_image = FULL on the connections that write to it, or go without nats.partitions",
			table.DB, table.Name)))
	case !split:
		return p.part(ctx, c, 0, c.op, before, after)
	}
	if err := p.part(ctx, c, 1, row.Delete, before, nil); err != nil {
		return err
	}
	// What the update did not log is as it was.
	p.merged = append(p.merged[:0], after...)
	for i := range p.merged {
		if p.merged[i].Kind == row.Absent {
			p.merged[i] = before[i]
		}
	}
	return p.part(ctx, c, 2, row.Insert, nil, p.merged)
}

func (p *producer) part(ctx context.Context, c *change, n int, op row.Op, before, after []row.Value) error {
	if n > 0 && (n <= c.stored || c.plan.omitted[op]) {
		return nil
	}
	id := c.id
	id.Part = n
	meta := p.draft(c.step, p.rowRoute(c.plan, op, before, after), id)
	if err := p.encode(c.plan, meta, op, before, after); err != nil {
		return p.halt(err)
	}
	return p.hold(ctx)
}
