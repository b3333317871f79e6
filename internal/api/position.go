package api

import "time"

// Position is how far an environment has published.
type Position struct {
	Position string `json:"position"` // a GTID set
	// AsOf is the time up to which the source's commits are published, if known.
	AsOf *time.Time `json:"as_of"`
}

// Move asks for another position. It has either To or Skip.
type Move struct {
	// To is a GTID set, "earliest", "latest" or a time in RFC 3339.
	To string `json:"to,omitempty"`
	// Skip is the GTID of the transaction that the environment has halted on.
	Skip string `json:"skip,omitempty"`
	// DryRun only reports what would happen.
	DryRun bool `json:"dry_run,omitempty"`
}

// Moved is what a Move did, or would do.
type Moved struct {
	From     string `json:"from"`
	Position string `json:"position"`
	// Replayed is published a second time, and Skipped never.
	Replayed Transactions `json:"replayed"`
	Skipped  Transactions `json:"skipped"`
	DryRun   bool         `json:"dry_run"`
}

// Transactions is a set of transactions, on any table.
type Transactions struct {
	GTIDs string `json:"gtids"`
	Count uint64 `json:"count"`
}
