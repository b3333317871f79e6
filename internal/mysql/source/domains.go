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
	return fmt.Sprintf(". If the domain was deleted on purpose and had no later changes, "+
		"run `binlogd position set %s`, which loses nothing", rest)
}

func (s Server) hasDomain(domain string) bool { return !s.Logged.Last(domain).IsZero() }

// findDeletions looks in the heads of the server's files for the domains of pos that it has deleted.
func (c *Conn) findDeletions(pos *position.Position) error {
	if !c.MariaDB || pos == nil || pos.ByFile() {
		return nil
	}
	c.deletions = map[string]gtid.Set{}
	for _, file := range c.files {
		suspects := slices.DeleteFunc(pos.Done.Origins(), func(domain string) bool {
			_, found := c.deletions[domain]
			return found || !c.wouldShowDeletion(pos, domain, file.Name)
		})
		if len(suspects) == 0 {
			continue
		}
		head, err := c.fileHead(file.Name)
		if err != nil {
			return err
		}
		for _, domain := range suspects {
			if head.Last(domain).IsZero() {
				c.deletions[domain] = head
			}
		}
	}
	return nil
}

// wouldShowDeletion reports whether a domain must have been deleted, if the head of a file lacks it.
func (s Server) wouldShowDeletion(pos *position.Position, domain, file string) bool {
	retired, _ := pos.RetiredDomain(domain)
	switch {
	case s.keepsWitness(pos, domain):
		return false
	case !s.hasDomain(domain):
		return !s.Purged.Last(domain).IsZero()
	case pos.Place.Server != s.Identity, precedes(file, pos.Place.File):
		return false
	case file == pos.Place.File: // its head also lacks a domain that began inside it
		return !retired.Reused && s.Purged.Last(domain) == pos.Done.Last(domain)
	}
	return true
}

// startsBeforeDeletion reports whether the dump must begin in a file whose head still names a deleted domain.
// From there the server sends the whole domain anyway, but it needs the domain's old position to start there.
func (s Server) startsBeforeDeletion(pos *position.Position, domain string) bool {
	head, deleted := s.deletions[domain]
	return deleted && !pos.From().Covers(head)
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
	if !s.MariaDB || pos.Flavour() == gtid.MySQL || pos.ByFile() {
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
		case s.startsBeforeDeletion(&pos, domain):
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
	if _, deleted := s.deletions[domain]; deleted {
		return s.deletedWithNothingUnread(pos, domain)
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
