package api

import (
	"encoding/json"
	"errors"
	"time"
)

// SnapshotState is a stage in a snapshot's life.
type SnapshotState string

// The states of a snapshot. One that could not read some table does the others, and then is Failed.
const (
	Queued    SnapshotState = "queued"
	Running   SnapshotState = "running"
	Done      SnapshotState = "done"
	Failed    SnapshotState = "failed"
	Cancelled SnapshotState = "cancelled"
)

// Over reports whether a snapshot in this state will read no more.
func (s SnapshotState) Over() bool { return s != Queued && s != Running }

// SnapshotRequest asks for the present rows of some tables.
type SnapshotRequest struct {
	// Tables holds db.table patterns.
	Tables []string `json:"tables"`
	// From and To limit the keys. Both are included.
	From Bound `json:"from,omitempty"`
	To   Bound `json:"to,omitempty"`
	// Rate limits the rows a second. Zero leaves that to the setting snapshot.rate.
	Rate int `json:"rate,omitempty"`
	// For makes it a backfill: the rows go only to the consumer of this name.
	For string `json:"for,omitempty"`
}

// Bound holds values for the first columns of a key, written as in events.
type Bound []string

// UnmarshalJSON takes a string or a number, or an array of them. Numbers keep every digit.
func (b *Bound) UnmarshalJSON(data []byte) error {
	var items []json.RawMessage
	if json.Unmarshal(data, &items) != nil {
		items = []json.RawMessage{data}
	}
	*b = nil
	for _, item := range items {
		var text string
		var number json.Number
		switch {
		case item[0] == '"' && json.Unmarshal(item, &text) == nil:
			*b = append(*b, text)
		case json.Unmarshal(item, &number) == nil && number != "":
			*b = append(*b, number.String())
		default:
			return errors.New(`"from" and "to" take a string or a number, or an array of them in the order of the key's columns`)
		}
	}
	return nil
}

// Snapshot is a request and what has come of it.
type Snapshot struct {
	ID    string        `json:"id"`
	State SnapshotState `json:"state"`
	SnapshotRequest
	// RangeWithheld means that From and To are left out of an answer, since its reader may not see them.
	RangeWithheld bool `json:"range_withheld,omitempty"`

	By      string    `json:"by"`
	Asked   time.Time `json:"asked"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`

	// Table is the one being read.
	Table string `json:"table,omitempty"`
	// Rows counts those that have been published. RowsEstimate is the source's guess at all of them, or zero if it has none.
	Rows         uint64 `json:"rows"`
	RowsEstimate uint64 `json:"rows_estimate"`
	TablesTotal  int    `json:"tables_total"`
	TablesDone   int    `json:"tables_done"`
	TablesFailed int    `json:"tables_failed"`
	// Failures explains the first few of TablesFailed.
	Failures []TableFailure `json:"failures,omitempty"`
	// Error says why the snapshot failed, or what a running one is waiting for.
	Error string `json:"error,omitempty"`
}

// HasEstimate reports whether RowsEstimate says anything of the end. One that the rows have passed does not.
func (s Snapshot) HasEstimate() bool { return s.RowsEstimate > 0 && s.RowsEstimate >= s.Rows }

// TableFailure is a table that a snapshot gave up on.
type TableFailure struct {
	Table string `json:"table"`
	Error string `json:"error"`
}

// Snapshots lists the snapshots that are not over and a few that are, oldest first.
type Snapshots struct {
	Snapshots []Snapshot `json:"snapshots"`
}
