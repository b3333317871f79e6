package snapshot

// This file has the methods by which the reader takes a snapshot from stage to stage. Each takes the lock.
// Those with a watermark first wait for the binlog to reach it.

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/scan"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/pkg/event"
)

// snapshot returns the current snapshot, which has no ID if none is left.
func (m *Merger) snapshot() record.Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.current
}

// catchUp only waits.
func (m *Merger) catchUp(ctx context.Context, high watermark) error {
	return m.after(ctx, high, func() error { return nil })
}

// noteUnseen keeps the first report of where tables may be hidden from the account. It goes on record with the next save.
func (m *Merger) noteUnseen(unseen string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current.Unseen == "" {
		m.current.Unseen = unseen
	}
}

// begin makes a queued snapshot a running one.
func (m *Merger) begin(ctx context.Context, high watermark, tables int, rowsEstimate uint64) error {
	return m.after(ctx, high, func() error {
		s := &m.current
		s.State = api.Running
		s.Started = time.Now().UTC()
		s.TablesTotal = tables
		s.RowsEstimate = rowsEstimate
		s.Error = ""
		m.log.Info("a snapshot has begun", "snapshot", s.ID, "tables", tables)
		return m.save(ctx)
	})
}

// startTable makes a table the one that is being read. last is as in a record.
func (m *Merger) startTable(table plannedTable, last string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current.Reached, m.current.Last = table.turn, last
	m.current.Table = table.String()
	m.current.Scan = position.Scan{DB: table.DB, Table: table.Name}
}

// announce publishes the notice that is due, if any: of the table that has ended, or of one that has yet to be read.
// It is called between steps only, unlike what ends a table.
func (m *Merger) announce(ctx context.Context) error {
	return m.after(ctx, anywhere{}, func() error {
		s := &m.current
		n := event.Notice{Snapshot: s.ID, For: s.For, From: s.From, To: s.To}
		id := position.ReadID{Snapshot: s.ID, N: s.Rows, Again: true}
		switch closing := s.Closing; {
		case closing != record.Closing{}:
			n.Notice, n.DB, n.Table, n.Complete = event.SnapshotEnd, closing.DB, closing.Table, &closing.Complete
			id.Key = []byte(record.EndKey)
			s.Closing = record.Closing{}
		case m.scanning() && !s.Begun && s.Scan.Order == "" && m.muted == "":
			if err := m.save(ctx); err != nil { // the id does not say which table has begun
				return err
			}
			n.Notice, n.DB, n.Table = event.SnapshotBegin, s.Scan.DB, s.Scan.Table
			id.Key = []byte(record.BeginKey)
			s.Begun = true
		default:
			return nil
		}
		if m.muted != "" {
			return m.save(ctx)
		}
		m.snapshots = m.snapshots.With(*s)
		id.Table = position.TableKey(n.DB, n.Table)
		return errors.Join(m.stream.Notify(ctx, id, n), m.stream.Flush(ctx))
	})
}

// anywhere is a watermark that has always been reached.
type anywhere struct{}

func (anywhere) Reached(gtid.Set, position.Place) bool { return true }

// moveOn leaves a snapshot that is over, and whose notices are all published.
func (m *Merger) moveOn() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pickNext()
}

// othersWait reports whether a snapshot is queued behind the current one.
func (m *Merger) othersWait() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.snapshots, func(s record.Snapshot) bool { return s.ID != m.current.ID && !s.State.Over() })
}

// abandon fails the whole snapshot.
func (m *Merger) abandon(ctx context.Context, why string) error {
	return m.after(ctx, anywhere{}, func() error {
		m.log.Error("a snapshot has failed", "snapshot", m.current.ID, "by", m.current.By, "error", why)
		m.current.End(api.Failed, why, time.Now())
		m.outdate()
		return m.save(ctx)
	})
}

// description is the outcome of looking up the table that is being read.
type description struct {
	name       source.Table
	generation int // the Merger's, from before the look-up
	// One of these is set by the look-up.
	table   *scan.Table
	refusal error
}

// needsDescription returns a description to fill in, unless the Merger has one or is reading no table.
func (m *Merger) needsDescription() (d description, needed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := source.Table{DB: m.current.Scan.DB, Name: m.current.Scan.Table}
	return description{name: name, generation: m.generation}, m.table == nil && m.scanning()
}

// setDescription adopts a description or returns its refusal. It does neither if DDL has outdated the description.
func (m *Merger) setDescription(ctx context.Context, high watermark, d description) error {
	return m.after(ctx, high, func() error {
		progress := &m.current.Scan
		switch {
		case m.generation != d.generation:
			return nil
		case d.refusal != nil:
			return d.refusal
		case progress.Order != d.table.Order && progress.Cursor != "":
			return scan.Refuse("its key, or how that is hidden, was changed while it was being read; ask for it again")
		}
		m.table = d.table
		m.logged = loggedTable{}
		if progress.Order == d.table.Order {
			return nil
		}
		*progress = position.Scan{DB: progress.DB, Table: progress.Table, Key: d.table.KeyNames, Order: d.table.Order}
		return m.save(ctx)
	})
}

// failTable gives up on the table, unless the binlog has already done so for a better reason.
func (m *Merger) failTable(ctx context.Context, high watermark, cause error) error {
	return m.after(ctx, high, func() error {
		if !m.scanning() {
			return nil
		}
		// A copy learns from this that a table which is gone has no rows.
		if m.current.For != "" && m.current.Scan.Order == "" && errors.Is(cause, scan.ErrGone) {
			cause = nil
		}
		return m.endTable(ctx, cause)
	})
}

// stall drops the chunk in progress, and puts on record what the snapshot is waiting for.
func (m *Merger) stall(ctx context.Context, why string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.window = nil
	if m.current.Error != "" || m.place.File == "" {
		return nil
	}
	m.log.Warn("a snapshot is waiting", "snapshot", m.current.ID, "error", why)
	m.current.Error = why
	return m.save(ctx)
}

// finish ends the snapshot as done or failed.
func (m *Merger) finish(ctx context.Context, high watermark) error {
	return m.after(ctx, high, func() error {
		s := &m.current
		why := whyIncomplete(*s)
		s.TablesTotal = max(s.TablesTotal, s.TablesDone+s.TablesFailed)
		if why == "" {
			s.End(api.Done, "", time.Now())
			m.log.Info("a snapshot has ended", "snapshot", s.ID, "state", s.State, "rows", s.Rows)
			m.snapshots = supersede(m.snapshots, s.SnapshotRequest, m.selected)
		} else {
			s.End(api.Failed, why, time.Now())
			m.log.Error("a snapshot has failed", "snapshot", s.ID, "state", s.State, "rows", s.Rows, "by", s.By, "error", why)
		}
		return m.save(ctx)
	})
}
