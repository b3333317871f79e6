// Package snapshot publishes the rows that tables already hold, between the binlog's transactions.
//
// A table is read in chunks, in the order of a key, each with one plain SELECT:
//
//  1. A window opens, and from then on notes what the binlog does to the table.
//  2. Once the server shows everything that was published before, the chunk is read.
//  3. Once the binlog has been read up to everything that the SELECT can have
//     seen, the chunk is corrected by the window and published.
//
// So each row is published as it is at that point of the stream.
package snapshot

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/mysql/statement"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
)

// Stream is where a Taker publishes. It is called by one goroutine at a time, and fails only when ctx ends.
type Stream interface {
	// Read publishes a row, or returns why that row cannot be.
	Read(ctx context.Context, table *row.Table, id position.ReadID, at time.Time, values []row.Value) (unfit, err error)
	// Flush ends a series of reads.
	Flush()
	// Save puts the list on record before any later message.
	Save(ctx context.Context, list record.Snapshots) error
}

// Options describes one run's snapshots.
type Options struct {
	Config config.Config
	// Server is the one whose binlog is being read, and Start the position that it is read from.
	Server source.Server
	Start  position.Position
	// Published holds the transactions of which anything is in the stream.
	Published gtid.Set
	Snapshots record.Snapshots
	Stream    Stream
	Log       *slog.Logger
}

// Taker takes the snapshots of one run, one after another. The binlog's reader
// brackets each step with Enter and Leave, and in between tells of its changes.
type Taker struct {
	Options

	// mu is held through each step and each chunk, so that neither splits the other.
	mu      sync.Mutex
	current record.Snapshot // zero while none runs
	seen    gtid.Set
	place   position.Place // has no File until the server has accepted the position
	xids    []xaCommit     // the latest, until SELECT is known to see them
	window  *window        // nil between chunks
	// described is the table that is being read, unless DDL has outdated it.
	described *table
	// changes counts that DDL.
	changes int
	watched watched
}

type xaCommit struct {
	gtid gtid.GTID
	xid  string
}

// watched is how the binlog's version of a table relates to the scan.
type watched struct {
	table  *row.Table
	key    []int // nil if a column is missing
	values []row.Value
	tokens tokens
}

// New returns a Taker that reads nothing until Run.
func New(o Options) *Taker {
	t := &Taker{Options: o, seen: o.Start.Done.Clone()}
	t.pick()
	return t
}

// pick makes the oldest snapshot that is not over the current one.
func (t *Taker) pick() {
	t.current = record.Snapshot{}
	if i := slices.IndexFunc(t.Snapshots, func(s record.Snapshot) bool { return !s.State.Over() }); i >= 0 {
		t.current = t.Snapshots[i]
	}
}

func (t *Taker) save(ctx context.Context) error {
	t.Snapshots = t.Snapshots.With(t.current)
	return t.Stream.Save(ctx, t.Snapshots)
}

// Enter waits for the chunk that is being published, if there is one.
func (t *Taker) Enter() { t.mu.Lock() }

// Leave follows Enter once all of a step is published.
func (t *Taker) Leave(step *binlog.Step) {
	defer t.mu.Unlock()
	if t.current.ID == "" {
		return
	}
	if t.place = step.Place; !step.GTID.IsZero() {
		t.seen.Add(step.GTID)
	}
	if step.Kind == binlog.Finished && step.XID != "" {
		const most = 256 // more than can be committing at once
		t.xids = append(t.xids[max(len(t.xids)+1-most, 0):], xaCommit{step.GTID, step.XID})
	}
}

// Abandon follows Enter in place of Leave if the step failed. No chunk follows half a transaction.
func (t *Taker) Abandon() {
	defer t.mu.Unlock()
	t.place = position.Place{}
}

// Watches reports whether Change must hear of a table's rows.
func (t *Taker) Watches(table *row.Table) bool {
	scan := &t.current.Scan
	return scan.Key != nil && scan.Table == table.Name && scan.DB == table.DB
}

// Change notes a row's change, before any message for it is published. published is false if there will be none.
func (t *Taker) Change(ctx context.Context, table *row.Table, before, after []row.Value, published bool) error {
	if !t.Watches(table) {
		return nil
	}
	if t.watched.table != table {
		t.watch(table)
	}
	from, to := t.watched.keyOf(before, nil), t.watched.keyOf(after, before)
	if w := t.window; w != nil {
		if from != "" && from != to {
			w.remove(from)
		}
		if to != "" {
			w.write(to, after, from != to, published)
		}
	}
	// The row may have moved from ahead of the cursor to behind it.
	scan := &t.current.Scan
	if from != "" && to != "" && from != to && (!published || !isWhole(after)) && (!scan.Ended || slices.Contains(scan.Again, from)) {
		return t.readAgain(ctx, to)
	}
	return nil
}

func (t *Taker) watch(table *row.Table) {
	t.watched = watched{table: table}
	if rules := shape.Rules(t.Config.Shape); rules.Hides(table.DB, table.Name, t.current.Scan.Key...) {
		if t.watched.tokens.seal = newSeal(rules.HashKey); rules.HashKey == nil {
			return // no key may go on record, and the table is about to be refused
		}
	}
	for _, name := range t.current.Scan.Key {
		t.watched.key = append(t.watched.key, slices.IndexFunc(table.Columns, func(c row.Column) bool { return c.Name == name }))
	}
	if slices.Contains(t.watched.key, -1) {
		t.watched.key = nil
	}
	// The schema can also change with sql_log_bin = 0.
	if d := t.described; d != nil && !slices.EqualFunc(table.Columns, d.rows.Columns, func(a, b row.Column) bool { return a.Name == b.Name }) {
		t.outdate()
	}
}

// outdate drops the chunk in progress, and has the table described again.
func (t *Taker) outdate() {
	t.described, t.window, t.changes = nil, nil, t.changes+1
}

// keyOf returns the token of an image's key, or nothing without one. A MINIMAL update logs only what it sets, so the rest is in older.
func (w *watched) keyOf(image, older []row.Value) string {
	if image == nil || w.key == nil {
		return ""
	}
	w.values = w.values[:0]
	for _, i := range w.key {
		v := image[i]
		if v.Kind == row.Absent && older != nil {
			v = older[i]
		}
		w.values = append(w.values, v)
	}
	return string(w.tokens.of(w.values))
}

// againBytes bounds Scan.Again, which every record repeats.
const againBytes = 32 << 10

// readAgain puts keys on record as to be read again.
func (t *Taker) readAgain(ctx context.Context, keys ...string) error {
	again, size := slices.Clone(t.current.Scan.Again), 0
	for _, key := range keys {
		if !slices.Contains(again, key) {
			again = append(again, key)
		}
	}
	for _, key := range again {
		size += len(key) + len(`"",`)
	}
	switch {
	case size > againBytes:
		return t.endTable(ctx, refuse("too many rows got new keys meanwhile without being published whole; "+
			"ask for it again when that is over, or have its updates logged with binlog_row_image = FULL and not left out by shape.omit_ops"))
	case len(again) == len(t.current.Scan.Again):
		return nil
	}
	t.current.Scan.Again = again
	return t.save(ctx)
}

// replacesRows reports whether an ALTER can put rows behind the cursor without an event, though the key's definition may end as it was.
func replacesRows(e statement.Effects, key []string) bool {
	return e.ChangesKey || e.BringsRows || slices.ContainsFunc(e.RemovedColumns, func(removed string) bool {
		return slices.ContainsFunc(key, func(name string) bool { return strings.EqualFold(name, removed) })
	})
}

// Statement notes DDL or a TRUNCATE, before its event is published.
func (t *Taker) Statement(ctx context.Context, s binlog.Statement) error {
	scan := &t.current.Scan
	scanned := statement.Table{DB: scan.DB, Name: scan.Table}
	wholeDB := s.Name == "" && s.DB == scan.DB
	if scan.Table == "" || s.Table != scanned && s.From != scanned && !wholeDB {
		return nil
	}
	t.outdate()
	switch {
	case scan.Cursor == "" && scan.Final == "" && !scan.Ended: // nothing is lost by starting over
	case s.Action == statement.Drop:
		return t.endTable(ctx, refuse("it was dropped while it was being read"))
	case s.Action == statement.Alter && replacesRows(s.Effects, scan.Key):
		return t.endTable(ctx, refuse("an ALTER TABLE changed its key or brought other rows while it was being read; ask for it again"))
	case s.Action == statement.Rename:
		return t.endTable(ctx, refuse("it was renamed while it was being read; ask for it again"))
	}
	return nil
}

// maxFailures bounds the failures that are explained in records. The log has them all.
const maxFailures = 10

// endTable counts the table as done, or as failed if there is a cause.
func (t *Taker) endTable(ctx context.Context, cause error) error {
	s := &t.current
	if cause == nil {
		s.TablesDone++
	} else {
		t.Log.Warn("a snapshot gave up on a table", "snapshot", s.ID, "table", s.Table, "error", cause)
		if s.TablesFailed++; len(s.Failures) < maxFailures {
			s.Failures = append(slices.Clip(s.Failures), api.TableFailure{Table: s.Table, Error: cause.Error()})
		}
	}
	s.Table, s.Scan = "", position.Scan{}
	t.outdate()
	return t.save(ctx)
}
