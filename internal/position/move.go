package position

import "github.com/binlogd/binlogd/internal/gtid"

// Target is where an operator's order moves a position.
type Target struct {
	Done gtid.Set
	// Place ties Done to one server's binlog. It is zero if GTIDs say all.
	Place Place
	// Latest means that Done is all that the source has. Nothing can then come again. A GTID that the old position has
	// and Done lacks was lost in a restore, and the source will give it to a new transaction.
	Latest bool
	// Unrelated means that the source is not shown to have the old position's history. Its names for transactions then
	// say nothing of what was published, so all that follows counts as new.
	Unrelated bool
	// Old is the old position in Done's flavour. It is used only if the two differ in flavour.
	Old gtid.Set
}

// MovedTo returns the position that an operator's order makes of p. Only the clock and the definitions outlive the order.
func (p Position) MovedTo(to Target) Position {
	clock := Clock{Last: p.Clock.Last, Renamed: p.Clock.Renamed}
	published := p.Done.Union(p.Clock.Replay)
	if p.ByFile() != (to.Done.Flavour() == gtid.File) {
		published = to.Old
		clock.Renamed = clock.Renamed || !clock.Last.GTID.IsZero()
	}
	if to.Latest || to.Unrelated {
		clock.Last.Open = false
	} else if again := published.Minus(to.Done); !again.IsEmpty() {
		clock.Replay = again
	}
	moved := Position{Done: to.Done.Clone(), Place: to.Place, Clock: clock}
	if !to.Unrelated {
		moved.Definitions = p.Definitions.endedAt(p.Done)
	}
	return moved
}

// ByFile reports whether the position is of the File flavour.
func (p Position) ByFile() bool { return p.Done.Flavour() == gtid.File }

// CanBeRenamed reports whether Done says all, so that a set of another flavour can take its place.
func (p Position) CanBeRenamed() bool {
	return len(p.Partial) == 0 && !p.Rereads() && p.Done.Covers(p.Clock.Replay)
}

// Renamed returns the same position with done, which is of another flavour, in place of Done. It has no witnesses.
func (p Position) Renamed(done gtid.Set) Position {
	return Position{Done: done, Place: p.Place, Clock: Clock{Last: p.Clock.Last, Renamed: true}}
}
