package writer

import (
	"time"

	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/sink"
)

// listingBudget is how many bytes of records the prepares of XA transactions may cause in each recordEvery.
const listingBudget = 64 << 10

// listing decides whether records list the open XA transactions.
//
// A record that lists them promises that every later prepare gets a record too. Format version 1 has only that form,
// so it is used while it is cheap. The other form says only where to read from to find them, and promises nothing.
type listing struct {
	// off means that the last record does not list them.
	off bool
	// spent counts the bytes of the records that prepares have caused since the budget was last renewed.
	spent     int
	renewedAt time.Time
}

// decide chooses the form of the next record, whose list may take room bytes.
func (l *listing) decide(pos *position.Position, room int, now time.Time) {
	if now.Sub(l.renewedAt) >= recordEvery {
		l.spent = 0
		l.renewedAt = now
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

// listingRoom returns the bytes that the list may take. It is generous if no event will follow the record.
func (w *Writer) listingRoom() int {
	if w.streaming {
		return listingBudget / 2
	}
	return min(w.Log.Limits().Message-sink.HeaderRoom, 512<<10) / 2
}

// canListAgain reports whether the last record does not list them, and the next one could.
func (w *Writer) canListAgain() bool {
	return w.listing.off && listFits(w.record.Position, w.listingRoom())
}
