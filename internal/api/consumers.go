package api

import "time"

// SkipPlan says what skipping a consumer's event would do. It has no row data.
// If Stuck is a batch, nothing is skipped: the consumer is told to try the batch's events one at a time.
type SkipPlan struct {
	Consumer string `json:"consumer"`
	// Created tells the durable from another of the same name.
	Created time.Time `json:"created"`
	Stuck   Stuck     `json:"stuck"`
	Running bool      `json:"running"`
	// Notes are what the operator should know first.
	Notes []string `json:"notes"`
}

// ConsumerSkipped is a SkipPlan that was carried out.
type ConsumerSkipped struct {
	SkipPlan
	// Passed means that the durable is past the event. Otherwise it was a batch, or else no instance runs and the next one passes over it.
	Passed bool `json:"passed"`
}

// RewindTarget is a sequence, or else the time from which events were stored.
type RewindTarget struct {
	Sequence uint64    `json:"sequence,omitempty"`
	Time     time.Time `json:"time,omitzero"`
}

// RewindPlan says what sending a consumer back would do, or has done. It has no row data.
type RewindPlan struct {
	Consumer string `json:"consumer"`
	// Created tells the durable from another of the same name.
	Created time.Time `json:"created"`
	// From is the message that is next now. To is the first that comes again, and Stored is when that was stored.
	From   uint64    `json:"from"`
	To     uint64    `json:"to"`
	Stored time.Time `json:"stored"`
	// Events counts those that come again. It and From grow while the consumer runs.
	Events  uint64 `json:"events"`
	Running bool   `json:"running"`
	// Notes are what the operator should know first.
	Notes []string `json:"notes"`
}
