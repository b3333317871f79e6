package lifecycle_test

import (
	"bytes"
	"context"
	"errors"

	"github.com/binlogd/binlogd/sink"
)

// fakeLog implements [writer.Log]. It is one run's connection to the stream.
type fakeLog struct {
	run    *run
	opened sink.Extent
	last   uint64
	// deposed is set if the run's term was over when it read the tail, and the last record was another's.
	deposed bool
	// excuse is set while the run's first record is still to come, if events may then be repeated.
	excuse, hadCheckpoint bool
}

func (r *run) openLog() (*fakeLog, error) {
	l := &fakeLog{run: r}
	var err error
	l.opened, err = l.Extent(r.ctx)
	l.last = l.opened.Last
	return l, err
}

func (l *fakeLog) Last() uint64                    { return l.last }
func (l *fakeLog) Limits() sink.Limits             { return l.run.stream.limits }
func (l *fakeLog) Record(data []byte) sink.Message { return sink.Message{Data: data} }

func (l *fakeLog) StoreObject(context.Context, sink.Object) error {
	return errors.New("the simulation has no large events")
}

func (l *fakeLog) Extent(ctx context.Context) (sink.Extent, error) {
	var extent sink.Extent
	err := l.run.call(ctx, toStream, func() error {
		extent = l.run.stream.extent()
		return nil
	})
	return extent, err
}

func (l *fakeLog) Tail(ctx context.Context, fallback sink.Extent) (sink.Tail, error) {
	return l.read(ctx, fallback, func() uint64 {
		l.deposed = l.run.etcd.view.Term != l.run.Term && l.run.stream.lastWriter() != l.run.id
		return l.run.stream.lastRecord()
	})
}

func (l *fakeLog) TailFrom(ctx context.Context, first uint64, fallback sink.Extent) (sink.Tail, error) {
	l.run.reach(recordInParts)
	return l.read(ctx, fallback, func() uint64 { return first })
}

// read returns the tail from the record that find names.
func (l *fakeLog) read(ctx context.Context, fallback sink.Extent, find func() uint64) (sink.Tail, error) {
	var tail sink.Tail
	var hasRecord, uncovered bool
	err := l.run.call(ctx, toStream, func() error {
		seq := find()
		hasRecord = l.run.stream.holds(seq)
		known := l.opened
		if hasRecord {
			known.Last = l.last
		}
		tail = l.run.stream.tail(seq, known, fallback)
		uncovered = fallback.Last < min(uint64(l.run.stream.purged), tail.Last) || fallback.Last > tail.Last
		return nil
	})
	if err != nil {
		return sink.Tail{}, err
	}
	l.last = max(l.last, tail.Last)
	l.run.reachIf(resumedFromEtcd, !hasRecord && fallback.Last > 0)
	// Repeats are excused only if the stream has lost its record, and also messages that etcd's copy does not cover.
	l.excuse = !hasRecord && uncovered
	l.hadCheckpoint = fallback.Last > 0
	return tail, nil
}

func (l *fakeLog) Append(ctx context.Context, messages []sink.Message) error {
	if len(messages) == 0 {
		return nil
	}
	// It would shut out its successor. An etcd that has gone back in time can bring a term to life again.
	if l.deposed && !l.run.audit.etcdLost {
		l.run.failf("%s writes, although neither the term nor the last record was its own when it read the stream", l.run.host.name)
	}
	var batch []message
	for _, m := range messages {
		stored := message{Entry: sink.Entry{ID: m.ID, Commit: m.Commit, Witness: m.Witness, Clock: m.Clock}}
		if m.ID == "" {
			stored.Record = bytes.Clone(m.Data)
		}
		batch = append(batch, stored)
	}
	if end := &batch[len(batch)-1]; end.Record != nil {
		if l.excuse && l.hadCheckpoint && l.run.progress.Repeats.Load() == 0 {
			l.run.failf("%s may repeat events, and has not said so", l.run.host.name)
		}
		end.orders, end.writer, end.excuse = &l.run.Control, l.run.id, l.excuse
		l.excuse = false
	}
	last := l.last
	if err := l.run.call(ctx, toStream, func() error { return l.run.stream.append(last, batch) }); err != nil {
		return err
	}
	l.last += uint64(len(batch))
	return nil
}
