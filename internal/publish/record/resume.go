package record

import (
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/sink"
)

// ErrLost means that the stream was written to, but nothing says how far.
var ErrLost = errors.New("the position is lost: the stream was written to, but neither it nor etcd holds a record")

// Start is where a run begins.
type Start struct {
	// Record is exact as of the tail's last message, unless MayRepeat is set.
	Record Record
	// Seq is the sequence at which the stream's last record begins. It is zero if the stream holds none.
	Seq uint64
	// Damage says how the stream was damaged, if it was.
	Damage string
	// MayRepeat means that events may be published a second time.
	MayRepeat bool
	// LastPublished is the transaction of the last event after the record. Without such an event it is the record's.
	LastPublished gtid.GTID
	// Foreign counts the messages that binlogd did not write.
	Foreign int
}

// Resume works out where to start from the end of the stream. The stream decides whenever it holds a record, since it
// is what consumers have. etcd's copy, which may be nil, serves only when it holds none.
func Resume(tail sink.Tail, saved *Checkpoint) (Start, error) {
	var s Start
	var covered uint64 // the last sequence that s accounts for
	if saved != nil {
		s.Record = saved.Record
		covered = saved.Seq
		if saved.Position != nil {
			s.Record.Position = new(saved.Position.Clone())
		}
	}
	var records assembler
	for _, entry := range tail.Entries {
		covered = entry.Seq
		if entry.Record == nil {
			s.applyEvent(entry)
			continue
		}
		if err := s.applyRecord(&records, entry); err != nil {
			return Start{}, fmt.Errorf("message %d of the stream: %w", entry.Seq, err)
		}
	}
	hasRecord := s.Seq != 0
	if !hasRecord && saved == nil && tail.Last > 0 {
		return Start{}, ErrLost
	}
	s.Damage, s.MayRepeat = damage(tail.Extent, saved, hasRecord, covered)
	if !hasRecord && saved != nil && saved.Inexact {
		s.MayRepeat = true
	}
	return s, nil
}

func (s *Start) applyRecord(records *assembler, entry sink.Entry) error {
	data, first, err := records.add(entry.Seq, entry.Record)
	if err != nil || data == nil {
		return err
	}
	s.Record, err = Decode[Record](data)
	s.Seq = first
	s.LastPublished = s.Record.LastPublished
	return err
}

func (s *Start) applyEvent(entry sink.Entry) {
	if id, ok := position.ParseReadID(entry.ID); ok {
		s.Record.Published(id)
		return
	}
	id, err := position.ParseID(entry.ID)
	if err != nil || s.Record.Position == nil {
		s.Foreign += 1 + entry.More
		return
	}
	s.Record.Position.Advance(position.StoredEvent{ID: id, Commit: entry.Commit, Witness: entry.Witness, Clock: entry.Clock})
	s.LastPublished = id.GTID
}

// damage compares the stream with what etcd knew of it. covered is the last sequence that the position accounts for.
func damage(stream sink.Extent, saved *Checkpoint, hasRecord bool, covered uint64) (how string, mayRepeat bool) {
	switch {
	// The time alone proves nothing: NATS 2.10 can change it at a restart.
	case saved != nil && !saved.Stream.Equal(stream.Created) && (!hasRecord || saved.Seq > stream.Last):
		return "the stream was deleted and made anew", true
	case saved != nil && saved.Seq > stream.Last:
		return fmt.Sprintf("the stream lost its messages after sequence %d", stream.Last), true
	case saved != nil && !hasRecord:
		return "the stream was purged, or its messages expired", covered < stream.Last
	case covered < stream.Last:
		return fmt.Sprintf("message %d was removed from the stream", covered+1), true
	}
	return "", false
}
