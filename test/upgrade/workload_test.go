//go:build upgrade

package upgrade

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	database = "shop"
	// stockTable is the snapshot's. At snapshotRate, its rows last longer than go test lets the test run.
	stockTable   = "stock"
	stockRows    = 100_000
	snapshotRate = 100
	// busyStock is the highest id that is updated while the snapshot runs.
	busyStock = 1000
	// notesTable takes the large rows and the XA transactions.
	notesTable = "notes"
	// largeNote is more bytes than a message holds.
	largeNote = 1200 << 10
)

// row fits every table.
type row struct {
	ID   int64
	Tick int64
	Note string
}

// decodeRow returns the zero row for an image that the event does not have.
func decodeRow(t rig.T, image json.RawMessage) row {
	t.Helper()
	var r row
	if image != nil {
		check(t, json.Unmarshal(image, &r))
	}
	return r
}

// workload writes to the source, and audits what became of that in the stream.
type workload struct {
	mysql  *rig.MySQLServer
	ledger *rig.Ledger
	// lastNote is the last id that was given out, and notes holds those that are committed, in that order.
	lastNote int64
	notes    []int64
}

// newWorkload creates the tables. Only a snapshot can find the stock's rows.
func newWorkload(t *testing.T, mysql *rig.MySQLServer) *workload {
	t.Helper()
	w := &workload{mysql: mysql, ledger: rig.NewLedger(t, mysql, database)}
	mysql.Unlogged(t,
		"USE "+database,
		"CREATE TABLE notes (id BIGINT PRIMARY KEY, tick BIGINT NOT NULL DEFAULT 0, note LONGTEXT NOT NULL)",
		"CREATE TABLE stock (id BIGINT PRIMARY KEY, tick BIGINT NOT NULL)",
		fmt.Sprintf("INSERT INTO stock WITH RECURSIVE d (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM d WHERE n < 499) "+
			"SELECT a.n * 500 + b.n + 1, 0 FROM d a, d b WHERE a.n < %d", stockRows/500))
	return w
}

// updateStock changes rows on both sides of the snapshot's place.
func (w *workload) updateStock(t *testing.T) {
	t.Helper()
	w.mysql.Exec(t, fmt.Sprintf("UPDATE shop.stock SET tick = tick + 1 WHERE id <= %d AND id %% 50 = 1", busyStock))
}

// trimStock lets the snapshot end soon, by removing rows that the stream knows nothing of.
// The environment must be disconnected, so that the snapshot stands still.
func (w *workload) trimStock(t *testing.T, stream *rig.Stream) {
	t.Helper()
	var lastRead int64
	stream.AwaitLast(t, database, stockTable, event.Read, func(e event.Event) bool {
		lastRead = decodeRow(t, e.After).ID
		return true
	})
	w.mysql.Unlogged(t, fmt.Sprintf("DELETE FROM shop.stock WHERE id > %d", max(lastRead, busyStock)+snapshotRate))
}

func (w *workload) insertLargeRow(t *testing.T) (id int64) {
	t.Helper()
	w.lastNote++
	w.mysql.Exec(t, fmt.Sprintf("INSERT INTO shop.notes (id, note) VALUES (%d, REPEAT(MD5(%[1]d), %d))", w.lastNote, largeNote/32))
	w.notes = append(w.notes, w.lastNote)
	return w.lastNote
}

// xa is a prepared XA transaction that inserts one note. The note's id is also the transaction's.
type xa struct {
	id      int64
	session *sql.Conn
}

func (w *workload) prepareXA(t *testing.T) xa {
	t.Helper()
	session, err := w.mysql.Open(t, database).Conn(t.Context())
	check(t, err)
	t.Cleanup(func() { _ = session.Close() })
	w.lastNote++
	const statements = "XA START '%[1]d'; INSERT INTO notes (id, note) VALUES (%[1]d, 'XA'); XA END '%[1]d'; XA PREPARE '%[1]d'"
	_, err = session.ExecContext(t.Context(), fmt.Sprintf(statements, w.lastNote))
	check(t, err)
	return xa{id: w.lastNote, session: session}
}

// commitXA fails unless the transaction is still prepared, and so does rollBackXA.
func (w *workload) commitXA(t *testing.T, x xa) {
	t.Helper()
	_, err := x.session.ExecContext(t.Context(), fmt.Sprintf("XA COMMIT '%d'", x.id))
	check(t, err)
	w.notes = append(w.notes, x.id)
}

func (w *workload) rollBackXA(t *testing.T, x xa) {
	t.Helper()
	_, err := x.session.ExecContext(t.Context(), fmt.Sprintf("XA ROLLBACK '%d'", x.id))
	check(t, err)
}

// audit requires every change once and in commit order, and a snapshot that has each row once at most and leaves
// none unknown. It returns the stream's events, with their rows. Stop the ledger's writer first.
func (w *workload) audit(t *testing.T, stream *rig.Stream) []rig.Message {
	t.Helper()
	last := w.ledger.Insert(t, 1)
	messages := stream.Cursor(t).Until(t, func(m rig.Message) bool {
		return m.Table == rig.LedgerTable && decodeRow(t, m.After).Tick == last
	})

	var changes []rig.Message
	var notes []int64
	var lastRead int64
	for _, m := range messages {
		id := decodeRow(t, m.After).ID
		if m.Op == event.Read {
			if id <= lastRead {
				t.Fatalf("message %d reads row %d after row %d", m.Sequence, id, lastRead)
			}
			lastRead = id
			continue
		}
		changes = append(changes, m)
		if m.Table == notesTable {
			notes = append(notes, id)
		}
	}
	w.ledger.AuditMessages(t, changes)
	if !slices.Equal(notes, w.notes) {
		t.Errorf("the stream has the large rows and XA transactions %v, want %v", notes, w.notes)
	}
	mirror := rig.Mirror{Partial: true}
	mirror.Replay(t, messages...)
	check(t, mirror.Compare(w.mysql.Select(t, database)))
	return messages
}
