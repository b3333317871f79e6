package rig

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/pkg/event"
)

// history returns a faultless stream and the table that it leads to. Row 1 comes
// and goes, so comparing final contents alone would miss faults in its events.
func history() ([]Message, ledgerState) {
	image := func(id, tick int) json.RawMessage {
		return fmt.Appendf(nil, `{"id":%d,"tick":%d,"note":"n"}`, id, tick)
	}
	events := []event.Event{
		{GTID: "u:1", Op: event.Insert, After: image(1, 1)},
		{GTID: "u:1", Op: event.Insert, After: image(2, 2), Commit: true},
		{GTID: "u:2", Op: event.Insert, After: image(3, 3)},
		{GTID: "u:2", Op: event.Update, Before: image(3, 3), After: image(3, 4)},
		{GTID: "u:2", Op: event.Update, Before: image(1, 1), After: image(1, 5)},
		{GTID: "u:2", Op: event.Delete, Before: image(1, 5)},
		{GTID: "u:2", Op: event.Insert, After: image(6, 6), Commit: true},
		{GTID: "u:3", Op: event.Insert, After: image(7, 7), Commit: true},
	}
	var messages []Message
	for i, e := range events {
		e.ID, e.DB, e.Table = fmt.Sprint("id", i), "d", LedgerTable
		messages = append(messages, Message{Event: e, HeaderID: e.ID, Sequence: uint64(i + 1)})
	}
	return messages, ledgerState{tick: 7, rows: map[int64]ledgerRow{2: {2, 2, "n"}, 3: {3, 4, "n"}, 6: {6, 6, "n"}, 7: {7, 7, "n"}}}
}

func TestAuditFindsEveryLossRepeatAndSwap(t *testing.T) {
	good, table := history()
	if err := audit(good, "d", table); err != nil {
		t.Fatalf("a faultless stream fails: %v", err)
	}
	expectFailure := func(messages []Message, format string, args ...any) {
		t.Helper()
		if audit(messages, "d", table) == nil {
			t.Errorf("the audit passes with "+format, args...)
		}
	}
	for i := range good {
		for j := i + 1; j <= len(good); j++ {
			expectFailure(slices.Delete(slices.Clone(good), i, j), "events %d to %d lost", i, j-1)

			// A new id and transaction, so that only its content gives the repeat away.
			again := good[i]
			again.ID, again.HeaderID, again.GTID, again.Commit = "new", "new", "u:9", true
			if !good[j-1].Commit {
				again.GTID, again.Commit = good[j-1].GTID, false
			}
			expectFailure(slices.Insert(slices.Clone(good), j, again), "event %d repeated at %d", i, j)

			if j < len(good) {
				swapped := slices.Clone(good)
				a, b := &swapped[i], &swapped[j]
				a.Op, a.Before, a.After, b.Op, b.Before, b.After = b.Op, b.Before, b.After, a.Op, a.Before, a.After
				expectFailure(swapped, "events %d and %d swapped", i, j)
			}
		}
	}
}

func TestAuditFindsWrongContent(t *testing.T) {
	for name, spoil := range map[string]func([]Message){
		"wrong value":        func(m []Message) { m[1].After = json.RawMessage(`{"id":2,"tick":2,"note":"x"}`) },
		"wrong before image": func(m []Message) { m[3].Before = json.RawMessage(`{"id":3,"tick":3,"note":"x"}`) },
		"shared id":          func(m []Message) { m[1].ID, m[1].HeaderID = m[0].ID, m[0].ID },
		"no id header":       func(m []Message) { m[1].HeaderID = "" },
		"early commit mark":  func(m []Message) { m[2].Commit = true },
		"no commit mark":     func(m []Message) { m[1].Commit = false },
	} {
		messages, table := history()
		spoil(messages)
		if audit(messages, "d", table) == nil {
			t.Errorf("%s: the audit passes", name)
		}
	}
}
