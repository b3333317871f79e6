package rig

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// LedgerTable is the table that a Ledger writes and audits.
	LedgerTable = "ledger"
	// ledgerNote is in every row, so that row data can be recognised in a log.
	ledgerNote = "private-row-data"
)

// Ledger is a table whose changes number themselves, so that an audit can prove
// that a stream has them all, once and in order.
//
// Each transaction locks the one row of a second table, clock, and stamps every
// row that it inserts or updates with the next tick. Ticks therefore follow
// commit order without gaps, however many writers there are and even when a
// writer never learns whether its commit went through. A delete has no new row
// to stamp, so it always follows an update of the same row.
type Ledger struct {
	// DB is the database that holds the two tables.
	DB string

	server atomic.Pointer[MySQLServer]
}

// NewLedger creates the ledger's tables in db, and db itself if need be. Write
// to it only once binlogd streams: an audit expects every change ever made.
func NewLedger(t T, server *MySQLServer, db string) *Ledger {
	t.Helper()
	l := &Ledger{DB: db}
	l.server.Store(server)
	server.Exec(t,
		"CREATE DATABASE IF NOT EXISTS "+quoteName(db),
		"USE "+quoteName(db),
		"CREATE TABLE ledger (id BIGINT PRIMARY KEY, tick BIGINT NOT NULL, note VARCHAR(64) NOT NULL)",
		"CREATE TABLE clock (id INT PRIMARY KEY, tick BIGINT NOT NULL)",
		"INSERT INTO clock VALUES (1, 0)")
	return l
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (l *Ledger) table(name string) string { return quoteName(l.DB) + "." + name }

// MoveTo sends writers and audits to another server, after a failover.
func (l *Ledger) MoveTo(server *MySQLServer) { l.server.Store(server) }

// Insert commits one transaction of n new rows, and returns the last row's tick.
func (l *Ledger) Insert(t T, n int) int64 {
	t.Helper()
	tick, err := l.commit(t.Context(), n, false, false)
	must(t, "write to the ledger", err)
	return tick
}

// commit inserts rows, then perhaps updates the newest and removes the oldest.
func (l *Ledger) commit(ctx context.Context, inserts int, update, remove bool) (int64, error) {
	tx, err := l.server.Load().DB.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer func() { _ = tx.Rollback() }()
	var tick int64
	if err := tx.QueryRowContext(ctx, "SELECT tick FROM "+l.table("clock")+" FOR UPDATE").Scan(&tick); err != nil {
		return 0, err
	}

	ledger := l.table(LedgerTable)
	var statements []string
	for inserts > 0 {
		values := make([]string, min(inserts, 5000))
		for i := range values {
			tick++
			values[i] = fmt.Sprintf("(%d,%[1]d,'%s %[1]d')", tick, ledgerNote)
		}
		statements = append(statements, "INSERT INTO "+ledger+" VALUES "+strings.Join(values, ","))
		inserts -= len(values)
	}
	if update {
		tick++
		statements = append(statements, fmt.Sprintf("UPDATE %s SET tick = %d ORDER BY id DESC LIMIT 1", ledger, tick))
	}
	if remove {
		tick++
		statements = append(statements,
			fmt.Sprintf("UPDATE %s SET tick = %d ORDER BY id LIMIT 1", ledger, tick),
			"DELETE FROM "+ledger+" ORDER BY id LIMIT 1")
	}
	// The clock goes first, so that a ledger row ends the transaction.
	statements = append([]string{fmt.Sprintf("UPDATE %s SET tick = %d", l.table("clock"), tick)}, statements...)
	return tick, execAndCommit(ctx, tx, statements)
}

func execAndCommit(ctx context.Context, tx *sql.Tx, statements []string) error {
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// Writer commits small transactions to a Ledger. It carries on through errors,
// since its server may be down on purpose; Advance reports them.
type Writer struct {
	stop func()

	mu      sync.Mutex
	commits int
	lastErr error
}

// StartWriter commits a mix of inserts, updates and deletes, with a pause
// between transactions, until Stop or cleanup. Several may run at once.
func (l *Ledger) StartWriter(t T, pause time.Duration) *Writer {
	quit, done := make(chan struct{}), make(chan struct{})
	w := &Writer{stop: sync.OnceFunc(func() {
		close(quit)
		<-done
	})}
	go func() {
		defer close(done)
		random := rand.New(rand.NewPCG(1, 2))
		for {
			// Stop lets a transaction finish: a cancelled one could still commit afterwards.
			_, err := l.commit(t.Context(), 1+random.IntN(3), random.IntN(2) == 0, random.IntN(3) == 0)
			w.record(err)
			wait := pause
			if err != nil {
				wait = max(pause, 20*time.Millisecond)
			}
			select {
			case <-quit:
				return
			case <-time.After(wait):
			}
		}
	}()
	t.Cleanup(w.Stop)
	return w
}

func (w *Writer) record(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lastErr = err
	if err == nil {
		w.commits++
	}
}

// Commits returns how many transactions the writer knows to have committed.
func (w *Writer) Commits() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.commits
}

// Advance waits until the writer has committed n more transactions.
func (w *Writer) Advance(t T, n int) {
	t.Helper()
	want := w.Commits() + n
	Eventually(t, "the writer to commit", func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		switch {
		case w.commits >= want:
			return nil
		case w.lastErr != nil:
			return w.lastErr
		}
		return fmt.Errorf("%d transactions to go", want-w.commits)
	})
}

// Stop waits for the transaction in progress and ends the writer.
func (w *Writer) Stop() { w.stop() }
