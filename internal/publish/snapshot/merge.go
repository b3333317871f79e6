package snapshot

// This file has the methods that take a chunk from the opening of its window to the stream.

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/scan"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// round is the reading of one chunk. It holds the Merger's state as it was when the window opened.
type round struct {
	window   *window // only for the Merger, under its lock
	table    *scan.Table
	snapshot record.Snapshot
	// The SELECT must see these transactions. xids names the latest XA transactions among them.
	published gtid.Set
	xids      []string
}

// chunk is the rows of one SELECT. See scan.Chunk.
type chunk interface {
	Len() int
	Time() time.Time
	Truncated() bool
	Row(i int) []row.Value
	Key(i int) []byte
	Cursor(i int) []byte
}

// result is what the reader found in a round.
type result struct {
	chunk chunk
	// again is set if the chunk has the rows of keys, and not those after the cursor.
	again bool
	keys  []string
	// exhausted is set if no row followed those of the chunk.
	exhausted bool
	// final is the scan's Final, if that was found in this round.
	final string
	// refusal is why the table could not be read.
	refusal error
}

// openWindow starts a round, unless the table has no description.
func (m *Merger) openWindow() (r round, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.table == nil {
		return round{}, false
	}
	m.window = &window{}
	m.sinceOpening = 0
	r = round{window: m.window, table: m.table, snapshot: m.current, published: m.seen.Union(m.published)}
	for _, commit := range m.xaCommits {
		r.xids = append(r.xids, commit.xid)
	}
	return r, true
}

// transactionsSinceOpening returns how many transactions are known to follow those that the round's SELECT must see.
func (m *Merger) transactionsSinceOpening() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sinceOpening
}

// markVisible notes that SELECT sees a set of transactions, so that later rounds need not wait for its XA commits.
func (m *Merger) markVisible(visible gtid.Set) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.xaCommits = slices.DeleteFunc(m.xaCommits, func(commit xaCommit) bool { return visible.Contains(commit.gtid) })
}

// merge closes the window once the binlog has reached high. It then publishes the chunk or returns the
// result's refusal. If DDL or a cascade has outdated the chunk, or the window has overflowed, it does neither, and merged is false.
func (m *Merger) merge(ctx context.Context, high watermark, r round, res result) (merged bool, err error) {
	err = m.after(ctx, high, func() error {
		outdated := m.window != r.window || r.window.overflowed() || r.window.cascadedInto(res.chunk)
		m.window = nil
		switch {
		case outdated:
			return nil
		case res.refusal != nil:
			return res.refusal
		}
		merged = true
		publish := m.publishNext
		if res.again {
			publish = m.publishAgain
		}
		return errors.Join(publish(ctx, r, res), m.stream.Flush(ctx))
	})
	return merged, err
}

// maxToken bounds the keys in ids and records. NATS would refuse a message with a much longer one, again and again, and
// so stop the live events. Any key that InnoDB indexes whole is shorter, but a key on a prefix holds all of its column.
const maxToken = 8 << 10

var errLongKey = scan.Refuse("a row's key is longer than %d KiB; give the table a shorter primary key", maxToken*3/4>>10)

// lastCursor returns the cursor of a chunk's last row.
func lastCursor(c chunk) (string, error) {
	token := c.Cursor(c.Len() - 1)
	if len(token) > maxToken {
		return "", errLongKey
	}
	return string(token), nil
}

// The methods from here on are called with the lock held.

// publishNext publishes the rows after the cursor, and moves the cursor past them.
func (m *Merger) publishNext(ctx context.Context, r round, res result) error {
	c, w := res.chunk, r.window
	progress := &m.current.Scan
	cursor, err := nextCursor(c, progress.Cursor)
	if err != nil {
		return err
	}
	if res.final != "" {
		progress.Final = res.final
		if err := m.save(ctx); err != nil {
			return err
		}
	}
	// These must be on record before any id takes the cursor past them.
	if err := m.readAgain(ctx, w.unknownKeys(c)...); err != nil || !m.scanning() {
		return err
	}
	for _, key := range progress.Again { // they are published when they are read again, and not now
		w.put(key, entry{state: unknown})
	}

	id := position.ReadID{Snapshot: m.current.ID, Table: m.tableKey()}
	cursorInID := true // no row was skipped after the last one to be published
	for i := range c.Len() {
		e := w.entryOf(c, i)
		cursorInID = e.publishable()
		if !e.publishable() {
			continue
		}
		id.Key = c.Cursor(i)
		if err := m.publish(ctx, r, id, c.Time(), e.apply(c.Row(i))); err != nil || !m.scanning() {
			return err
		}
	}
	progress.Cursor = cursor
	progress.Ended = res.exhausted
	if cursorInID && !progress.Ended && m.current.Error == "" {
		return nil
	}
	return m.saveProgress(ctx)
}

// nextCursor returns where a chunk leaves the cursor.
func nextCursor(c chunk, cursor string) (string, error) {
	if c.Len() == 0 {
		return cursor, nil
	}
	next, err := lastCursor(c)
	if err == nil && next == cursor {
		return "", scan.Refuse("the source does not compare its keys as it orders them; add a unique key of another type")
	}
	return next, err
}

// publishAgain publishes the rows that were read again, and strikes off the keys that need no further read.
func (m *Merger) publishAgain(ctx context.Context, r round, res result) error {
	c, w := res.chunk, r.window
	id := position.ReadID{Snapshot: m.current.ID, Table: m.tableKey(), Again: true}
	var found []string
	for i := range c.Len() {
		key := string(c.Key(i))
		found = append(found, key)
		e := w.keys[key]
		// The collation may match a key with other bytes. That key is on the list itself if it needs to be read.
		if !slices.Contains(res.keys, key) || !e.publishable() {
			continue
		}
		id.Key = []byte(key)
		if err := m.publish(ctx, r, id, c.Time(), e.apply(c.Row(i))); err != nil || !m.scanning() {
			return err
		}
	}
	progress := &m.current.Scan
	progress.Again = slices.DeleteFunc(slices.Clone(progress.Again), func(key string) bool {
		e := w.keys[key]
		if !slices.Contains(res.keys, key) || e.state == unknown {
			return false
		}
		// A key that was not found has no row, unless the chunk was cut short or a row took the key after the SELECT.
		return slices.Contains(found, key) || !c.Truncated() && !e.arrived
	})
	return m.saveProgress(ctx)
}

// publish publishes a row, or gives up on the table if the row cannot be published.
func (m *Merger) publish(ctx context.Context, r round, id position.ReadID, at time.Time, values []row.Value) error {
	if len(id.Key) > maxToken {
		return m.endTable(ctx, errLongKey)
	}
	id.N = m.current.Rows + 1
	err := m.stream.Read(ctx, m.current.For, r.table.Schema, id, at, values)
	if rowErr, ok := errors.AsType[*RowError](err); ok {
		return m.endTable(ctx, rowErr.Err)
	}
	m.current.Rows = id.N
	return err
}

// saveProgress puts on record what the ids do not show. It ends the table if nothing is left to read.
func (m *Merger) saveProgress(ctx context.Context) error {
	m.current.Error = ""
	if progress := &m.current.Scan; progress.Ended && len(progress.Again) == 0 {
		return m.endTable(ctx, nil)
	}
	return m.save(ctx)
}
