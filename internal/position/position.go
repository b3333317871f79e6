package position

import (
	"maps"
	"slices"

	"github.com/binlogd/binlogd/internal/gtid"
)

// Position is what has been published.
type Position struct {
	// Done holds the transactions that need nothing more.
	Done gtid.Set `json:"gtids"`
	// Partial counts, per table, the changes published of unfinished
	// transactions. A change of server can leave more than one.
	Partial map[gtid.GTID]map[string]uint64 `json:"partial,omitempty"`
	// Prepared lists, oldest first, the XA transactions that await their outcome.
	Prepared []Prepared `json:"prepared,omitempty"`
	// Reread is set while Prepared is incomplete. It is where to read from to find the rest.
	Reread *gtid.Set `json:"reread,omitempty"`
	Place  Place     `json:"place,omitzero"`
	// Witnesses holds, oldest first, the last transaction of an origin that
	// was published, and the last after that which had nothing to publish.
	Witnesses []Witness `json:"witnesses,omitempty"`
	// Retired lists the MariaDB domains in Done that the source has deleted. A server need not have them.
	Retired []string `json:"retired,omitempty"`
}

// Prepared is an XA transaction whose rows are in the binlog but not yet committed.
type Prepared struct {
	XID  string    `json:"xid"`
	GTID gtid.GTID `json:"gtid"`
	// Before is where to read from to see the rows again.
	Before gtid.Set `json:"before"`
}

// Flavour says how the position names transactions. It is zero while the position covers none, which suits any server.
func (p Position) Flavour() gtid.Flavour {
	for g := range p.Partial {
		return g.Flavour
	}
	return p.Done.Flavour()
}

// Published notes that a change is in the stream, and so all of its table before it.
func (p *Position) Published(id ID) {
	if p.Partial[id.GTID] == nil {
		if p.Partial == nil {
			p.Partial = map[gtid.GTID]map[string]uint64{}
		}
		p.Partial[id.GTID] = map[string]uint64{}
	}
	counts := p.Partial[id.GTID]
	if id.Part > 0 {
		counts[id.Table], counts[id.Table+partsSuffix] = id.N-1, uint64(id.Part)
	} else {
		counts[id.Table] = id.N
		delete(counts, id.Table+partsSuffix)
	}
}

// partsSuffix after a table's key counts the published parts of the change that follows those counted.
const partsSuffix = "/parts"

// Stored returns how many of a transaction's changes to a table are in the stream, and how many parts of the next.
func (p *Position) Stored(g gtid.GTID, table string) (changes uint64, parts int) {
	counts := p.Partial[g]
	if counts == nil {
		return 0, 0
	}
	return counts[table], int(counts[table+partsSuffix])
}

// Finish notes that all of a transaction is in the stream.
func (p *Position) Finish(g gtid.GTID) {
	p.Done.Add(g)
	if len(p.Partial) > 0 {
		delete(p.Partial, g)
	}
	if len(p.Retired) > 0 {
		p.Retired = slices.DeleteFunc(p.Retired, func(domain string) bool { return domain == g.Origin })
	}
}

// PartialTables returns how many counts Partial holds.
func (p *Position) PartialTables() int {
	var n int
	for _, counts := range p.Partial {
		n += len(counts)
	}
	return n
}

// Prepare lists the first half of an XA transaction. Call it before Finish.
// before is what precedes it in the binlog. It may be nil while Done is exactly that, which is unless Reread is set.
func (p *Position) Prepare(xid string, g gtid.GTID, before *gtid.Set) {
	if before == nil {
		before = new(p.Done.Clone())
	}
	p.Prepared = append(p.Prepared, Prepared{XID: xid, GTID: g, Before: *before})
}

// Unlisted returns the position in a form whose size does not depend on the open
// XA transactions, and that stays right whatever is prepared after it. It shares p's contents.
func (p Position) Unlisted() Position {
	p.Reread, p.Prepared = new(p.From().Clone()), nil
	return p
}

// Rereads reports whether the server may have to send finished transactions again.
func (p Position) Rereads() bool { return len(p.Prepared) > 0 || p.Reread != nil }

// Resolve notes that an XA transaction was rolled back, or committed and published.
func (p *Position) Resolve(xid string) {
	if i := slices.IndexFunc(p.Prepared, func(x Prepared) bool { return x.XID == xid }); i >= 0 {
		p.Prepared = slices.Delete(p.Prepared, i, i+1)
	}
}

// From returns the transactions that the server need not send.
func (p Position) From() gtid.Set {
	if len(p.Prepared) > 0 {
		return p.Prepared[0].Before
	}
	if p.Reread != nil {
		return *p.Reread
	}
	return p.Done
}

// Touched returns the transactions of which anything is published. A server
// that lacks one has a different history.
func (p Position) Touched() gtid.Set {
	touched := p.Done.Clone()
	for _, domain := range p.Retired {
		touched = touched.Without(domain)
	}
	for g := range p.Partial {
		if !touched.Contains(g) {
			touched.Add(g)
		}
	}
	return touched
}

// Clone returns a copy that changes independently.
func (p Position) Clone() Position {
	p.Done = p.Done.Clone()
	p.Prepared, p.Witnesses, p.Retired = slices.Clone(p.Prepared), slices.Clone(p.Witnesses), slices.Clone(p.Retired)
	p.Partial = maps.Clone(p.Partial)
	for g, counts := range p.Partial {
		p.Partial[g] = maps.Clone(counts)
	}
	return p
}

// Summary is a Clone to look at, and not to resume from. It has no counts and
// only the oldest open XA transaction, so it costs little however many there are.
func (p Position) Summary() *Position {
	unfinished := p.Partial
	p.Partial, p.Prepared = nil, p.Prepared[:min(len(p.Prepared), 1)]
	p = p.Clone()
	if len(unfinished) > 0 {
		p.Partial = map[gtid.GTID]map[string]uint64{}
	}
	for g := range unfinished {
		p.Partial[g] = nil
	}
	return &p
}
