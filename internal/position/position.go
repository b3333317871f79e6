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
	// Partial counts the published changes of each unfinished transaction, by table.
	// A change of server can leave more than one transaction unfinished.
	Partial map[gtid.GTID]map[string]uint64 `json:"partial,omitempty"`
	// Prepared lists, oldest first, the XA transactions that await their outcome.
	Prepared []Prepared `json:"prepared,omitempty"`
	// Reread is set while Prepared is incomplete. It is where to read from to find the rest.
	Reread *gtid.Set `json:"reread,omitempty"`
	Place  Place     `json:"place,omitzero"`
	// Witnesses describes the last transactions of each origin, oldest first. An origin has at most two: the last
	// that was published, and the last after that which had nothing to publish.
	Witnesses []Witness `json:"witnesses,omitempty"`
	// Retired lists the MariaDB domains that the source has deleted after all of them was read.
	Retired     []Retired   `json:"retired,omitempty"`
	Clock       Clock       `json:"clock,omitzero"`
	Definitions Definitions `json:"definitions,omitzero"`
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

// Published notes that a change is in the stream. So are the transaction's earlier changes to the same table.
func (p *Position) Published(id ID) {
	if p.Partial[id.GTID] == nil {
		if p.Partial == nil {
			p.Partial = map[gtid.GTID]map[string]uint64{}
		}
		p.Partial[id.GTID] = map[string]uint64{}
	}
	if id.GTID.Flavour == gtid.File {
		p.Done = p.Done.Union(id.GTID.Before())
	}
	counts := p.Partial[id.GTID]
	if id.Part > 0 {
		counts[id.Table], counts[id.Table+partsSuffix] = id.N-1, uint64(id.Part)
	} else {
		counts[id.Table] = id.N
		delete(counts, id.Table+partsSuffix)
	}
}

// A change can take several messages. In Partial, a table's key with partsSuffix counts the published messages of
// that table's next change.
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
	if g.Flavour == gtid.MariaDB {
		p.noteReuse(g)
	}
	p.Done.Add(g)
	p.Clock.Finish(g)
	if len(p.Partial) > 0 {
		delete(p.Partial, g)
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
	if g.Flavour == gtid.File {
		before = new(g.Before())
	} else if before == nil {
		before = new(p.Done.Clone())
	}
	p.Prepared = append(p.Prepared, Prepared{XID: xid, GTID: g, Before: *before})
}

// Unlisted returns the position without its list of open XA transactions, and with Reread in place of that.
// This form stays right whatever is prepared after it. It shares p's contents.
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
	for _, r := range p.Retired {
		if !r.Reused {
			touched = touched.Without(r.Last.Origin)
		}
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
	p.Prepared = slices.Clone(p.Prepared)
	p.Witnesses = slices.Clone(p.Witnesses)
	p.Retired = slices.Clone(p.Retired)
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
