package position

import (
	"slices"

	"github.com/binlogd/binlogd/internal/gtid"
)

// Retired is a MariaDB domain that a server has deleted. If the domain is used again, its numbers start from 1.
type Retired struct {
	// Last is the domain's last transaction before it was deleted. The heads of older binlog files still name it.
	Last gtid.GTID `json:"last"`
	// Server is the one on which the domain was found to be gone.
	Server string `json:"server,omitempty"`
	// Reused means that Done holds only the domain's new transactions. Until then it holds Last, for the sake of
	// another server that has kept the domain.
	Reused bool `json:"reused,omitempty"`
}

// RetiredDomain returns what is known of a domain's deletion.
func (p *Position) RetiredDomain(domain string) (Retired, bool) {
	i := slices.IndexFunc(p.Retired, func(r Retired) bool { return r.Last.Origin == domain })
	if i < 0 {
		return Retired{}, false
	}
	return p.Retired[i], true
}

// SetRetired replaces what is known of a domain's deletion.
func (p *Position) SetRetired(r Retired) {
	p.ForgetRetired(r.Last.Origin)
	p.Retired = append(p.Retired, r)
}

// ForgetRetired makes a domain an ordinary one.
func (p *Position) ForgetRetired(domain string) {
	p.Retired = slices.DeleteFunc(p.Retired, func(r Retired) bool { return r.Last.Origin == domain })
}

// Restart notes that a domain has begun again, and that none of its new transactions has been read.
func (p *Position) Restart(domain string) {
	p.SetRetired(Retired{Last: p.Done.Last(domain), Reused: true})
	p.Done = p.Done.Without(domain)
	p.Definitions = Definitions{} // their log goes by the old numbers
	for i := range p.Prepared {
		p.Prepared[i].Before = p.Prepared[i].Before.Without(domain)
	}
	if p.Reread != nil {
		p.Reread = new(p.Reread.Without(domain))
	}
	p.Witnesses = slices.DeleteFunc(p.Witnesses, func(w Witness) bool { return w.GTID.Origin == domain })
}

// noteReuse takes a transaction that is about to be finished. A number that does not rise means that its domain has
// begun again.
func (p *Position) noteReuse(g gtid.GTID) {
	if last := p.Done.Last(g.Origin); g.Seq <= last.Seq {
		p.SetRetired(Retired{Last: last, Reused: true})
		p.Definitions = Definitions{}
		p.Witnesses = slices.DeleteFunc(p.Witnesses, func(w Witness) bool { return w.GTID.Origin == g.Origin && w.GTID != g })
	} else if r, ok := p.RetiredDomain(g.Origin); ok && !r.Reused {
		p.ForgetRetired(g.Origin)
	}
}
