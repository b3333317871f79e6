package writer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/sink"
)

// Log is the stream, as [sink.Log] gives it.
type Log interface {
	Tail(ctx context.Context, fallback sink.Extent) (sink.Tail, error)
	TailFrom(ctx context.Context, first uint64, fallback sink.Extent) (sink.Tail, error)
	Extent(ctx context.Context) (sink.Extent, error)
	Append(ctx context.Context, messages []sink.Message) error
	StoreObject(ctx context.Context, object sink.Object) error
	Record(data []byte) sink.Message
	Last() uint64
	Limits() sink.Limits
}

// ErrNoSession means that a run needs etcd, and that the replica has no session with it.
var ErrNoSession = errors.New("there is no session with etcd, and the stream's last record is not this replica's")

// Term is the environment's part of etcd during one term of leadership.
// Confirm and SaveCheckpoint fail with [election.ErrNotLeader] once the term is over, and with [ErrNoSession].
type Term interface {
	Confirm(ctx context.Context) error
	SaveCheckpoint(ctx context.Context, c record.Checkpoint) error
	// OfferCheckpoint does not wait. The last one offered is saved when etcd allows.
	OfferCheckpoint(c record.Checkpoint)
	// RestoreControl stores c, unless etcd has newer orders.
	RestoreControl(ctx context.Context, c record.Control) error
	// SessionLost reports whether this replica knows that its lease is gone.
	SessionLost() bool
}

// Options describes a run.
type Options struct {
	Log  Log
	Term Term
	Now  func() time.Time
	// Checkpoint is etcd's copy of the position, or nil. It must have been read before Log was opened.
	// Otherwise it could be ahead of the log, and that would look like damage to the stream.
	Checkpoint *record.Checkpoint
	// Control holds the orders that the run is to follow.
	Control record.Control
	Node    string
	// ID tells this process from any other.
	ID string
	// Selection is the digest of the settings that choose what is published.
	Selection string
	// Live is called once the run has stored its position in the stream, and after a takeover in etcd too.
	Live     func()
	Progress *progress.Tracker
	Logger   *slog.Logger
}

// Writer is the writing half of one run. It is for one goroutine.
type Writer struct {
	Options
	start record.Start
	// created tells the stream from an earlier one of the same name.
	created time.Time
	// own is set if the stream's last record was this process's. No rival has written since, so the run needs no etcd.
	own bool
	// moved is set if an order has changed the position that the run started from.
	moved bool

	// record is what the next record will say. Its position covers only what the stream has acknowledged.
	record record.Record
	// recordSeq is where the last record begins, and recordSize is its size before any compression.
	recordSeq  uint64
	recordSize int
	// checkedSeq is what recordSeq was at the last check of the stream.
	checkedSeq uint64
	unrecorded unrecorded
	listing    listing

	// unsaved is set while etcd's copy is out of date. savedAt is when the run last made one.
	unsaved bool
	savedAt time.Time
	// unlisted is set while it lacks hidden columns, which the status takes from there.
	unlisted bool

	// streaming is set from Begin until the run finishes. Events may follow a record that is written meanwhile.
	streaming bool
	// backlog is what the source had when the run began. Until that is published, a heartbeat only means that the
	// server is skipping ahead.
	backlog gtid.Set
	// lastCommit is the time of the last transaction that this run has read.
	lastCommit time.Time

	fenced, live, appendFailed bool
	messages                   []sink.Message // reused for each batch
}

// unrecorded is what has happened since the last record.
type unrecorded struct {
	messages, bytes int
	moved           bool
	// urgent means that a record must come before any other message.
	urgent bool
}

// Run resumes from the stream, calls work, and then records where work stopped. It returns work's error.
//
// If the stream has newer orders than o.Control, Run only puts them back into etcd. The next run will follow them.
func Run(ctx context.Context, o Options, work func(context.Context, *Writer) error) error {
	w := &Writer{Options: o}
	if o.Checkpoint != nil {
		o.Progress.AddIncidents(o.Checkpoint.Incidents...)
	}
	if err := w.resume(ctx); err != nil {
		return err
	}
	if w.record.Control.Rev > o.Control.Rev {
		return fault.In(fault.Etcd, o.Term.RestoreControl(ctx, w.record.Control))
	}
	err := work(ctx, w)
	w.finish(ctx, err)
	return err
}

// resume works out the position, and applies the orders to it.
func (w *Writer) resume(ctx context.Context) error {
	tail, err := w.readTail(ctx)
	if err != nil {
		return StreamError(ctx, err)
	}
	w.start, err = record.Resume(tail, w.Checkpoint)
	lost := errors.Is(err, record.ErrLost)
	if err != nil && !lost {
		return fault.In(fault.NATS, err)
	}
	w.own = w.start.Seq != 0 && w.start.Record.Writer == w.ID
	if !w.own && w.Term.SessionLost() {
		return fault.In(fault.Etcd, ErrNoSession)
	}
	w.created = tail.Created
	w.record = w.start.Record
	w.recordSeq = w.start.Seq

	hasNewOrders := w.record.Control.Rev < w.Control.Rev
	w.moved = w.record.ApplyOrders(w.Control)
	if lost && w.record.Position == nil {
		return fault.Halt(fault.NATS, "%w. Go on with `binlogd position set TIME`, from a time that every consumer had reached. "+
			"In place of a time, earliest repeats all that the source keeps, and latest passes over what was not published", err)
	}
	w.record.LastPublished = w.start.LastPublished
	if w.moved {
		w.record.LastPublished = gtid.GTID{}
	}
	// While the source is idle, AsOf moves on in etcd's copy without a record.
	if c := w.Checkpoint; c != nil && w.start.Damage == "" && c.AsOf.After(w.record.AsOf) {
		w.record.AsOf = c.AsOf
	}
	w.unrecorded.urgent = hasNewOrders || w.start.Seq == 0 || w.start.Damage != ""

	reading := progress.Reading{AsOf: w.record.AsOf, At: w.Progress.Reading().At, Snapshots: w.record.Snapshots}
	if pos := w.record.Position; pos != nil {
		reading.Position = pos.Summary()
	}
	w.Progress.SetReading(reading)
	return nil
}

// readTail reads the stream from the start of its last whole record.
func (w *Writer) readTail(ctx context.Context) (sink.Tail, error) {
	var saved sink.Extent
	if c := w.Checkpoint; c != nil {
		saved = sink.Extent{Created: c.Stream, Last: c.Seq}
	}
	tail, err := w.Log.Tail(ctx, saved)
	if err != nil || len(tail.Entries) == 0 {
		return tail, err
	}
	if first, isPart := record.WholeFrom(tail.Entries[0].Record); isPart {
		return w.Log.TailFrom(ctx, first, saved)
	}
	return tail, nil
}

// Record returns what the next record would say. Its position is nil before an environment's first run, and must
// not be changed.
func (w *Writer) Record() record.Record { return w.record }

// Fenced reports whether the run has written its first record.
func (w *Writer) Fenced() bool { return w.fenced }

// Source is what a run has settled with the server that it reads.
type Source struct {
	// Position is the record's, as this server can go on from it.
	Position  position.Position
	ServerID  uint32
	Snapshots record.Snapshots
	Descent   record.Descent
	Drift     record.Drift
	Skips     record.Skips
	// Executed is all that the server had committed when the run connected.
	Executed gtid.Set
	// Rewound means that the server will send the record's LastPublished transaction again.
	Rewound bool
}

// Begin must precede Write. Call it only once the server is shown to have the position's history.
func (w *Writer) Begin(s Source) {
	// Without a record, a run that halts at once would make each retry begin another lineage.
	if old := w.record.Position; old != nil && old.Definitions.Lineage != s.Position.Definitions.Lineage {
		w.unrecorded.urgent = true
	}
	w.record.Position = &s.Position
	w.record.ServerID = s.ServerID
	w.record.Snapshots = s.Snapshots
	w.setDescent(s.Descent)
	w.record.Drift = s.Drift
	w.record.Skips = s.Skips
	w.backlog = s.Executed.Minus(s.Position.Done)
	w.streaming = true
	w.dropContact()
	if !s.Rewound {
		w.adoptSelection()
	}
}

// adoptSelection makes the records name this run's settings. Until then they name the crashed leader's, and so tell
// a further successor what this run was told.
func (w *Writer) adoptSelection() {
	w.record.LastPublished = gtid.GTID{}
	w.record.Selection = w.Selection
}

// finish records where the run ended, as far as NATS and etcd still allow.
func (w *Writer) finish(ctx context.Context, cause error) {
	reading := w.Progress.Reading()
	reading.Flowing = false
	w.Progress.SetReading(reading)

	w.streaming = false
	w.listing.spent = 0
	// A run that is retried every second, and never gets anywhere, must not fill etcd.
	gotNowhere := w.appendFailed && !w.live && !w.moved && w.start.Seq != 0
	err := w.writeLastRecord(ctx, cause)
	// A run that halts at its first transaction has reported no batch, and an order that ends the halt starts from the reading.
	if pos := w.record.Position; w.fenced && pos != nil {
		reading.Position = pos.Summary()
		w.Progress.SetReading(reading)
	}
	switch {
	case !w.fenced || gotNowhere:
	case cause == nil && !w.Term.SessionLost(): // the term may end next
		err = errors.Join(err, w.saveCheckpoint(ctx))
	default:
		w.Term.OfferCheckpoint(w.checkpoint())
	}
	if err != nil {
		w.Logger.Debug("the run's end was not recorded", "error", err)
	}
}

// writeLastRecord ends the run with a record if there is anything to say. A run that never reached the source
// writes one only if the stream needs it.
func (w *Writer) writeLastRecord(ctx context.Context, cause error) error {
	isFirstRun := w.start.Record.Position == nil && !w.moved
	switch {
	case ctx.Err() != nil || w.appendFailed:
	case w.fenced:
		if w.unrecorded.moved || w.canListAgain() {
			return w.writeRecord(ctx)
		}
	case isFirstRun && w.record.Contact == nil && fault.Of(cause).Component != fault.Decode:
		// source.start applies again next time. But a halt on a transaction needs a position to skip it from.
	case w.unrecorded.urgent || w.Now().Sub(w.record.Time) >= w.refreshEvery():
		return w.fence(ctx)
	}
	return nil
}

// StreamError marks an error from package sink with what can be done about it.
func StreamError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount): // the account may be this replica's alone
		return &fault.Error{Component: fault.NATS, Halt: true, Local: true, Err: err}
	case errors.Is(err, sink.ErrUnfit), errors.Is(err, sink.ErrFull):
		return fault.Halt(fault.NATS, "%w", err)
	case errors.Is(err, sink.ErrFenced), errors.Is(err, sink.ErrChanged):
		return fault.In(fault.NATS, err)
	}
	return fault.Unreachable(fault.NATS, fmt.Errorf("NATS: %w", err))
}
