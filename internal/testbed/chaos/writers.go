package main

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/wait"
)

const (
	database = "chaos"
	// excluded is written to but filtered out.
	excluded = "scratch"
	// keys is few enough for the writers to meet on the same rows.
	keys         = 300
	smallWriters = 4
)

func selectedTables() []string { return []string{"accounts", "orders", "bulk"} }

// row is a row of any table. Every write gives N a new value, so no two changes are alike.
type row struct {
	ID   int64  `json:"id"`
	N    int64  `json:"n"`
	Note string `json:"note"`
}

// createTables leaves the binlog empty, so that all of it belongs in the stream.
func createTables(t rig.T, mysql *rig.MySQLServer) {
	statements := []string{"CREATE DATABASE " + database, "USE " + database}
	for _, table := range append(selectedTables(), excluded) {
		statements = append(statements, "CREATE TABLE "+table+" (id BIGINT PRIMARY KEY, n BIGINT NOT NULL, note VARCHAR(4000) NOT NULL)")
	}
	mysql.Unlogged(t, statements...)
}

// writer makes up transactions. Unlike a rig.Ledger's they share no lock, so
// they commit in groups and only the binlog knows their order.
type writer struct {
	db     *sql.DB
	random *rand.Rand
}

// startWriters returns a function that stops them after their present transactions.
func startWriters(t rig.T, mysql *rig.MySQLServer, writing *sync.RWMutex, o options) (stop func()) {
	db := mysql.Open(t, database)
	db.SetMaxIdleConns(smallWriters + 1)
	newWriter := func(i uint64) writer { return writer{db, rand.New(rand.NewPCG(o.seed, i+1))} }

	// Later errors are put down to faults and deadlocks, so each kind of statement is tried once now, when it must succeed.
	large := newWriter(smallWriters)
	for _, statement := range append(large.statements("accounts"), large.large()) {
		must(t, "write", large.transact(t.Context(), []string{statement}, true))
	}

	running, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	start := func(w writer, longestPause time.Duration, next func() []string) {
		wg.Go(func() {
			for running.Err() == nil {
				writing.RLock()
				_ = w.transact(t.Context(), next(), w.random.IntN(10) > 0) // the binlog says what was committed
				writing.RUnlock()
				wait.For(running, between(w.random, 0, longestPause))
			}
		})
	}
	for i := range uint64(smallWriters) {
		w := newWriter(i)
		start(w, 120*time.Millisecond, w.small)
	}
	// Large transactions are most of the bytes, which every restore copies and the audit holds. So a long run spaces them out.
	longestPause := max(20*time.Second, time.Duration(o.faults)*30*ms)
	start(large, longestPause, func() []string { return append(large.small(), large.large()) })
	stop = func() {
		cancel()
		wg.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func (w writer) transact(ctx context.Context, statements []string, commit bool) error {
	tx, err := w.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, strings.Join(statements, ";")); err != nil || !commit {
		return err
	}
	return tx.Commit()
}

// small returns one to four statements, each on a table of its own choosing.
func (w writer) small() []string {
	statements := make([]string, 1+w.random.IntN(4))
	for i := range statements {
		choices := w.statements([]string{"accounts", "accounts", "orders", "orders", excluded}[w.random.IntN(5)])
		statements[i] = choices[w.random.IntN(len(choices))]
	}
	return statements
}

// statements returns one of each kind.
func (w writer) statements(table string) []string {
	id, n := w.random.IntN(keys), w.random.Int64N(1<<62)
	return []string{
		upsert(table, id, 1, n, 8),
		upsert(table, id, 3, n, 40),
		fmt.Sprintf("UPDATE %s SET n = %d WHERE id BETWEEN %d AND %d", table, n, id, id+2),
		fmt.Sprintf("DELETE FROM %s WHERE id BETWEEN %d AND %d", table, id, id+3),
		fmt.Sprintf("UPDATE IGNORE %s SET id = %d, n = %d WHERE id = %d", table, w.random.IntN(keys), n, id),
		fmt.Sprintf("UPDATE accounts a JOIN orders o USING (id) SET a.n = %d, o.n = %[1]d WHERE id BETWEEN %d AND %d", n, id, id+2),
		"SAVEPOINT s;" + upsert(table, id, 2, n, 8) + ";ROLLBACK TO s",
	}
}

// large returns a statement that is either more than a batch of rows, or more bytes than binlogd holds in memory.
func (w writer) large() string {
	rows, width := 2000+w.random.IntN(4000), 8
	if w.random.IntN(4) == 0 {
		rows, width = 1200, 4000
	}
	return upsert("bulk", 0, rows, w.random.Int64N(1<<62), width)
}

func upsert(table string, first, rows int, n int64, width int) string {
	values := make([]string, rows)
	for i := range values {
		values[i] = fmt.Sprintf("(%d,%d,REPEAT('x',%d))", first+i, n, width)
	}
	return "INSERT INTO " + table + " VALUES " + strings.Join(values, ",") + " ON DUPLICATE KEY UPDATE n = VALUES(n), note = VALUES(note)"
}
