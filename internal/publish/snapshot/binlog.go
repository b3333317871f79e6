package snapshot

// This file has the methods that the binlog's goroutine calls. BeginStep takes the lock, and the others need it held.

import (
	"context"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/scan"
	"github.com/binlogd/binlogd/internal/mysql/statement"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/cascade"
)

// BeginStep waits for the chunk that is being published, if there is one. No other is published until the step ends.
func (m *Merger) BeginStep() { m.mu.Lock() }

// EndStep follows BeginStep once all of the step is published.
func (m *Merger) EndStep(step *binlog.Step) {
	defer m.mu.Unlock()
	if m.current.ID == "" {
		return
	}
	m.place = step.Place
	if !step.GTID.IsZero() {
		m.seen.Add(step.GTID)
	}
	if (step.Kind == binlog.Finished || step.Kind == binlog.Prepared) && !m.published.Contains(step.GTID) {
		m.sinceOpening++
	}
	if step.Kind == binlog.Finished && step.XID != "" {
		const most = 256 // more than can be committing at once
		m.xaCommits = append(m.xaCommits[max(len(m.xaCommits)+1-most, 0):], xaCommit{step.GTID, step.XID})
	}
}

// AbortStep follows BeginStep in place of EndStep if the step failed. It sees to it that no chunk follows half a transaction.
func (m *Merger) AbortStep() {
	defer m.mu.Unlock()
	m.place = position.Place{}
}

// Watches reports whether Change must be told of a table's rows.
func (m *Merger) Watches(table *row.Table) bool {
	progress := &m.current.Scan
	return progress.Key != nil && progress.Table == table.Name && progress.DB == table.DB
}

// Change notes a row's change, before any message for it is published. published is false if there will be none.
func (m *Merger) Change(ctx context.Context, table *row.Table, before, after []row.Value, published bool) error {
	if !m.Watches(table) {
		return nil
	}
	if m.logged.table != table {
		m.watch(table)
	}
	from := m.logged.keyOf(before, nil)
	to := m.logged.keyOf(after, before)
	if w := m.window; w != nil {
		if from != "" && from != to {
			w.remove(from)
		}
		if to != "" {
			w.write(to, after, from != to, published)
		}
	}
	// A row that is still to be read may have moved from ahead of the cursor to behind it.
	// Unless this change publishes all of the row, its new key must be read again.
	rekeyed := from != "" && to != "" && from != to
	if !rekeyed || published && isWhole(after) {
		return nil
	}
	if progress := &m.current.Scan; !progress.Ended || slices.Contains(progress.Again, from) {
		return m.readAgain(ctx, to)
	}
	return nil
}

// Cascade notes what a foreign key has done, before any notice of it is published.
func (m *Merger) Cascade(ctx context.Context, e cascade.Effect) error {
	progress := &m.current.Scan
	if progress.Key == nil || e.Table != (statement.Table{DB: progress.DB, Name: progress.Table}) {
		return nil
	}
	if slices.ContainsFunc(e.Set, func(t cascade.Term) bool { return slices.Contains(progress.Key, t.Name) }) {
		return m.endTable(ctx, scan.Refuse("a foreign key has changed keys of its rows while it was being read; ask for it again"))
	}
	if m.window == nil || e.Where == nil { // the notice then says that the table is stale, whatever the chunk holds
		return nil
	}
	var columns []int
	var values []row.Value
	for _, t := range e.Where {
		columns = append(columns, slices.IndexFunc(m.table.Schema.Columns, func(c row.Column) bool { return c.Name == t.Name }))
		values = append(values, t.Value)
	}
	if slices.Contains(columns, -1) {
		m.outdate()
		return nil
	}
	m.window.cascade(columns, values)
	return nil
}

// loggedTable finds the scan's key in the rows of the table as the binlog has it.
type loggedTable struct {
	table  *row.Table
	key    []int // nil if a column is missing
	values []row.Value
	tokens *scan.Tokens
}

// watch prepares for the rows of another version of the table.
func (m *Merger) watch(table *row.Table) {
	m.logged = loggedTable{table: table, tokens: scan.NewTokens(nil)}
	if m.secrecy.Hides(table.DB, table.Name, m.current.Scan.Key...) {
		if m.secrecy.HashKey == nil {
			return // no key may go on record, and the table is about to be refused
		}
		m.logged.tokens = scan.NewTokens(m.secrecy.HashKey)
	}
	for _, name := range m.current.Scan.Key {
		m.logged.key = append(m.logged.key, slices.IndexFunc(table.Columns, func(c row.Column) bool { return c.Name == name }))
	}
	if slices.Contains(m.logged.key, -1) {
		m.logged.key = nil
	}
	// Under sql_log_bin = 0, the columns can change without any DDL in the binlog.
	sameName := func(a, b row.Column) bool { return a.Name == b.Name }
	if m.table != nil && !slices.EqualFunc(table.Columns, m.table.Schema.Columns, sameName) {
		m.outdate()
	}
}

// keyOf returns the token of an image's key, or "" without an image or a key.
// A MINIMAL update logs only what it sets, so the rest of the key is taken from older.
func (t *loggedTable) keyOf(image, older []row.Value) string {
	if image == nil || t.key == nil {
		return ""
	}
	t.values = t.values[:0]
	for _, i := range t.key {
		v := image[i]
		if v.Kind == row.Absent && older != nil {
			v = older[i]
		}
		t.values = append(t.values, v)
	}
	return string(t.tokens.Of(t.values))
}

// Statement notes DDL or a TRUNCATE, before its event is published.
func (m *Merger) Statement(ctx context.Context, s binlog.Statement) error {
	progress := &m.current.Scan
	scanned := statement.Table{DB: progress.DB, Name: progress.Table}
	wholeDB := s.Name == "" && s.DB == progress.DB
	if !m.scanning() || s.Table != scanned && s.From != scanned && !wholeDB {
		return nil
	}
	m.outdate()
	switch {
	case progress.Cursor == "" && progress.Final == "" && !progress.Ended: // nothing is lost by starting over
	case s.Action == statement.Drop:
		return m.endTable(ctx, scan.Refuse("it was dropped while it was being read"))
	case s.Action == statement.Alter && replacesRows(s.Effects, progress.Key):
		return m.endTable(ctx, scan.Refuse("an ALTER TABLE changed its key or brought other rows while it was being read; ask for it again"))
	case s.Action == statement.Rename:
		return m.endTable(ctx, scan.Refuse("it was renamed while it was being read; ask for it again"))
	}
	return nil
}

// replacesRows reports whether an ALTER can put rows behind the cursor without
// an event. That can happen even if the key ends up defined as it was before.
func replacesRows(e statement.Effects, key []string) bool {
	return e.ChangesKey || e.BringsRows || slices.ContainsFunc(e.RemovedColumns, func(removed string) bool {
		return slices.ContainsFunc(key, func(name string) bool { return strings.EqualFold(name, removed) })
	})
}
