package snapshot

// This file has the methods by which the reader takes a snapshot from stage to stage. Each takes the lock.
// Those with a watermark first wait for the binlog to reach it.

import (
	"context"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/mysql/scan"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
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

// startTable makes a table the one that is being read.
func (m *Merger) startTable(table source.Table) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current.Last = position.TableKey(table.DB, table.Name)
	m.current.Table = table.String()
	m.current.Scan = position.Scan{DB: table.DB, Table: table.Name}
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

// finish ends the snapshot as done or failed, and moves on to the next.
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
		err := m.save(ctx)
		m.pickNext()
		return err
	})
}
