package snapshot

import (
	"context"
	"slices"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
)

// againRows is how many keys one SELECT reads again.
const againRows = 64

// round reads and publishes one chunk: the next rows, or some of those to be
// read again. If DDL gets in the way, it does nothing.
func (r *reader) round(ctx context.Context, again bool) error {
	if err := r.describe(ctx); err != nil {
		return err
	}
	w := &window{}
	r.mu.Lock()
	t, s, published, xids := r.described, r.current, r.seen.Union(r.Published), r.xids
	if t != nil {
		r.window = w
	}
	r.mu.Unlock()
	if t == nil {
		return nil
	}

	var keys []string
	if again {
		keys = s.Scan.Again[:min(len(s.Scan.Again), r.limit, againRows)]
	}
	query, err := r.query(t, s, keys)
	if err != nil {
		return err
	}
	if err := r.awaitVisible(ctx, published, xids); err != nil {
		return err
	}
	var final string
	failure := r.read(ctx, &r.chunk, t, query)
	if failure == nil && !again && s.Scan.Final == "" && !r.exhausted() {
		final, failure = r.lastKey(ctx, t, s.SnapshotRequest)
	}
	if failure != nil && !isRefusal(failure) {
		return failure
	}
	return r.caughtUp(ctx, func() error {
		outdated := r.window != w || w.overflowed()
		switch r.window = nil; {
		case outdated:
			return nil
		case failure != nil:
			return failure
		case again:
			return r.publishAgain(ctx, w, keys)
		}
		return r.publishNext(ctx, w, final)
	})
}

// awaitVisible returns once a SELECT sees all that was published.
func (r *reader) awaitVisible(ctx context.Context, published gtid.Set, commits []xaCommit) error {
	var xids []string
	for _, x := range commits {
		xids = append(xids, x.xid)
	}
	visible, err := r.conn.Visibility(published, xids)
	if err == nil {
		err = poll(ctx, visible)
	}
	if err == nil {
		r.mu.Lock()
		r.xids = slices.DeleteFunc(slices.Clone(r.xids), func(x xaCommit) bool { return published.Contains(x.gtid) })
		r.mu.Unlock()
	}
	return err
}

// read fills c, and leaves the reader with a connection that can be used.
func (r *reader) read(ctx context.Context, c *chunk, t *table, query string) error {
	if err := judge(c.read(r.conn, t, query)); err != nil || !c.cut {
		return err
	}
	r.hangUp()
	return r.connect(ctx)
}

// exhausted reports whether no row followed those of the chunk.
func (r *reader) exhausted() bool { return r.chunk.rows < r.limit && !r.chunk.cut }

// lastKey returns the token of the last key that a request has now, if it has any.
func (r *reader) lastKey(ctx context.Context, t *table, request api.SnapshotRequest) (string, error) {
	within, err := t.within(request)
	if err != nil {
		return "", err
	}
	var last chunk
	if err := r.read(ctx, &last, t, t.queryLast(within)); err != nil || last.rows == 0 {
		return "", err
	}
	return r.storedToken(&last, 0)
}

// maxToken bounds the keys in ids and records: NATS would refuse the message, again and again, and so stop
// the live events. Any key that InnoDB indexes whole is shorter, but one on a prefix holds all of its column.
const maxToken = 8 << 10

// storedToken returns row i's key as a cursor.
func (r *reader) storedToken(c *chunk, i int) (string, error) {
	token := r.tokens.of(c.storedKey(i))
	if len(token) > maxToken {
		return "", errLongKey
	}
	return string(token), nil
}

var errLongKey = refuse("a row's key is longer than %d KiB; give the table a shorter primary key", maxToken*3/4>>10)

// describe makes sure of r.described, unless DDL comes meanwhile.
func (r *reader) describe(ctx context.Context) error {
	r.mu.Lock()
	known, changes, scan := r.described != nil, r.changes, r.current.Scan
	r.mu.Unlock()
	if known || scan.Table == "" {
		return nil
	}
	name := source.Table{DB: scan.DB, Name: scan.Table}
	t, failure := describe(r.conn, shape.Rules(r.Config.Shape), name)
	if failure == nil && r.sight.HidesColumns(name) {
		failure = refuse("the account may not read all of it, since grants on columns do not show whether it has invisible ones; " +
			"grant the account SELECT or REFERENCES on the whole table")
	}
	if failure != nil && !isRefusal(failure) {
		return failure
	}
	return r.caughtUp(ctx, func() error {
		scan := &r.current.Scan
		switch {
		case r.changes != changes:
			return nil
		case failure != nil:
			return failure
		case scan.Order != t.order() && scan.Cursor != "":
			return refuse("its key, or how that is hidden, was changed while it was being read; ask for it again")
		}
		r.tokens.seal = newSeal(t.sealKey)
		if r.described, r.watched = t, (watched{}); scan.Order == t.order() {
			return nil
		}
		*scan = position.Scan{DB: scan.DB, Table: scan.Table, Key: t.keyNames(), Order: t.order()}
		return r.save(ctx)
	})
}

// query reads keys if there are any, and otherwise what follows the cursor.
func (r *reader) query(t *table, s record.Snapshot, keys []string) (string, error) {
	within, err := t.within(s.SnapshotRequest)
	if err != nil {
		return "", err
	}
	ahead, err := t.ahead(&r.tokens, s.Scan)
	if err != nil {
		return "", err
	}
	if len(keys) == 0 {
		return t.query(r.limit, within, ahead), nil
	}
	// Those ahead of the cursor are left to it.
	among, err := t.among(&r.tokens, keys)
	return t.query(len(keys), within, among, "NOT "+ahead), err
}

// keyOf returns the token that the binlog gives for a row of the chunk. It is valid until the next token.
func (r *reader) keyOf(i int) []byte {
	var buf [4]row.Value
	key, values := buf[:0], r.chunk.row(i)
	for _, part := range r.chunk.table.key {
		key = append(key, values[part.at])
	}
	return r.tokens.of(key)
}

// publishNext takes the scan's Final too, if that was found with this chunk.
func (r *reader) publishNext(ctx context.Context, w *window, final string) (err error) {
	c, scan := &r.chunk, &r.current.Scan
	cursor := scan.Cursor
	if c.rows > 0 {
		if cursor, err = r.storedToken(c, c.rows-1); err != nil {
			return err
		} else if cursor == scan.Cursor {
			return refuse("the source does not compare its keys as it orders them; add a unique key of another type")
		}
	}
	if final != "" {
		scan.Final = final
		if err := r.save(ctx); err != nil {
			return err
		}
	}
	// These must be on record before any id takes the cursor past them.
	var doubtful []string
	for i := 0; i < c.rows && len(w.keys) > 0; i++ {
		if key := r.keyOf(i); w.keys[string(key)].kind == unknown {
			doubtful = append(doubtful, string(key))
		}
	}
	if err := r.readAgain(ctx, doubtful...); err != nil || scan.Table == "" {
		return err
	}
	for _, key := range scan.Again { // those have their own turn
		w.put(key, fate{kind: unknown})
	}

	defer r.Stream.Flush()
	id := position.ReadID{Snapshot: r.current.ID, Table: r.current.Last}
	recorded := true // the last id holds the cursor
	for i := range c.rows {
		var f fate
		if len(w.keys) > 0 {
			f = w.keys[string(r.keyOf(i))]
		}
		if recorded = f.kind == untouched || f.kind == patched; recorded {
			id.Key = r.tokens.of(c.storedKey(i))
			if err := r.publish(ctx, id, i, f); err != nil || scan.Table == "" {
				return err
			}
		}
	}
	scan.Cursor, scan.Ended = cursor, r.exhausted()
	r.limit = c.nextLimit()
	if recorded && !scan.Ended && r.current.Error == "" {
		return nil
	}
	return r.settle(ctx)
}

func (r *reader) publishAgain(ctx context.Context, w *window, keys []string) error {
	c, scan := &r.chunk, &r.current.Scan
	defer r.Stream.Flush()
	id := position.ReadID{Snapshot: r.current.ID, Table: r.current.Last, Again: true}
	var found []string
	for i := range c.rows {
		// The collation may match a key with other bytes, which is listed by itself if it needs to be.
		key := string(r.keyOf(i))
		found = append(found, key)
		if f := w.keys[key]; slices.Contains(keys, key) && (f.kind == untouched || f.kind == patched) {
			id.Key = []byte(key)
			if err := r.publish(ctx, id, i, f); err != nil || scan.Table == "" {
				return err
			}
		}
	}
	if c.cut {
		r.limit = c.nextLimit()
		keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !slices.Contains(found, key) })
	}
	scan.Again = slices.DeleteFunc(slices.Clone(scan.Again), func(key string) bool {
		// A row that took the key after the SELECT is still owed.
		f := w.keys[key]
		return slices.Contains(keys, key) && f.kind != unknown && (!f.arrived || slices.Contains(found, key))
	})
	return r.settle(ctx)
}

// publish publishes row i of the chunk, or ends the table if it cannot be.
func (r *reader) publish(ctx context.Context, id position.ReadID, i int, f fate) error {
	if len(id.Key) > maxToken {
		return r.endTable(ctx, errLongKey)
	}
	values := r.chunk.row(i)
	f.apply(values)
	id.N = r.current.Rows + 1
	unfit, err := r.Stream.Read(ctx, r.chunk.table.rows, id, r.chunk.at, values)
	if unfit != nil {
		return r.endTable(ctx, unfit)
	}
	r.current.Rows = id.N
	return err
}

// settle records the progress that the ids do not show.
func (r *reader) settle(ctx context.Context) error {
	r.current.Error = ""
	if scan := &r.current.Scan; scan.Ended && len(scan.Again) == 0 {
		return r.endTable(ctx, nil)
	}
	return r.save(ctx)
}
