package pipeline

import (
	"hash/crc32"
	"slices"
	"strconv"

	"github.com/binlogd/binlogd/internal/format"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/row"
	"github.com/binlogd/binlogd/internal/shape"
	"github.com/binlogd/binlogd/pkg/event"
)

// maxPlans bounds the compiled tables that are kept, which ALTERs would otherwise pile up.
const maxPlans = 20_000

// plan is how one version of a table is published.
type plan struct {
	*shape.Table
	key     string // in ids
	format  *format.Table
	omitted [row.Read + 1]bool
	routes  [row.Read + 1][]*route // by partition, each made when it is first needed
}

func (p *producer) plan(t *row.Table) *plan {
	if known := p.plans[t]; known != nil {
		return known
	}
	if len(p.plans) >= maxPlans {
		clear(p.plans)
	}
	shaped := p.Config.Shape.Table(t)
	made := &plan{Table: shaped, key: position.TableKey(t.DB, t.Name), format: format.NewTable(shaped.Shaped, p.style)}
	for op := range made.omitted {
		made.omitted[op] = p.omits(t.DB, t.Name, row.Op(op))
	}
	p.plans[t] = made
	return made
}

func (p *producer) omits(db, table string, op row.Op) bool {
	return !p.style.Has(op) || p.Config.Shape.Omits(db, table, op, p.server.FoldsNames())
}

// rowRoute chooses the subject for shaped images.
func (p *producer) rowRoute(plan *plan, op row.Op, before, after []row.Value) *route {
	n, partition := max(p.Config.NATS.Partitions, 1), 0
	if n > 1 {
		// Changing this hash would reorder rows across an upgrade.
		if p.hashed = plan.format.AppendKeyValues(p.hashed[:0], before, after); len(p.hashed) == 0 {
			p.hashed = append(p.hashed, plan.key...)
		}
		partition = int(crc32.ChecksumIEEE(p.hashed) % uint32(n))
	}
	if plan.routes[op] == nil {
		plan.routes[op] = make([]*route, n)
	}
	if plan.routes[op][partition] == nil {
		plan.routes[op][partition] = p.route(plan.Shaped.DB, plan.Shaped.Name, op, partition)
	}
	return plan.routes[op][partition]
}

func (p *producer) route(db, table string, op row.Op, partition int) *route {
	subject := event.Subject(p.Config.Env, db, table, op.String())
	if p.Config.NATS.Partitions > 0 {
		subject += "." + strconv.Itoa(partition)
	}
	return &route{subject: subject, count: p.Progress.counter(Series{db, table, op.String()})}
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
