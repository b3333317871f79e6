package pipeline

import (
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// rewind keeps a change of settings from publishing old transactions out of order after a crash.
//
// After its last record, the crashed leader may have gone over transactions that had nothing to publish. They left no
// event, so they are missing from the position, and the server sends them again. A successor that selects more tables
// must not publish them now, after later ones. So it skips all that comes before the last published transaction.
type rewind struct {
	// last is the last transaction that the crashed leader published from. It is zero once that has been reached.
	last gtid.GTID
	// finished means that all of last was published.
	finished bool
}

// planRewind returns the position to read from. If transactions must be skipped, that position leaves out the last
// published one, so that the server sends it again and shows where the skipping ends.
func planRewind(stored record.Record, selection string, server source.Server) (position.Position, rewind) {
	pos := stored.Position.Clone()
	last := stored.LastPublished
	switch {
	case last.IsZero(), stored.Selection == selection:
		return pos, rewind{}
	case last.Flavour != gtid.MySQL: // no other flavour's positions have holes
		return pos, rewind{}
	case pos.Place.Server != server.Identity, server.Purged.Contains(last): // only the same binlog has the same order
		return pos, rewind{}
	}
	var again gtid.Set
	again.Add(last)
	r := rewind{last: last, finished: pos.Done.Contains(last)}
	pos.Done = pos.Done.Minus(again)
	return pos, r
}

func (r *rewind) active() bool { return !r.last.IsZero() }

// skips reports whether the crashed leader had already dealt with g. Call it for each transaction in turn.
func (r *rewind) skips(g gtid.GTID) bool {
	if g != r.last {
		return r.active()
	}
	r.last = gtid.GTID{}
	return r.finished
}
