package position

import (
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/sink"
)

// ErrLost means that the stream was written to, but nothing says how far.
var ErrLost = errors.New("the position is lost: the stream was written to, but neither it nor etcd holds a record")

// Start is where a run begins.
type Start struct {
	// Record is exact as of the tail's last message, unless Repeats is set.
	Record Record
	// Seq is the sequence of the stream's last record, or zero.
	Seq uint64
	// Reset says how the stream was damaged, if it was.
	Reset string
	// Repeats means that events may be published a second time.
	Repeats bool
	// Through is the transaction of the last event after the record, if there is one, and else the record's.
	Through gtid.GTID
	// Foreign counts messages that binlogd did not write.
	Foreign int
}

// Resume works out the position from the end of the stream. The stream decides
// whenever it holds a record, since it is what consumers have; etcd's copy,
// which may be nil, serves only when it holds none.
func Resume(tail sink.Tail, saved *Checkpoint) (Start, error) {
	var s Start
	var through uint64
	if saved != nil {
		s.Record, through = saved.Record, saved.Seq
		if p := s.Record.Position; p != nil {
			s.Record.Position = new(p.Clone())
		}
	}
	for _, entry := range tail.Entries {
		if err := s.apply(entry); err != nil {
			return Start{}, fmt.Errorf("message %d of the stream: %w", entry.Seq, err)
		}
		through = entry.Seq
	}
	if s.Seq == 0 && saved == nil && tail.Last > 0 {
		return Start{}, ErrLost
	}
	s.Reset, s.Repeats = damage(tail.Extent, saved, s.Seq != 0, through)
	return s, nil
}

func (s *Start) apply(entry sink.Entry) (err error) {
	if entry.Record != nil {
		s.Record, err = Decode[Record](entry.Record)
		s.Seq, s.Through = entry.Seq, s.Record.Through
		return err
	}
	if id, ok := ParseReadID(entry.ID); ok {
		s.Record.Snapshots = s.Record.Snapshots.Published(id)
		return nil
	}
	id, err := ParseID(entry.ID)
	switch {
	case err != nil || s.Record.Position == nil:
		s.Foreign++
		return nil
	case entry.Commit:
		s.Record.Position.Finish(id.GTID)
	default:
		s.Record.Position.Published(id)
	}
	s.Through = id.GTID
	return nil
}

// damage compares the stream with what etcd knew of it. through is the last
// sequence that the position accounts for.
func damage(stream sink.Extent, saved *Checkpoint, hasRecord bool, through uint64) (reset string, repeats bool) {
	switch {
	// The time alone proves nothing: NATS 2.10 can change it at a restart.
	case saved != nil && !saved.Stream.Equal(stream.Created) && (!hasRecord || saved.Seq > stream.Last):
		return "the stream was deleted and made anew", true
	case saved != nil && saved.Seq > stream.Last:
		return fmt.Sprintf("the stream lost its messages after sequence %d", stream.Last), true
	case saved != nil && !hasRecord:
		return "the stream was purged, or its messages expired", through < stream.Last
	case through < stream.Last:
		return fmt.Sprintf("message %d was removed from the stream", through+1), true
	}
	return "", false
}
