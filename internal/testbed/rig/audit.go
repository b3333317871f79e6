package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/binlogd/binlogd/pkg/event"
)

// ledgerRow is a row of a Ledger.
type ledgerRow struct {
	ID   int64  `json:"id"`
	Tick int64  `json:"tick"`
	Note string `json:"note"`
}

// ledgerState is a Ledger's content at one moment.
type ledgerState struct {
	tick int64
	rows map[int64]ledgerRow
}

// Sync commits one row and waits until the stream has it or a later one, which
// shows that the environment is streaming and has caught up.
func (l *Ledger) Sync(t T, stream *Stream) {
	t.Helper()
	tick := l.Insert(t, 1)
	stream.AwaitLast(t, l.DB, LedgerTable, event.Insert, func(e event.Event) bool {
		var row ledgerRow
		return json.Unmarshal(e.After, &row) == nil && row.Tick >= tick
	})
}

// Audit fails t unless the stream has every change ever made to the ledger,
// once and in commit order, and replaying them gives what SELECT gives. It
// returns all of the stream's events. Stop the writers first.
func (l *Ledger) Audit(t T, stream *Stream) []Message {
	t.Helper()
	l.Sync(t, stream)
	messages := stream.Read(t, 1)
	l.AuditMessages(t, messages)
	return messages
}

// AuditMessages is Audit for events that were gathered from a stream which no longer holds them all.
func (l *Ledger) AuditMessages(t T, messages []Message) {
	t.Helper()
	if err := audit(messages, l.DB, l.selectAll(t)); err != nil {
		t.Fatalf("the audit of %s failed: %v", l.DB, err)
	}
}

func (l *Ledger) selectAll(t T) ledgerState {
	t.Helper()
	server := l.server.Load()
	tick, err := strconv.ParseInt(server.Value(t, "SELECT tick FROM "+l.table("clock")), 10, 64)
	must(t, "read the ledger's clock", err)
	state := ledgerState{tick: tick, rows: map[int64]ledgerRow{}}
	rows, err := server.DB.QueryContext(t.Context(), "SELECT id, tick, note FROM "+l.table(LedgerTable))
	must(t, "read the ledger", err)
	defer rows.Close()
	for rows.Next() {
		var row ledgerRow
		must(t, "read the ledger", rows.Scan(&row.ID, &row.Tick, &row.Note))
		state.rows[row.ID] = row
	}
	must(t, "read the ledger", rows.Err())
	return state
}

func audit(messages []Message, db string, want ledgerState) error {
	got := ledgerState{rows: map[int64]ledgerRow{}}
	for _, m := range messages {
		if m.DB != db || m.Table != LedgerTable || m.Op == event.DDL {
			continue
		}
		if err := got.apply(m.Event); err != nil {
			return fmt.Errorf("message %d (%s): %w", m.Sequence, m.ID, err)
		}
	}
	if got.tick != want.tick {
		return fmt.Errorf("the stream ends at change %d and the database at %d", got.tick, want.tick)
	}
	if len(got.rows) != len(want.rows) {
		return fmt.Errorf("replaying gives %d rows and SELECT gives %d", len(got.rows), len(want.rows))
	}
	for id, row := range want.rows {
		if got.rows[id] != row {
			return fmt.Errorf("replaying gives %+v and SELECT gives %+v", got.rows[id], row)
		}
	}
	return CheckFraming(messages)
}

// apply replays one event, which must be the very next change.
func (s *ledgerState) apply(e event.Event) error {
	if e.Op != event.Insert {
		var before ledgerRow
		if err := json.Unmarshal(e.Before, &before); err != nil {
			return fmt.Errorf("%s without a row before it: %w", e.Op, err)
		}
		if held := s.rows[before.ID]; held != before {
			return fmt.Errorf("%s of %+v, but replaying has %+v: a change is lost, repeated or out of order", e.Op, before, held)
		}
		delete(s.rows, before.ID)
		if e.Op == event.Delete {
			if before.Tick != s.tick {
				return fmt.Errorf("the delete that belongs after change %d comes after %d", before.Tick, s.tick)
			}
			return nil
		}
	}
	var after ledgerRow
	if err := json.Unmarshal(e.After, &after); err != nil {
		return fmt.Errorf("%s without a row after it: %w", e.Op, err)
	}
	switch {
	case after.Tick <= s.tick:
		return fmt.Errorf("change %d is repeated after %d", after.Tick, s.tick)
	case after.Tick > s.tick+1:
		return fmt.Errorf("change %d follows %d: those between are lost or late", after.Tick, s.tick)
	}
	s.tick = after.Tick
	s.rows[after.ID] = after
	return nil
}

// CheckFraming checks what holds for the events of any tables: ids are unique
// and match their header, and each transaction is in one piece that ends in its
// only commit mark. The last transaction may be unfinished.
func CheckFraming(messages []Message) error {
	ids := make(map[string]uint64, len(messages))
	committed := map[string]bool{}
	var open string
	for _, m := range messages {
		transaction := m.Transaction()
		var err error
		switch earlier, repeated := ids[m.ID]; {
		case m.ID == "" || m.ID != m.HeaderID:
			err = fmt.Errorf("its header has the id %q", m.HeaderID)
		case repeated:
			err = fmt.Errorf("message %d has the same id", earlier)
		case m.GTID == "" && !strings.Contains(transaction, "@"):
			err = errors.New("it has no GTID")
		case committed[transaction]:
			err = fmt.Errorf("it follows the commit mark of %s", transaction)
		case open != "" && open != transaction:
			err = fmt.Errorf("%s before it has no commit mark", open)
		}
		if err != nil {
			return fmt.Errorf("message %d (%s): %w", m.Sequence, m.ID, err)
		}
		ids[m.ID] = m.Sequence
		open = transaction
		if m.Commit {
			committed[transaction] = true
			open = ""
		}
	}
	return nil
}
