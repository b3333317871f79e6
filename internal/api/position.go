package api

import "time"

// Position is how far an environment has published.
type Position struct {
	Position string `json:"position"` // a GTID set, or a file and offset
	// AsOf is the time up to which the source's commits are published, if known.
	AsOf *time.Time `json:"as_of"`
}

// Move asks for another position. It has either To, or one or both of Skip and All.
type Move struct {
	// To is a GTID set, a file and offset, "earliest", "latest" or a time in RFC 3339.
	To string `json:"to,omitempty"`
	// Server is the host in source.url on which To is looked up. It is needed for a file and offset if there are several.
	Server string `json:"server,omitempty"`
	// Skip is the transaction that the environment has halted on: its GTID, or else its file and offset.
	Skip string `json:"skip,omitempty"`
	// All skips the later transactions too that would halt for the same cause.
	All bool `json:"all,omitempty"`
	// Listed is the ID of a Listing from a dry run. All then skips exactly those transactions.
	Listed string `json:"listed,omitempty"`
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
	// Unknown means that Replayed and Skipped cannot be told, because From and Position are not of one binlog.
	Unknown bool `json:"unknown,omitempty"`
	// Server is the host whose file and offset Position is. It is empty for a GTID set.
	Server string `json:"server,omitempty"`
	// Note says how Position differs from what was asked for, or why more may be skipped than is counted.
	Note string `json:"note,omitempty"`
	// Listing describes Skipped, in the answer to a Move with All.
	Listing *Listing `json:"listing,omitempty"`
}

// Listing is the transactions that halt for one cause.
type Listing struct {
	ID    string `json:"id"`
	Cause string `json:"cause"`
	// Transactions has each one's GTID, or else its file and offset, in the binlog's order.
	Transactions []string `json:"transactions"`
	// First and Last are the earliest and the latest of their commit times.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Tables lists those that they change, selected or not, as db.table. AnyTable means that they may change others too.
	Tables   []string `json:"tables"`
	AnyTable bool     `json:"any_table,omitempty"`
	// Incomplete says why the search stopped before the binlog's end, if it did.
	Incomplete string `json:"incomplete,omitempty"`
}

// Transactions is a set of transactions, on any table.
// Without GTIDs it is a range of the binlog, whose Count is not known and is zero.
type Transactions struct {
	GTIDs string `json:"gtids"`
	Count uint64 `json:"count"`
}
