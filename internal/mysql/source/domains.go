package source

import (
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

// MariaDB can delete a GTID domain once no binlog file holds any of its transactions. The heads of later files then
// lack the domain, and if it is used again its numbers start from 1. This file tells that from a loss of transactions,
// and keeps new transactions from passing for old ones.

// retiredRemedy is the way on after a domain was deleted and every file that named it was purged.
func (s Server) retiredRemedy(pos position.Position) string {
	rest := pos.From()
	for _, domain := range rest.Origins() {
		if !s.hasDomain(domain) {
			rest = rest.Without(domain)
		}
	}
	if rest.IsEmpty() {
		return ""
	}
	return fmt.Sprintf(". If the domain was deleted on purpose and had no later changes, run `binlogd position set %s`, "+
		"which loses nothing", rest)
}

func (s Server) hasDomain(domain string) bool { return !s.Logged.Last(domain).IsZero() }

// findDeletions looks for domains that the server has deleted since pos, in the heads of its files.
func (c *Conn) findDeletions(pos *position.Position) error {
	if !c.MariaDB || pos == nil || pos.Place.Server != c.Identity {
		return nil
	}
	// An ordinary takeover ends here, without a query.
	suspects := slices.DeleteFunc(pos.Done.Origins(), func(domain string) bool { return c.keepsWitness(pos, domain) })
	c.deletions = map[string]gtid.Set{}
	for _, file := range c.files {
		if len(suspects) == 0 || precedes(file.Name, pos.Place.File) {
			continue
		}
		head, err := c.fileHead(file.Name)
		if err != nil {
			return err
		}
		for _, domain := range suspects {
			_, found := c.deletions[domain]
			retired, _ := pos.RetiredDomain(domain)
			// The file of the position also lacks a domain that began inside it.
			beganEarlier := file.Name != pos.Place.File || !retired.Reused && c.Purged.Last(domain) == pos.Done.Last(domain)
			if !found && beganEarlier && head.Last(domain).IsZero() {
				c.deletions[domain] = head
			}
		}
	}
	return nil
}

// fileHead returns the position at the start of a binlog file.
func (c *Conn) fileHead(name string) (gtid.Set, error) {
	rows, err := c.Query(fmt.Sprintf("SELECT IFNULL(BINLOG_GTID_POS(X'%x', 4), 'purged')", name))
	if err != nil {
		return gtid.Set{}, err
	}
	if rows[0][0] == "purged" {
		return gtid.Set{}, fault.In(fault.Source, fmt.Errorf("source %s has just purged %s", c.Addr, name))
	}
	return gtid.Parse(rows[0][0])
}

// hasPurged reports whether a place lies in a file that this server has purged.
func (s Server) hasPurged(place position.Place) bool {
	return place.Server == s.Identity && len(s.files) > 0 && precedes(place.File, s.files[0].Name)
}

// keepsWitness reports whether a transaction of a domain was read from a file that this server still has.
// If so, the domain cannot have been deleted.
func (s Server) keepsWitness(pos *position.Position, domain string) bool {
	return slices.ContainsFunc(pos.Witnesses, func(w position.Witness) bool {
		return w.GTID.Origin == domain && w.At.Server == s.Identity && !s.hasPurged(w.At)
	})
}

// withRetired returns a copy of pos that knows which domains this server has deleted or begun again.
func (s Server) withRetired(pos position.Position) position.Position {
	if !s.MariaDB || pos.Flavour() == gtid.MySQL {
		return pos
	}
	pos = pos.Clone()
	for _, domain := range pos.Done.Origins() {
		retired, known := pos.RetiredDomain(domain)
		wasGone := known && !retired.Reused
		switch {
		case !s.hasDomain(domain):
			if wasGone || s.deletedWithNothingUnread(&pos, domain) {
				pos.SetRetired(position.Retired{Last: pos.Done.Last(domain), Server: s.Identity})
			}
		case wasGone && (retired.Server == s.Identity || !s.Logged.Contains(retired.Last)), s.beganAgain(&pos, domain):
			pos.Restart(domain)
		case wasGone:
			pos.ForgetRetired(domain) // this server has kept it
		case pos.Place.Server == "" && !s.Logged.Contains(s.Purged.Last(domain)) && s.Logged.Contains(pos.Done.Last(domain)):
			// Nothing has been read from this position yet, and it lies after the domain began again.
			if old := s.Purged.Last(domain); !old.IsZero() {
				pos.SetRetired(position.Retired{Last: old, Reused: true})
			}
		}
	}
	// The old transactions of a domain that is in use again matter only while a file's head names them.
	pos.Retired = slices.DeleteFunc(pos.Retired, func(r position.Retired) bool {
		return r.Reused && s.Purged.Last(r.Last.Origin) != r.Last
	})
	return pos
}

// deletedWithNothingUnread is for a domain that the server lacks. A restore from a backup can explain that too.
func (s Server) deletedWithNothingUnread(pos *position.Position, domain string) bool {
	if s.keepsWitness(pos, domain) {
		return false
	}
	keepsAllUnread := pos.Place.Server == s.Identity && !s.hasPurged(pos.Place)
	return keepsAllUnread || s.Purged.Last(domain) == pos.Done.Last(domain)
}

// beganAgain reports whether a domain was deleted and used again since it was last read, and must be read from 1.
func (s Server) beganAgain(pos *position.Position, domain string) bool {
	last := pos.Done.Last(domain)
	if head, deleted := s.deletions[domain]; deleted {
		// From an earlier file the server sends the whole domain anyway, and it needs the old position to start there.
		return pos.From().Covers(head) && s.deletedWithNothingUnread(pos, domain)
	}
	// The server has a transaction with the number of one that it has purged.
	wasPurged := func(w position.Witness) bool { return w.GTID == last && s.hasPurged(w.At) }
	return s.keeps(last) && slices.ContainsFunc(pos.Witnesses, wasPurged) && !s.hasPurged(pos.Place)
}

// purgedUnread returns the transactions that the server has purged and pos still needs.
func (s Server) purgedUnread(pos position.Position) gtid.Set {
	lost := s.Purged.Minus(pos.From())
	for _, r := range pos.Retired {
		if r.Reused {
			lost = lost.Without(r.Last.Origin)
		}
	}
	return lost
}

// dumpFrom returns the position to ask the server for. That must have a deleted domain if the head of the first file
// to be sent names it. Otherwise it must not, or the server would skip the domain's first transactions if it came back.
func (s Server) dumpFrom(pos position.Position) gtid.Set {
	from := pos.From()
	for _, r := range pos.Retired {
		domain := r.Last.Origin
		head, deleted := s.deletions[domain]
		if !r.Reused && (s.Purged.Last(domain).IsZero() || deleted && from.Covers(head)) {
			from = from.Without(domain)
		}
	}
	return from
}
