package writer

import (
	"context"
	"time"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/sink"
)

// recordEvery is the longest that a position which has moved goes without a record, if records are of the usual size.
// It spaces the checkpoints too, since etcd by default keeps every revision.
const recordEvery = 10 * time.Second

// A successor reads each message after the last record before it can begin. So once there are shortTail of them,
// a record comes busyShare times sooner.
const shortTail, busyShare = 128, 40

// recordInterval returns the time between the records of a position that keeps moving. Large ones come less often.
func (w *Writer) recordInterval() time.Duration {
	const usualSize, longest = 4 << 10, 5 * time.Minute
	return min(recordEvery*time.Duration(max(w.recordSize/usualSize, 1)), longest)
}

// refreshEvery returns how often a record is written in any case, so that the last one never expires.
func (w *Writer) refreshEvery() time.Duration {
	if age := w.Log.Limits().Age; age > 0 {
		return age / 4
	}
	return 24 * time.Hour
}

func (w *Writer) recordIsDue() bool {
	age := w.Now().Sub(w.record.Time)
	switch {
	case w.unrecorded.urgent, age >= w.refreshEvery():
		return true
	case w.unrecorded.messages >= shortTail && age >= w.recordInterval()/busyShare:
		return true
	case age >= w.recordInterval():
		return w.unrecorded.moved || w.canListAgain()
	}
	return false
}

// persist writes the record and the checkpoint that are due. The first time, it makes the run live.
func (w *Writer) persist(ctx context.Context) error {
	if w.recordIsDue() {
		if err := w.writeRecord(ctx); err != nil {
			return err
		}
	}
	if !w.live {
		return w.goLive(ctx)
	}
	interval := w.recordInterval()
	if w.unlisted {
		interval /= 20
	}
	if w.unsaved && w.Now().Sub(w.savedAt) >= interval {
		w.Term.OfferCheckpoint(w.checkpoint()) // the stream has the position, so events do not wait for etcd
	}
	return nil
}

func (w *Writer) goLive(ctx context.Context) error {
	if w.own {
		w.Term.OfferCheckpoint(w.checkpoint())
	} else if err := w.saveCheckpoint(ctx); err != nil {
		return err
	}
	w.live = true
	w.Live()
	return nil
}

func (w *Writer) writeRecord(ctx context.Context) error {
	w.record.Time = w.Now().UTC()
	w.record.Node, w.record.Writer = w.Node, w.ID
	w.record.ForgetSkipped()
	w.listing.decide(w.record.Position, w.listingRoom(), w.record.Time)
	data := record.Encode(w.storedRecord())
	first := w.Log.Last() + 1
	messages, err := w.split(data, first)
	if err != nil {
		return err
	}
	if err := w.append(ctx, messages); err != nil {
		return err
	}
	w.recordSeq = first
	w.recordSize = len(data)
	w.unrecorded = unrecorded{}
	w.unsaved = true
	return nil
}

// split returns the messages of a record that will begin at sequence first.
func (w *Writer) split(data []byte, first uint64) ([]sink.Message, error) {
	limits := w.Log.Limits()
	var messages []sink.Message
	var size int64
	for _, part := range record.Split(data, limits.Message-sink.HeaderRoom, first, w.recordSeq) {
		messages = append(messages, w.Log.Record(part))
		size += int64(len(part))
	}
	// So large a record would push the one before it out of the stream, and the events in between.
	tooLarge := limits.Bytes > 0 && size > limits.Bytes/4 || limits.Count > 0 && int64(len(messages)) > limits.Count/4
	if len(messages) > 1 && tooLarge {
		return nil, fault.Halt(fault.NATS,
			"%w: the position takes %d bytes in %d messages; raise the stream's limits to at least four times that",
			sink.ErrUnfit, size, len(messages))
	}
	return messages, nil
}

// storedRecord returns the record in the form that the last one in the stream has.
func (w *Writer) storedRecord() record.Record {
	stored := w.record
	if w.listing.off {
		stored.Position = new(stored.Position.Unlisted())
	}
	return stored
}

func (w *Writer) append(ctx context.Context, messages []sink.Message) error {
	err := w.Log.Append(ctx, messages)
	if err != nil {
		w.appendFailed = true // some of it may be stored, so this run can say nothing more about the position
	}
	return StreamError(ctx, err)
}

func (w *Writer) saveCheckpoint(ctx context.Context) error {
	return fault.In(fault.Etcd, w.Term.SaveCheckpoint(ctx, w.checkpoint()))
}

// checkpoint returns etcd's copy of the position, and takes it as saved.
func (w *Writer) checkpoint() record.Checkpoint {
	w.savedAt = w.Now()
	w.unsaved, w.unlisted = false, false
	incidents := w.Progress.Findings(w.Now()).Incidents
	return record.Checkpoint{Record: w.storedRecord(), Stream: w.created, Seq: w.Log.Last(), Incidents: incidents}
}
