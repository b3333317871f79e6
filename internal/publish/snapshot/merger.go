package snapshot

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/scan"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

// Stream is where a Merger publishes. It is called by one goroutine at a time.
// Apart from a *RowError, it fails only when ctx ends.
type Stream interface {
	// Read publishes a row, to all or as a part of one consumer's backfill. It returns a *RowError if that row cannot be published.
	Read(ctx context.Context, consumer string, table *row.Table, id position.ReadID, at time.Time, values []row.Value) error
	// Notify publishes a notice.
	Notify(ctx context.Context, id position.ReadID, n event.Notice) error
	// Flush ends a series of reads or notices.
	Flush(ctx context.Context) error
	// Save puts the list on record before any later message.
	Save(ctx context.Context, list record.Snapshots) error
}

// RowError says why a row cannot be published. The snapshot then gives up on the row's table.
type RowError struct{ Err error }

func (e *RowError) Error() string { return e.Err.Error() }
func (e *RowError) Unwrap() error { return e.Err }

// Options describes one run's snapshots.
type Options struct {
	Config config.Config
	// Server is the one whose binlog is being read, and Start the position that it is read from.
	Server source.Server
	Start  position.Position
	// Published holds the transactions of which anything is in the stream.
	Published gtid.Set
	Snapshots record.Snapshots
	// Hides is as in [scan.Secrecy], at the place that the binlog has been read up to. It must be safe for concurrent use.
	Hides func(db, table string, columns ...string) bool
	// Muted says why no notice and no backfill can be published. It is empty if they can.
	Muted  string
	Stream Stream
	Log    *slog.Logger
}

// Merger merges the chunks of one run's snapshots with the binlog, one snapshot after another.
//
// The binlog's goroutine brackets each step with BeginStep and EndStep, and reports the step's
// changes in between. The goroutine of Run brings the chunks, which are published between steps.
type Merger struct {
	secrecy   scan.Secrecy
	selected  filter.Filter
	published gtid.Set // by earlier runs
	muted     string
	stream    Stream
	log       *slog.Logger

	// mu guards the rest. It is held through each step and each chunk, so that neither splits the other.
	mu        sync.Mutex
	snapshots record.Snapshots
	current   record.Snapshot // zero while none runs
	seen      gtid.Set
	place     position.Place // has no File until the server has accepted the position
	xaCommits []xaCommit     // the latest, until SELECT is known to see them
	window    *window        // nil between chunks
	// sinceOpening counts the transactions that were first read after the last window opened.
	sinceOpening uint64
	// table describes the table that is being read. It is nil if DDL has outdated the description.
	table *scan.Table
	// generation counts the times that a description was outdated.
	generation int
	logged     loggedTable
}

type xaCommit struct {
	gtid gtid.GTID
	xid  string
}

// NewMerger returns a Merger that publishes nothing until it is given to Run.
func NewMerger(o Options) *Merger {
	m := &Merger{
		secrecy:   scan.Secrecy{Hides: o.Hides, HashKey: o.Config.Shape.HashKey},
		selected:  selection(o.Config, o.Server),
		published: o.Published,
		muted:     o.Muted,
		stream:    o.Stream,
		log:       o.Log,
		snapshots: o.Snapshots,
		seen:      o.Start.Done.Clone(),
	}
	m.pickNext()
	return m
}

// watermark is a point in the binlog. A source.Watermark is one that covers all that earlier queries can have seen.
type watermark interface {
	Reached(seen gtid.Set, place position.Place) bool
}

// after calls f with the lock held, between two steps, once the binlog has been read up to high.
func (m *Merger) after(ctx context.Context, high watermark, f func() error) error {
	return poll(ctx, func() (bool, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.place.File == "" || !high.Reached(m.seen, m.place) {
			return false, nil
		}
		return true, f()
	})
}

func poll(ctx context.Context, done func() (bool, error)) error {
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if !wait.For(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}

// The methods from here on are called with the lock held.

// pickNext makes the oldest snapshot that is not over the current one, unless one owes a notice.
func (m *Merger) pickNext() {
	m.current = record.Snapshot{}
	for _, s := range m.snapshots {
		if s.Closing != (record.Closing{}) {
			m.current = s // its notice comes before anything of another
			return
		}
		if m.current.ID == "" && !s.State.Over() {
			m.current = s
		}
	}
}

func (m *Merger) save(ctx context.Context) error {
	m.snapshots = m.snapshots.With(m.current)
	return m.stream.Save(ctx, m.snapshots)
}

// outdate drops the chunk in progress, and has the table described again.
func (m *Merger) outdate() {
	m.table = nil
	m.window = nil
	m.generation++
}

// againBytes bounds Scan.Again, which every record repeats.
const againBytes = 32 << 10

// readAgain puts keys on record as ones to be read again. If there are too many, it gives up on the table.
func (m *Merger) readAgain(ctx context.Context, keys ...string) error {
	again := slices.Clone(m.current.Scan.Again)
	for _, key := range keys {
		if !slices.Contains(again, key) {
			again = append(again, key)
		}
	}
	size := 0
	for _, key := range again {
		size += len(key) + len(`"",`)
	}
	switch {
	case size > againBytes:
		return m.endTable(ctx, scan.Refuse("too many rows got new keys meanwhile without being published whole; "+
			"ask for it again when that is over, or have its updates logged with binlog_row_image = FULL and not left out by shape.omit_ops"))
	case len(again) == len(m.current.Scan.Again):
		return nil
	}
	m.current.Scan.Again = again
	return m.save(ctx)
}

// maxFailures bounds the failures that are explained in records. The log has them all.
const maxFailures = 10

// endTable counts the table as done, or as failed if there is a cause.
func (m *Merger) endTable(ctx context.Context, cause error) error {
	s := &m.current
	if cause == nil {
		s.TablesDone++
	} else {
		m.log.Warn("a snapshot gave up on a table", "snapshot", s.ID, "table", s.Table, "error", cause)
		s.TablesFailed++
		if len(s.Failures) < maxFailures {
			s.Failures = append(slices.Clip(s.Failures), api.TableFailure{Table: s.Table, Error: cause.Error()})
		}
	}
	s.CloseTable(cause == nil)
	m.outdate()
	return m.save(ctx)
}

func (m *Merger) tableKey() string { return position.TableKey(m.current.Scan.DB, m.current.Scan.Table) }

// scanning reports whether a table has been started and not ended.
func (m *Merger) scanning() bool { return m.current.Scan.Table != "" }
