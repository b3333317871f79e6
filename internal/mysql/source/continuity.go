package source

import (
	"errors"
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

// Remedy ends the halts after which the binlog cannot be followed without a gap.
const Remedy = "go on from here with `binlogd position set latest`, and reload consumers' copies of the data with `binlogd snapshot`"

// errLacks marks a server that does not have all that was published.
var errLacks = errors.New("lacks transactions that were already published")

// Continues returns nil if the server has the GTIDs of all that was read up to pos, and
// the binlog of all that was not. A nil pos is an environment's first run.
func (s Server) Continues(pos *position.Position) error {
	if pos == nil {
		return nil
	}
	if err := s.needsGTIDs(*pos); err != nil {
		return err
	}
	return s.continues(s.withRetired(*pos))
}

// Fit returns a copy of pos as the server can go on from it, or why it cannot.
// Whether the GTIDs name the same transactions there is for Recognise to tell.
func (s Server) Fit(pos position.Position) (position.Position, error) {
	if err := s.needsGTIDs(pos); err != nil {
		return pos, err
	}
	return s.fit(pos)
}

func (s Server) fit(pos position.Position) (position.Position, error) {
	pos = s.withoutQuietEnds(s.withRetired(pos.Clone()))
	return pos, s.continues(pos)
}

func (s Server) fits(pos position.Position) bool {
	_, err := s.fit(pos)
	return err == nil
}

func (s Server) continues(pos position.Position) error {
	if pos.ByFile() {
		return s.continuesByFile(pos)
	}
	// A domain that was deleted with changes unread is purged, and not lacking.
	if lacking := pos.Touched().Minus(s.Logged).Minus(s.Purged); !lacking.IsEmpty() {
		return s.lacks(pos, lacking)
	}
	if lost := s.purgedUnread(pos); !lost.IsEmpty() {
		return fault.Halt(fault.Source, "source %s has purged binlogs that were not yet published (%s). "+
			"Point source.url at a server that still has them, or publish what is left with `binlogd position set earliest`, "+
			"and reload consumers' copies of the data with `binlogd snapshot`", s.Addr, lost.Brief())
	}
	return nil
}

func (s Server) lacks(pos position.Position, lacking gtid.Set) error {
	origins := lacking.Origins()
	ownLost := slices.ContainsFunc(origins, func(origin string) bool { return s.wrote(lacking.Last(origin)) })
	var ifRetired string
	notRetired := func(domain string) bool { return s.hasDomain(domain) || s.keepsWitness(&pos, domain) }
	if s.MariaDB && !slices.ContainsFunc(origins, notRetired) {
		ifRetired = s.retiredRemedy(pos)
	}
	cause := fmt.Errorf("source %s %w (%s)", s.Addr, errLacks, lacking.Brief())
	if s.ReadOnly && !ownLost {
		return fault.In(fault.Source, fmt.Errorf("%w; waiting for it to catch up%s", cause, ifRetired))
	}
	const lost = "it was reset, restored from a backup, or promoted too early. Point source.url at a server that has them, or " + Remedy
	if ifRetired != "" {
		// The way on that loses nothing comes first, since the first command is the one that gets copied.
		return fault.Halt(fault.Source, "%w%s. Otherwise %s", cause, ifRetired, lost)
	}
	return fault.Halt(fault.Source, "%w: %s", cause, lost)
}

// withoutQuietEnds takes back the last transactions of other servers that this one lacks, if they
// had nothing to publish. A former primary often logs a few such, like a monitor's heartbeats.
func (s Server) withoutQuietEnds(pos position.Position) position.Position {
	if s.ReadOnly || pos.Rereads() || pos.ByFile() {
		return pos
	}
	for _, w := range pos.LatestWitnesses() {
		if !w.Quiet || s.wrote(w.GTID) || s.has(w.GTID) {
			continue
		}
		if done, ok := s.backTo(pos.Done, w); ok {
			pos.Done = done
			pos.Witnesses = slices.DeleteFunc(pos.Witnesses, func(other position.Witness) bool { return other == w })
		}
	}
	return pos
}

// backTo cuts the quiet witness's origin in done back to what the server has. It fails if that would go past a published transaction.
func (s Server) backTo(done gtid.Set, w position.Witness) (gtid.Set, bool) {
	if w.GTID.Flavour == gtid.MariaDB {
		last := s.lastFrom(w.GTID)
		if last.IsZero() {
			return done.Without(w.GTID.Origin), w.After == 0 && !s.hasDomain(w.GTID.Origin)
		}
		done = done.Clone()
		done.Add(last)
		return done, last.Seq >= w.After
	}
	lacking := done.Minus(s.Logged)
	lacking = lacking.Minus(lacking.Without(w.GTID.Origin))
	return done.Minus(lacking), lacking.First(w.GTID.Origin).Seq > w.After
}

// has reports whether the server has logged g. On MariaDB another server may have used its number.
func (s Server) has(g gtid.GTID) bool {
	if g.Flavour == gtid.MariaDB {
		return s.lastFrom(g).Seq >= g.Seq
	}
	return s.Logged.Contains(g)
}

// lastFrom returns MariaDB's last GTID with the domain and server of g, or the zero GTID.
func (s Server) lastFrom(g gtid.GTID) gtid.GTID {
	for _, last := range s.lastByServer {
		if last.Origin == g.Origin && last.Server == g.Server {
			return last
		}
	}
	return gtid.GTID{}
}
