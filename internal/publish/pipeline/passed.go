package pipeline

import (
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
)

// passed recognises the transactions that a crashed leader went over after its
// last record without publishing anything. They are missing from the position,
// so they are read again. A successor that selects more tables must not publish
// them now, after later ones.
type passed struct {
	// through is the last that the crashed leader published from; zero once it is reached.
	through gtid.GTID
	whole   bool
}

func (p *passed) includes(g gtid.GTID) bool {
	if g != p.through {
		return !p.through.IsZero()
	}
	p.through = gtid.GTID{}
	return p.whole
}

// pastThrough makes the records this run's own. Until then they tell a further successor what this run was told.
func (r *run) pastThrough() {
	r.record.LastPublished, r.record.Selection = gtid.GTID{}, r.Config.Selection()
}

// rewind returns the position to read from, so that the server sends through
// too. Only the server that the crashed leader read has the same order, and a
// MariaDB position has no holes within a domain.
func (r *run) rewind(pos position.Position, server source.Server) (position.Position, passed) {
	g := r.record.LastPublished
	if g.IsZero() || r.start.Record.Selection == r.Config.Selection() ||
		g.Flavour == gtid.MariaDB || pos.Place.Server != server.Identity || server.Purged.Contains(g) {
		return pos, passed{}
	}
	var again gtid.Set
	again.Add(g)
	p := passed{through: g, whole: pos.Done.Contains(g)}
	pos.Done = pos.Done.Minus(again)
	return pos, p
}
