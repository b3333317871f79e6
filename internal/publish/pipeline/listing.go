package pipeline

import (
	"time"

	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/sink"
)

// listingBudget is how many bytes of records the prepares of XA transactions may cause in each recordEvery.
const listingBudget = 64 << 10

// listing decides whether records list the open XA transactions.
//
// A record that lists them promises that every later prepare gets a record too.
// That is all that format version 1 can say, so it is kept up while it is cheap.
// Otherwise a record only says where to read from to find them, and promises nothing.
type listing struct {
	// off means that the last record does not list them.
	off bool
	// spent counts the bytes of the records that prepares have caused since a time.
	spent int
	since time.Time
}

func (l *listing) spend(bytes int) { l.spent += bytes }

// decide chooses the form of the next record, whose list may take room bytes.
func (l *listing) decide(pos *position.Position, room int, now time.Time) {
	if now.Sub(l.since) >= recordEvery {
		l.spent, l.since = 0, now
	}
	l.off = pos != nil && (l.spent >= listingBudget || !listFits(pos, room))
}

func listFits(pos *position.Position, room int) bool {
	const entryOverhead = 128
	if pos.Reread != nil {
		return false // the list is not known yet
	}
	return len(pos.Prepared) == 0 || len(pos.Prepared)*(len(pos.Done.String())+entryOverhead) <= room
}

// listingRoom is generous if no event will follow the record.
func (r *run) listingRoom() int {
	if r.Park || r.ending {
		return min(r.log.Limits().Message-sink.HeaderRoom, 512<<10) / 2
	}
	return listingBudget / 2
}

// canListAgain reports whether a record that lists could replace the last one, which does not.
func (r *run) canListAgain() bool {
	return r.listing.off && listFits(r.record.Position, r.listingRoom())
}
