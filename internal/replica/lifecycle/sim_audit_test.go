package lifecycle_test

import (
	"errors"

	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/pkg/event"
)

var errNotOnce = errors.New("changes are not stored once and in order")

// audit checks each message as the stream stores it.
type audit struct {
	*world
	consumed
	etcdLost, streamLost bool
	// fenceLost means that the stream has lost all of a leader's records. Its predecessor can then act on, under older orders.
	fenceLost bool
	// marks holds each event's mark by its id, and lastMarks each table's greatest. A consumer keeps those whatever
	// the stream loses.
	marks     map[string]string
	lastMarks map[rune]string

	orders record.Control // the latest
	asked  *replica       // that took them, and waits for the leader
	// binding means that the leader has confirmed the orders or put them on record.
	binding bool
	// offline means that a leader with the orders could not use the stream, so that it could shut nobody out.
	offline bool
}

// consumed is how far a consumer has got.
type consumed struct {
	next int
	// mayRepeat allows the next event to be an earlier one.
	mayRepeat bool
	// moveRev is that of the last order to go back that is on record.
	moveRev int64
}

func (a *audit) stored(m message) {
	if m.Record != nil {
		a.storedRecord(m)
		return
	}
	change, known := a.source.changes[m.ID]
	switch {
	case !known:
		a.failf("%w: message %d has the id %s, which is no change's", errNotOnce, m.Seq, m.ID)
	case change.place > a.next:
		a.failf("%w: message %d is change %d, so change %d is missing", errNotOnce, m.Seq, change.place, a.next)
	case change.place < a.next && !a.mayRepeat:
		a.failf("%w: message %d repeats change %d", errNotOnce, m.Seq, change.place)
	case a.binding && a.orders.Disconnected(a.clock()) != nil && (!a.etcdLost || !a.streamLost) && !a.fenceLost:
		a.failf("message %d was published during a disconnect", m.Seq)
	}
	a.next = change.place + 1
	a.mayRepeat = false
	a.checkMark(m, change)
}

// checkMark demands a greater mark of a new change. A repeat must have the mark that it had, since every repeat here
// starts from a stored clock or from the start of the binlog.
func (a *audit) checkMark(m message, c change) {
	mark := event.Mark(m.ID, c.committed, m.Clock)
	first, repeated := a.marks[m.ID]
	switch {
	case repeated && mark != first:
		a.failf("message %d has the mark %q, and its change had %q", m.Seq, mark, first)
	case !repeated && mark <= a.lastMarks[c.table]:
		a.failf("message %d has the mark %q, after %q", m.Seq, mark, a.lastMarks[c.table])
	case !repeated:
		a.marks[m.ID] = mark
		a.lastMarks[c.table] = mark
	}
}

func (a *audit) storedRecord(m message) {
	if m.orders == nil {
		return // only a part
	}
	a.mayRepeat = a.mayRepeat || m.excuse
	a.binding = a.binding || m.orders.Rev == a.orders.Rev
	if move := m.orders.Move; move != nil && move.Rev > a.moveRev {
		a.moveRev = move.Rev
		a.mayRepeat = true
	}
}

func (a *audit) ordered(p *replica, c record.Control) {
	a.orders, a.asked, a.binding, a.offline = c, p, false, false
}

// observed answers the operator as package orders does.
func (a *audit) observed(p *replica) {
	if p != a.asked || p.view.Members[p.view.Leader].AppliedRev < a.orders.Rev {
		return
	}
	a.logf("%s confirms the order", p.host.name)
	a.asked, a.binding = nil, a.binding || !a.offline
	if a.orders.Disconnect != nil {
		a.reach(disconnectConfirmed)
	}
}
