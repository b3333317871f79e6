package lifecycle_test

import (
	"slices"

	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/sink"
)

// message is an event or a record, with what the audit needs to know of it.
type message struct {
	sink.Entry
	// orders and writer are set on the last message of a record.
	orders *record.Control
	writer string
	// excuse is set on the first record of a run that could not know what was published.
	excuse bool
	before consumed
}

// fakeStream is a compare-and-swap log.
type fakeStream struct {
	*world
	limits   sink.Limits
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

// lastWriter names the replica that wrote the last whole record.
func (s *fakeStream) lastWriter() string {
	for i := len(s.messages) - 1; i >= s.purged; i-- {
		if writer := s.messages[i].writer; writer != "" {
			return writer
		}
	}
	return ""
}

// append stores a batch that must follow last. In a storm its end may come late, or never.
func (s *fakeStream) append(last uint64, batch []message) error {
	if s.deaf {
		return errTimeout
	}
	if last != uint64(len(s.messages)) && !s.unguarded {
		s.logf("stream: refuses a batch that should follow %d", last)
		s.reach(staleWriterRefused)
		return sink.ErrFenced
	}
	n := len(batch)
	if n > 1 && s.mishap(6) {
		n = 1 + s.rng.IntN(n-1)
	}
	for _, m := range batch[:n] {
		m.Seq, m.before = uint64(len(s.messages))+1, s.audit.consumed
		s.messages = append(s.messages, m)
		if s.trace != nil {
			s.logf("stream: %d %s%s", m.Seq, m.ID, m.Record)
		}
		s.audit.stored(m)
	}
	if n == len(batch) {
		return nil
	}
	s.reach(batchCutShort)
	if restarts := s.restarts; s.oneIn(2) {
		s.after(s.upTo(2*timeout), func() {
			if s.restarts == restarts {
				_ = s.append(last+uint64(n), batch[n:]) // its writer has given up on it
			}
		})
	}
	return errTimeout
}

func (s *fakeStream) holds(seq uint64) bool {
	return seq > uint64(s.purged) && seq <= uint64(len(s.messages))
}

// lastRecord returns the sequence of the last message that is a record or a part of one, or zero.
func (s *fakeStream) lastRecord() uint64 {
	for i, m := range slices.Backward(s.messages) {
		if m.Record != nil {
			return uint64(i) + 1
		}
	}
	return 0
}

// tail answers as [sink.Log.Tail] does, from the record at seq, for a log that was opened at an earlier extent.
func (s *fakeStream) tail(seq uint64, opened, fallback sink.Extent) sink.Tail {
	tail := sink.Tail{Extent: opened}
	switch {
	case s.holds(seq):
		tail.Last = max(tail.Last, seq)
	case fallback.Created.Equal(tail.Created) && fallback.Last >= uint64(s.purged):
		seq = fallback.Last + 1
	default:
		return tail
	}
	for ; seq <= tail.Last; seq++ {
		tail.Entries = append(tail.Entries, s.messages[seq-1].Entry)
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
	first := slices.IndexFunc(s.messages, func(m message) bool { return m.orders != nil })
	if keep := max(len(s.messages)-1-s.rng.IntN(8), first+1); first >= 0 && keep < len(s.messages) {
		s.logf("FAULT: the stream loses all after %d", keep)
		s.audit.consumed, s.audit.streamLost = s.messages[keep].before, true
		last := s.lastWriter()
		s.messages = slices.Clip(s.messages[:keep])
		s.audit.fenceLost = s.audit.fenceLost || s.lastWriter() != last
	}
}
