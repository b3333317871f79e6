package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/sink"
)

// refreshEvery keeps a record from expiring under an idle source.
func (r *run) refreshEvery() time.Duration {
	if age := r.log.Limits().Age; age > 0 {
		return age / 4
	}
	return 24 * time.Hour
}

// fence writes the run's first record, after which no earlier writer's message is accepted.
//
// The term is confirmed after the tail was read. So a leader that was paused
// either fails here, or holds a sequence from before its successor's record.
func (r *run) fence(ctx context.Context) error {
	if err := r.Term.Confirm(ctx); err != nil {
		return fault.In(fault.Etcd, err)
	}
	if err := r.writeRecord(ctx); err != nil {
		return err
	}
	r.fenced, r.checkedSeq = true, r.recordSeq
	if r.start.Damage != "" {
		r.damaged(r.start.Damage, r.start.MayRepeat)
	}
	if r.start.Foreign > 0 {
		r.notice(fmt.Sprintf("the stream holds %d recent messages that binlogd did not write; nobody else may publish to it", r.start.Foreign))
	}
	if move := r.record.Control.Move; r.moved {
		r.Log.Warn("the position was changed by order", "by", move.By, "position", r.record.Position.Done.Brief())
	}
	return nil
}

// spaced returns the time between the records of a position that keeps moving. Large ones come less often.
func spaced(recordSize int) time.Duration {
	const usualSize, longest = 4 << 10, 5 * time.Minute
	return min(recordEvery*time.Duration(max(recordSize/usualSize, 1)), longest)
}

func (r *run) writeRecord(ctx context.Context) error {
	r.record.Time, r.record.Node = time.Now().UTC(), r.Config.Node
	r.listing.decide(r.record.Position, r.listingRoom(), r.record.Time)
	data := record.Encode(r.storedRecord())
	limits, first := r.log.Limits(), r.log.Last()+1
	var messages []sink.Message
	var size int64
	for _, part := range record.Split(data, limits.Message-sink.HeaderRoom, first, r.recordSeq) {
		messages, size = append(messages, r.log.Record(part)), size+int64(len(part))
	}
	// It would push the record before it out of the stream, and the events in between.
	if len(messages) > 1 && (limits.Bytes > 0 && size > limits.Bytes/4 || limits.Count > 0 && int64(len(messages)) > limits.Count/4) {
		return fault.Halt(fault.NATS, "%w: the position takes %d bytes in %d messages; raise the stream's limits to at least four times that",
			sink.ErrUnfit, size, len(messages))
	}
	if err := r.appendToLog(ctx, messages...); err != nil {
		return err
	}
	r.recordSeq, r.recordSize, r.unrecorded, r.unsaved = first, len(data), unrecorded{}, true
	return nil
}

// storedRecord returns the record in the form that the last one in the stream has.
func (r *run) storedRecord() record.Record {
	stored := r.record
	if r.listing.off {
		stored.Position = new(stored.Position.Unlisted())
	}
	return stored
}

func (r *run) appendToLog(ctx context.Context, messages ...sink.Message) error {
	err := r.log.Append(ctx, messages)
	r.broken = r.broken || err != nil
	return natsError(ctx, err)
}

func (r *run) saveCheckpoint(ctx context.Context) error {
	r.savedAt = time.Now()
	err := r.Term.SaveCheckpoint(ctx, record.Checkpoint{Record: r.storedRecord(), Stream: r.created, Seq: r.log.Last()})
	r.unsaved = err != nil
	return fault.In(fault.Etcd, err)
}

func (r *run) damaged(how string, repeats bool) {
	r.Progress.Resets.Add(1)
	if repeats {
		r.Progress.Repeats.Add(1)
		how += "; going on from the last known position, so consumers may see repeats of events, with the same ids"
	} else {
		how += "; going on with no repeats"
	}
	r.notice(how + ". Events that consumers had not read may be gone")
}

func (r *run) notice(text string) {
	r.Log.Warn(text)
	r.Progress.addNotice(text)
}
