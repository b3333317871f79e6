package lifecycle_test

import (
	"errors"
	"slices"

	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/sink"
)

// message is an event or a record, with what the audit needs to know of it.
type message struct {
	sink.Entry
	change int   // an event's place among all changes
	rev    int64 // of a record's orders
	// excuse is set on the fence of a run that tells operators of repeats, or was ordered to go back.
	excuse bool
	before progress
}

// fakeStream is a compare-and-swap log.
type fakeStream struct {
	*world
	messages []message
	purged   int
	// restarts ends the connections, and the batches on their way, from before.
	restarts  int
	deaf      bool // appends get no answer
	unguarded bool // the expected sequence is ignored
}

func (s *fakeStream) extent() sink.Extent {
	return sink.Extent{Created: s.epoch, First: uint64(s.purged) + 1, Last: uint64(len(s.messages))}
}

// append stores a batch that must follow last. In a storm its end may come late, or never.
func (s *fakeStream) append(last uint64, batch []message) error {
	if s.deaf {
		return errTimeout
	}
	if last != uint64(len(s.messages)) && !s.unguarded {
		s.logf("stream: refuses a batch that should follow %d", last)
		s.reached[staleWriterRefused] = true
		return sink.ErrFenced
	}
	n := len(batch)
	if n > 1 && s.mishap(6) {
		n = 1 + s.rng.IntN(n-1)
	}
	for _, m := range batch[:n] {
		m.Seq, m.before = uint64(len(s.messages))+1, s.audit.progress
		s.messages = append(s.messages, m)
		if s.trace != nil {
			s.logf("stream: %d %s%s", m.Seq, m.ID, m.Record)
		}
		s.audit.stored(m)
	}
	if n == len(batch) {
		return nil
	}
	s.reached[batchCutShort] = true
	if restarts := s.restarts; s.oneIn(2) {
		s.after(s.upTo(2*timeout), func() {
			if s.restarts == restarts {
				_ = s.append(last+uint64(n), batch[n:]) // its writer has given up on it
			}
		})
	}
	return errTimeout
}

// tail follows sink.Log.Tail, on a log that was opened at an earlier extent.
func (s *fakeStream) tail(opened, fallback sink.Extent) sink.Tail {
	tail, from := sink.Tail{Extent: opened}, len(s.messages)-1
	for from >= s.purged && s.messages[from].Record == nil {
		from--
	}
	if from >= s.purged {
		tail.Last = max(tail.Last, uint64(from)+1)
	} else if from = int(fallback.Last); !fallback.Created.Equal(tail.Created) || from < s.purged {
		return tail
	}
	for _, m := range s.messages[min(from, int(tail.Last)):tail.Last] {
		tail.Entries = append(tail.Entries, m.Entry)
	}
	return tail
}

func (s *fakeStream) purge() {
	if s.oneIn(2) {
		s.purged = len(s.messages)
	}
	s.purged += s.rng.IntN(len(s.messages) - s.purged + 1)
	s.logf("FAULT: the stream is purged up to %d", s.purged)
	s.audit.streamLost = true
}

// loseTail is a power cut. It spares the first record, without which the lost changes could not be found again.
func (s *fakeStream) loseTail() {
	s.restarts++
	if keep := max(len(s.messages)-1-s.rng.IntN(8), 1); keep < len(s.messages) {
		s.logf("FAULT: the stream loses all after %d", keep)
		s.audit.progress, s.audit.streamLost = s.messages[keep].before, true
		s.messages = slices.Clip(s.messages[:keep])
	}
}

var errNotOnce = errors.New("changes are not stored once and in order")

// audit checks each message as the stream stores it.
type audit struct {
	*world
	progress
	etcdLost, streamLost bool

	orders record.Control // the latest
	asked  *replica       // that took them, and waits for the leader
	// binding means that the leader has confirmed the orders or put them on record.
	binding bool
	// offline means that a leader with the orders could not use the stream, so that it could shut nobody out.
	offline bool
}

// progress is how far a consumer has got.
type progress struct {
	next int
	// mayRepeat allows the next event to be an earlier one.
	mayRepeat bool
}

func (a *audit) stored(m message) {
	if m.Record != nil {
		a.mayRepeat = a.mayRepeat || m.excuse
		a.binding = a.binding || m.rev == a.orders.Rev
		return
	}
	switch {
	case m.change > a.next:
		a.failf("%w: message %d is change %d, so change %d is missing", errNotOnce, m.Seq, m.change, a.next)
	case m.change < a.next && !a.mayRepeat:
		a.failf("%w: message %d repeats change %d", errNotOnce, m.Seq, m.change)
	case a.binding && a.orders.Disconnected(a.clock()) != nil && (!a.etcdLost || !a.streamLost):
		a.failf("message %d was published during a disconnect", m.Seq)
	}
	a.progress = progress{next: m.change + 1}
}

func (a *audit) ordered(p *replica, c record.Control) {
	a.orders, a.asked, a.binding, a.offline = c, p, false, false
}

// observed answers the operator as worker.Disconnect does.
func (a *audit) observed(p *replica) {
	if p != a.asked || p.view.Members[p.view.Leader].AppliedRev < a.orders.Rev {
		return
	}
	a.logf("%s confirms the order", p.host.name)
	a.asked, a.binding = nil, a.binding || !a.offline
	if a.orders.Disconnect != nil {
		a.reached[disconnectConfirmed] = true
	}
}
