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
	// Seq is the sequence at which the stream's last record begins, or zero.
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
	var records assembler
	for _, entry := range tail.Entries {
		if entry.Record == nil {
			s.applyEvent(entry)
		} else if err := s.applyRecord(&records, entry); err != nil {
			return Start{}, fmt.Errorf("message %d of the stream: %w", entry.Seq, err)
		}
		through = entry.Seq
	}
	if s.Seq == 0 && saved == nil && tail.Last > 0 {
		return Start{}, ErrLost
	}
	s.Reset, s.Repeats = damage(tail.Extent, saved, s.Seq != 0, through)
	s.Repeats = s.Repeats || s.Seq == 0 && saved != nil && saved.Inexact
	return s, nil
}

func (s *Start) applyRecord(records *assembler, entry sink.Entry) error {
	data, first, err := records.add(entry.Seq, entry.Record)
	if err != nil || data == nil {
		return err
	}
	s.Record, err = Decode[Record](data)
	s.Seq, s.Through = first, s.Record.Through
	return err
}

func (s *Start) applyEvent(entry sink.Entry) {
	if id, ok := ParseReadID(entry.ID); ok {
		s.Record.Snapshots = s.Record.Snapshots.Published(id)
		return
	}
	pos := s.Record.Position
	id, err := ParseID(entry.ID)
	if err != nil || pos == nil {
		s.Foreign += 1 + entry.More
		return
	}
	if w, ok := parseWitness(entry.Witness, id.GTID, pos.Place); ok {
		pos.Witnessed(w)
	}
	if entry.Commit {
		pos.Finish(id.GTID)
	} else {
		pos.Published(id)
	}
	s.Through = id.GTID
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
