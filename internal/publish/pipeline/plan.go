package pipeline

import (
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/format"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/publish/shape"
	"github.com/binlogd/binlogd/internal/publish/writer"
	"github.com/binlogd/binlogd/pkg/event"
)

// planBytes bounds the memory of the plans that are kept, with the tables that they keep alive.
const planBytes = 24 << 20

// plan is how one version of a table is published.
type plan struct {
	*shape.Table
	key     string // in ids
	format  *format.Table
	omitted [row.Read + 1]bool
	routes  [row.Read + 1][]*writer.Route // by partition, each made when it is first needed
	// rowID is set if the table's only key is Aliyun's row id, which is not published.
	rowID bool
	// selfDescribed is set if the key is from the binlog, and not from a definition.
	selfDescribed bool
	size          int // an estimate of its memory, which grows with its routes
}

func (p *producer) plan(t *row.Table) *plan {
	if known := p.plans[t]; known != nil {
		return known
	}
	shaped := p.rules.Load().Table(t)
	made := &plan{Table: shaped, key: position.TableKey(t.DB, t.Name), format: p.encoder.Table(shaped.Shaped)}
	for op := range made.omitted {
		made.omitted[op] = p.omits(t.DB, t.Name, row.Op(op))
	}
	made.rowID = len(t.Key) == 1 && t.Columns[t.Key[0]].IsRowID()
	made.selfDescribed = t.SelfDescribed
	made.size = t.Size() + shaped.Size() + made.format.Size()
	p.makeRoom(made.size)
	p.plans[t] = made
	return made
}

// makeRoom drops all plans if they have outgrown planBytes. It adds them up only now and then, or for a large newcomer.
func (p *producer) makeRoom(size int) {
	const every = 128
	if len(p.plans)%every != 0 && size < planBytes/every/4 {
		return
	}
	for _, known := range p.plans {
		size += known.size
	}
	if size > planBytes {
		clear(p.plans)
	}
}

func (p *producer) omits(db, table string, op row.Op) bool {
	return !p.encoder.Has(op) || p.rules.Load().Omits(db, table, op, p.server.FoldsNames())
}

// rowRoute chooses the subject for shaped images.
func (p *producer) rowRoute(plan *plan, op row.Op, before, after []row.Value) *writer.Route {
	n, partition := max(p.Config.NATS.Partitions, 1), 0
	if n > 1 {
		// Changing this hash would reorder rows across an upgrade.
		p.hashed = plan.format.AppendKeyValues(p.hashed[:0], before, after)
		if len(p.hashed) == 0 {
			p.hashed = append(p.hashed, plan.key...)
		}
		partition = int(crc32.ChecksumIEEE(p.hashed) % uint32(n))
		if cap(p.hashed) > longRow {
			p.hashed = nil // a key on a prefix of a long column holds all of it
		}
	}
	if plan.routes[op] == nil {
		plan.routes[op] = make([]*writer.Route, n)
		plan.size += 8 * n
	}
	if plan.routes[op][partition] == nil {
		plan.routes[op][partition] = p.route(plan.Shaped.DB, plan.Shaped.Name, op, partition)
		plan.size += 32 + len(plan.routes[op][partition].Subject)
	}
	return plan.routes[op][partition]
}

func (p *producer) route(db, table string, op row.Op, partition int) *writer.Route {
	subject := event.Subject(p.Config.Env, db, table, op.String())
	if p.Config.NATS.Partitions > 0 {
		subject += "." + strconv.Itoa(partition)
	}
	return &writer.Route{Subject: subject, Count: p.Progress.Counter(progress.Series{DB: db, Table: table, Op: op.String()})}
}

// changesKey reports whether an update's shaped images have different keys.
func (pl *plan) changesKey(before, after []row.Value) bool {
	for _, i := range pl.Shaped.Key {
		if after[i].Kind != row.Absent && !after[i].Equal(&before[i]) {
			return true
		}
	}
	return false
}

// lacksKey reports whether a shaped image is without a key column, as a MINIMAL insert is that left it to its default.
func (pl *plan) lacksKey(image []row.Value) bool {
	return slices.ContainsFunc(pl.Shaped.Key, func(i int) bool { return image[i].Kind == row.Absent })
}

// hasOnlyRowID reports whether nothing but Aliyun's row id tells which row a shaped old image is of.
func (pl *plan) hasOnlyRowID(before []row.Value) bool {
	return pl.rowID && slices.ContainsFunc(before, func(v row.Value) bool { return v.Kind == row.Absent })
}

// keyFault marks a fault that has to do with the key. A search for its like has no definitions of the past,
// so the fault gets a cause, and the halt offers that search, only if the binlog gives the key.
func (pl *plan) keyFault(cause fault.Cause, err error) error {
	if !pl.selfDescribed {
		return err
	}
	return cause.Mark(err)
}
