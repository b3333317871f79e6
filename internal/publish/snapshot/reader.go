package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/mysql/scan"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/wait"
)

// retryAfter is how long a snapshot waits after a fault. Unlike other faults,
// it does not end the run, because the live events must keep flowing.
const retryAfter = time.Second

// againRows is the most keys that one SELECT reads again.
const againRows = 64

// reader queries the source, and hands what it finds to the Merger.
type reader struct {
	cfg    config.Config
	server source.Server
	merger *Merger
	pacer  Pacer

	conn   *source.Conn   // nil until it is needed
	grants *source.Grants // as of the last listing of tables
	chunk  scan.Chunk
	limit  int // rows of the next chunk
	// rowSize is the mean of the table's last chunk, or zero before its first.
	rowSize int
	// awaitedEarlierXA is set once awaitEarlierXA has succeeded.
	awaitedEarlierXA bool
}

// Run reads m's snapshots from server, which is the one whose binlog m is told of.
// It returns when no snapshot is left, or ctx ends.
func Run(ctx context.Context, cfg config.Config, server source.Server, m *Merger, pacer Pacer) {
	r := &reader{cfg: cfg, server: server, merger: m, pacer: pacer}
	defer r.disconnect()
	for m.snapshot().ID != "" {
		err := r.advance(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			r.disconnect()
			if m.stall(ctx, err.Error()) != nil || !wait.For(ctx, retryAfter) {
				return
			}
		}
	}
}

// advance does what is due for the current snapshot.
func (r *reader) advance(ctx context.Context) error {
	if err := r.merger.announce(ctx); err != nil {
		return err
	}
	switch s := r.merger.snapshot(); {
	case s.State.Over():
		r.merger.moveOn()
		return nil
	case s.For != "" && r.merger.muted != "":
		return r.merger.abandon(ctx, r.merger.muted)
	}
	err := r.readSnapshot(ctx)
	if stalled, ok := errors.AsType[stalledError](err); ok {
		return r.merger.abandon(ctx, stalled.Error())
	}
	return err
}

func (r *reader) connect(ctx context.Context) error {
	if r.conn != nil {
		return nil
	}
	conn, err := scan.Dial(ctx, r.cfg.Source, r.server.Addr)
	if err != nil {
		return err
	}
	r.conn = conn
	if conn.Identity != r.server.Identity {
		return fmt.Errorf("%s led to another server than the one whose binlog is being read; put each server's own address in source.url",
			r.server.Addr)
	}
	return conn.Use(r.server.Flavour)
}

func (r *reader) disconnect() {
	if r.conn != nil {
		r.conn.Close()
		r.conn = nil
	}
}

// withWatermark calls f with a watermark that covers all that the server has shown so far.
func (r *reader) withWatermark(f func(high watermark) error) error {
	high, err := r.conn.Watermark()
	if err != nil {
		return err
	}
	return f(high)
}

// readSnapshot goes on with the current snapshot until it is over.
func (r *reader) readSnapshot(ctx context.Context) error {
	if err := r.connect(ctx); err != nil {
		return err
	}
	// Older DDL would otherwise be taken for a change during the snapshot.
	if err := r.withWatermark(func(high watermark) error { return r.merger.catchUp(ctx, high) }); err != nil {
		return err
	}
	s := r.merger.snapshot()
	p, err := makePlan(r.conn, r.cfg, selection(r.cfg, r.server), s.SnapshotRequest)
	if err != nil {
		return err
	}
	r.grants = p.grants
	r.merger.noteUnseen(p.unseen)
	if s.State == api.Queued {
		if err := r.begin(ctx, p.tables, s.SnapshotRequest); err != nil {
			return err
		}
	}
	if err := r.awaitEarlierXA(ctx); err != nil {
		return err
	}
	// First comes the rest of any table that was interrupted.
	if err := r.readTable(ctx); err != nil {
		return err
	}
	for table, last := range p.after(s) {
		r.merger.startTable(table, last)
		if err := r.readTable(ctx); err != nil {
			return err
		}
	}
	return r.withWatermark(func(high watermark) error { return r.merger.finish(ctx, high) })
}

func (r *reader) begin(ctx context.Context, tables []plannedTable, request api.SnapshotRequest) error {
	rows, err := estimateRows(r.conn, r.merger.secrecy, tables, request)
	if err != nil {
		return err
	}
	return r.withWatermark(func(high watermark) error { return r.merger.begin(ctx, high, len(tables), rows) })
}

// awaitEarlierXA waits until SELECT sees the XA commits that earlier runs published. Their ids are not on
// record, so it waits for all transactions that are prepared. It gives up on one that stays prepared for
// longer than source.timeout, since that one has not been committed, and may stay open for months.
func (r *reader) awaitEarlierXA(ctx context.Context) error {
	if r.awaitedEarlierXA {
		return nil
	}
	settled, err := r.conn.Settled()
	if err != nil {
		return err
	}
	began := time.Now()
	err = poll(ctx, func() (bool, error) {
		late := time.Since(began) > r.cfg.Source.Timeout
		done, err := settled()
		return done || late, err
	})
	r.awaitedEarlierXA = err == nil
	return err
}

// readTable reads what is left of the current table, if there is one.
func (r *reader) readTable(ctx context.Context) error {
	if err := r.merger.announce(ctx); err != nil {
		return err
	}
	r.limit = scan.FirstLimit
	r.rowSize = 0
	// Keys to read again take turns with the rows after the cursor, so that neither starves the other.
	for again := true; ; again = !again {
		s := r.merger.snapshot()
		if s.Scan.Table == "" {
			return r.merger.announce(ctx)
		}
		if !hasTurn(s.Scan, again) {
			continue
		}
		if s.For != "" {
			if err := r.awaitRoom(ctx, s.For); err != nil {
				return err
			}
		}
		rate := cmp.Or(s.Rate, r.cfg.Snapshot.Rate)
		if rate > 0 {
			r.limit = min(r.limit, max(rate/10, 1))
		}
		began := time.Now()
		r.chunk.Clear()
		err := r.readChunk(ctx, again)
		if refusal := err; scan.IsRefusal(refusal) {
			err = r.withWatermark(func(high watermark) error { return r.merger.failTable(ctx, high, refusal) })
		}
		if err != nil {
			return err
		}
		if rate > 0 && !wait.For(ctx, time.Duration(r.chunk.Len())*time.Second/time.Duration(rate)-time.Since(began)) {
			return context.Cause(ctx)
		}
	}
}

// hasTurn reports whether there is a chunk to read of one kind: of keys to read again, or of the rows after the cursor.
func hasTurn(progress position.Scan, again bool) bool {
	if again {
		return len(progress.Again) > 0
	}
	return !progress.Ended || len(progress.Again) == 0
}

// readChunk reads and publishes one chunk: the next rows, or some of those to be
// read again. If DDL gets in the way, it does nothing.
func (r *reader) readChunk(ctx context.Context, again bool) error {
	if err := r.describe(ctx); err != nil {
		return err
	}
	round, ok := r.merger.openWindow()
	if !ok {
		return nil
	}
	res, err := r.selectRows(ctx, round, again)
	if err != nil {
		return err
	}
	return r.withWatermark(func(high watermark) error {
		merged, err := r.merger.merge(ctx, high, round, res)
		if merged && (!again || r.chunk.Truncated()) {
			r.limit = r.chunk.NextLimit()
			r.rowSize = r.chunk.Size() / max(r.chunk.Len(), 1)
		}
		return err
	})
}

// describe gives the Merger a description of the table if it has none, unless DDL comes meanwhile.
func (r *reader) describe(ctx context.Context) error {
	d, needed := r.merger.needsDescription()
	if !needed {
		return nil
	}
	table, err := scan.Describe(r.conn, d.name, r.merger.secrecy)
	switch {
	case scan.IsRefusal(err):
		d.refusal = err
	case err != nil:
		return err
	case r.grants.HidesColumns(d.name):
		d.refusal = scan.Refuse("the account may not read all of it, since grants on columns do not show whether it has invisible ones; " +
			"grant the account SELECT or REFERENCES on the whole table")
	default:
		d.table = table
	}
	return r.withWatermark(func(high watermark) error { return r.merger.setDescription(ctx, high, d) })
}

// selectRows runs a round's SELECT. If the server refuses it, the refusal goes
// into the result, since the binlog may yet show that DDL was the cause.
func (r *reader) selectRows(ctx context.Context, round round, again bool) (result, error) {
	progress := round.snapshot.Scan
	within := keyRange(round.snapshot.SnapshotRequest)
	res := result{chunk: &r.chunk, again: again}
	if again {
		res.keys = progress.Again[:min(len(progress.Again), r.limit, againRows)]
	}
	query, err := r.query(round.table, within, progress, res.keys)
	if err != nil {
		return res, err
	}
	if err := r.awaitVisible(ctx, round); err != nil {
		return res, err
	}
	err = r.fill(ctx, &r.chunk, round.table, query)
	res.exhausted = r.chunk.Len() < r.limit && !r.chunk.Truncated()
	if err == nil && !again && progress.Final == "" && !res.exhausted {
		res.final, err = r.finalKey(ctx, round.table, within)
	}
	if scan.IsRefusal(err) {
		res.refusal = err
		return res, nil
	}
	return res, err
}

// query reads keys again if there are any, and otherwise what follows the cursor.
func (r *reader) query(t *scan.Table, within scan.Range, progress position.Scan, keys []string) (string, error) {
	if len(keys) > 0 {
		return t.QueryKeys(within, progress, keys)
	}
	return t.QueryNext(within, progress, r.limit)
}

// awaitVisible returns once a SELECT sees all that was published when the window opened.
func (r *reader) awaitVisible(ctx context.Context, round round) error {
	visible, err := r.conn.Visibility(round.published, round.xids, r.merger.transactionsSinceOpening)
	if err != nil {
		return err
	}
	if err := poll(ctx, visible); err != nil {
		return err
	}
	r.merger.markVisible(round.published)
	return nil
}

// fill reads into c, and leaves the reader with a connection that can be used.
func (r *reader) fill(ctx context.Context, c *scan.Chunk, t *scan.Table, query string) error {
	if err := c.Read(r.conn, t, query); err != nil || !c.Truncated() {
		return err
	}
	r.disconnect()
	return r.connect(ctx)
}

// finalKey returns the cursor of the last row that a range has now, or "" if it has none.
func (r *reader) finalKey(ctx context.Context, t *scan.Table, within scan.Range) (string, error) {
	query, err := t.QueryLast(within)
	if err != nil {
		return "", err
	}
	var last scan.Chunk
	if err := r.fill(ctx, &last, t, query); err != nil || last.Len() == 0 {
		return "", err
	}
	return lastCursor(&last)
}
