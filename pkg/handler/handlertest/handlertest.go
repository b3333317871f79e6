// Package handlertest makes events for testing a program's functions with [handler.Deliver], which needs no server.
//
// Rows are JSON objects, written as binlogd writes them, so a test also shows whether they fit the program's types.
package handlertest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/pkg/event"
)

// History is a series of transactions. The zero value is empty.
type History struct {
	// Key names the columns of every table's primary key. The default is id.
	Key []string
	// Events holds the transactions' events, in order.
	Events []event.Event

	transactions int
}

// Insert returns an insert for [History.Commit]. Here and elsewhere, table is db.table.
func Insert(table, row string) event.Event { return change(event.Insert, table, "", row) }

// Update returns an update for [History.Commit].
func Update(table, before, after string) event.Event {
	return change(event.Update, table, before, after)
}

// Delete returns a delete for [History.Commit].
func Delete(table, row string) event.Event { return change(event.Delete, table, row, "") }

// Truncate returns a truncate for [History.Commit].
func Truncate(table string) event.Event { return change(event.Truncate, table, "", "") }

func change(op, table, before, after string) event.Event {
	e := event.Event{Op: op}
	e.DB, e.Table, _ = strings.Cut(table, ".")
	if before != "" {
		e.Before = json.RawMessage(before)
	}
	if after != "" {
		e.After = json.RawMessage(after)
	}
	return e
}

// Commit adds a transaction. It gives the changes their ids, keys and time, and lists what an update has changed.
func (h *History) Commit(changes ...event.Event) {
	h.transactions++
	gtid := fmt.Sprint("00000000-0000-0000-0000-000000000001:", h.transactions)
	committed := time.Date(2000, 1, 1, 0, 0, h.transactions, 0, time.UTC)
	counts := map[string]int{}
	for i, e := range changes {
		table := url.QueryEscape(e.DB) + "." + url.QueryEscape(e.Table)
		counts[table]++
		e.ID = fmt.Sprintf("%s/%s/%d", gtid, table, counts[table])
		e.GTID, e.Time, e.Commit = gtid, committed, i == len(changes)-1
		h.describe(&e)
		h.Events = append(h.Events, e)
	}
}

// Read adds a row of a snapshot.
func (h *History) Read(table, row string) {
	e := change(event.Read, table, "", row)
	e.ID = fmt.Sprint("snapshot-test/", len(h.Events)+1)
	e.Time = time.Date(2000, 1, 1, 0, 0, h.transactions, 0, time.UTC)
	h.describe(&e)
	h.Events = append(h.Events, e)
}

// describe fills in Key and Changed. A row that is not a JSON object is left for handler.Deliver to report.
func (h *History) describe(e *event.Event) {
	var before, after map[string]json.RawMessage
	_ = json.Unmarshal(e.Before, &before)
	_ = json.Unmarshal(e.After, &after)
	columns := h.Key
	if columns == nil {
		columns = []string{"id"}
	}
	key := map[string]json.RawMessage{}
	for _, row := range []map[string]json.RawMessage{before, after} {
		for _, column := range columns {
			if value, ok := row[column]; ok {
				key[column] = value
			}
		}
	}
	if len(key) > 0 {
		e.Key, _ = json.Marshal(key) // its values were valid a moment ago
	}
	for _, column := range slices.Sorted(maps.Keys(after)) {
		if e.Op == event.Update && !bytes.Equal(before[column], after[column]) {
			e.Changed = append(e.Changed, column)
		}
	}
}
