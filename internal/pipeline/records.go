package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/position"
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
	if r.start.Reset != "" {
		r.damaged(r.start.Reset, r.start.Repeats)
	}
	if r.start.Foreign > 0 {
		r.notice(fmt.Sprintf("the stream holds %d recent messages that binlogd did not write; nobody else may publish to it", r.start.Foreign))
	}
	if move := r.record.Control.Move; r.moved {
		r.Log.Warn("the position was changed by order", "by", move.By, "position", r.record.Position.Done)
	}
	return nil
}

func (r *run) writeRecord(ctx context.Context) error {
	r.record.Time, r.record.Node = time.Now().UTC(), r.Config.Node
	if err := r.appendToLog(ctx, r.log.Record(position.Encode(r.record))); err != nil {
		return err
	}
	r.recordSeq, r.unrecorded, r.unsaved = r.log.Last(), unrecorded{}, true
	return nil
}

func (r *run) appendToLog(ctx context.Context, messages ...sink.Message) error {
	err := r.log.Append(ctx, messages)
	r.broken = r.broken || err != nil
	return natsError(ctx, err)
}

func (r *run) saveCheckpoint(ctx context.Context) error {
	r.savedAt = time.Now()
	err := r.Term.SaveCheckpoint(ctx, position.Checkpoint{Record: r.record, Stream: r.created, Seq: r.log.Last()})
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
