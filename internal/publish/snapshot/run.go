package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/wait"
)

// retryAfter is how long a snapshot waits after a fault. It does not end the
// run, as other faults do, because the live events must keep flowing.
const retryAfter = time.Second

// reader is the goroutine that queries the source.
type reader struct {
	*Taker
	conn   *source.Conn  // nil until it is needed
	sight  *source.Sight // as of the last survey
	chunk  chunk
	tokens tokens
	limit  int // rows of the next chunk
	// inherited is set once the XA commits that earlier runs published have been waited for.
	inherited bool
}

// Run returns when no snapshot is left, or ctx ends.
func (t *Taker) Run(ctx context.Context) {
	r := &reader{Taker: t}
	defer r.hangUp()
	for r.state().ID != "" {
		err := r.take(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			r.hangUp()
			if r.stall(ctx, err.Error()) != nil || !wait.For(ctx, retryAfter) {
				return
			}
		}
	}
}

func (t *Taker) state() record.Snapshot {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.current
}

// stall shows what the snapshot is waiting for.
func (t *Taker) stall(ctx context.Context, why string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.window = nil; t.current.Error != "" || t.place.File == "" {
		return nil
	}
	t.Log.Warn("a snapshot is waiting", "snapshot", t.current.ID, "error", why)
	t.current.Error = why
	return t.save(ctx)
}

func (r *reader) connect(ctx context.Context) (err error) {
	if r.conn != nil {
		return nil
	}
	if r.conn, err = dial(ctx, r.Config.Source, r.Server.Addr); err != nil {
		return err
	}
	if r.conn.Identity != r.Server.Identity {
		return fmt.Errorf("%s led to another server than the one whose binlog is being read; put each server's own address in source.url", r.Server.Addr)
	}
	return nil
}

func (r *reader) hangUp() {
	if r.conn != nil {
		r.conn.Close()
		r.conn = nil
	}
}

// take goes on with the current snapshot until it is over.
func (r *reader) take(ctx context.Context) error {
	if err := r.connect(ctx); err != nil {
		return err
	}
	// Older DDL would otherwise be taken for a change during the snapshot.
	if err := r.caughtUp(ctx, func() error { return nil }); err != nil {
		return err
	}
	s := r.state()
	tables, err := r.survey(s.SnapshotRequest)
	if err != nil {
		return err
	}
	if s.State == api.Queued {
		if err := r.begin(ctx, tables); err != nil {
			return err
		}
	}
	if err := r.awaitInherited(ctx); err != nil {
		return err
	}
	if err := r.scan(ctx); err != nil {
		return err
	}
	for _, table := range tables {
		if key := position.TableKey(table.DB, table.Name); key > s.Last {
			r.mu.Lock()
			r.current.Last, r.current.Table, r.current.Scan = key, table.String(), position.Scan{DB: table.DB, Table: table.Name}
			r.mu.Unlock()
			if err := r.scan(ctx); err != nil {
				return err
			}
		}
	}
	return r.caughtUp(ctx, func() error { return r.end(ctx) })
}

func (r *reader) begin(ctx context.Context, tables []source.Table) error {
	var rows uint64
	for _, table := range tables {
		n, err := estimate(r.conn, r.Config, table, r.state().SnapshotRequest)
		if err != nil && !isRefusal(err) {
			return err
		}
		rows += n
	}
	return r.caughtUp(ctx, func() error {
		s := &r.current
		s.State, s.Started, s.TablesTotal, s.RowsEstimate, s.Error = api.Running, time.Now().UTC(), len(tables), rows, ""
		r.Log.Info("a snapshot has begun", "snapshot", s.ID, "tables", len(tables))
		return r.save(ctx)
	})
}

// awaitInherited waits for the XA commits that earlier runs published. Their ids are not on record, so it waits for
// all that are prepared. One that stays so for as long as the source may be silent is open, and may be for months.
func (r *reader) awaitInherited(ctx context.Context) error {
	if r.inherited {
		return nil
	}
	settled, err := r.conn.Settled()
	if err != nil {
		return err
	}
	began := time.Now()
	err = poll(ctx, func() (bool, error) {
		late := time.Since(began) > r.Config.Source.Timeout
		done, err := settled()
		return done || late, err
	})
	r.inherited = err == nil
	return err
}

// caughtUp calls f between two steps, once the binlog has been read up to all that the server has shown so far.
func (r *reader) caughtUp(ctx context.Context, f func() error) error {
	high, err := r.conn.Watermark()
	if err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.place.File == "" || !high.Reached(r.seen, r.place) {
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

// scan reads what is left of the current table, if there is one.
func (r *reader) scan(ctx context.Context) error {
	r.limit = firstRows
	for again := true; ; again = !again {
		s := r.state()
		if s.Scan.Table == "" {
			return nil
		}
		// The two kinds of chunk take turns, so that neither starves the other.
		if again && len(s.Scan.Again) == 0 || !again && s.Scan.Ended && len(s.Scan.Again) > 0 {
			continue
		}
		rate := cmp.Or(s.Rate, r.Config.Snapshot.Rate)
		if rate > 0 {
			r.limit = min(r.limit, max(rate/10, 1))
		}
		began := time.Now()
		r.chunk.rows = 0
		err := r.round(ctx, again)
		if isRefusal(err) {
			err = r.caughtUp(ctx, func() error { return r.fail(ctx, err) })
		}
		if err != nil {
			return err
		}
		if rate > 0 && !wait.For(ctx, time.Duration(r.chunk.rows)*time.Second/time.Duration(rate)-time.Since(began)) {
			return context.Cause(ctx)
		}
	}
}

// fail gives up on the table, unless the binlog has just given a better reason to.
func (t *Taker) fail(ctx context.Context, cause error) error {
	if t.current.Scan.Table == "" {
		return nil
	}
	return t.endTable(ctx, cause)
}
