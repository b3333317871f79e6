package api

import "time"

// Gauges is what the leader has lately measured at the source and in NATS. A
// part is nil if its last measurement failed or is old.
type Gauges struct {
	Binlog    *Binlog    `json:"binlog"`
	Stream    *Stream    `json:"stream"`
	Consumers *Consumers `json:"consumers"`
}

// Binlog is what one server keeps.
type Binlog struct {
	At     time.Time `json:"at"`
	Server string    `json:"server"` // its address
	Bytes  uint64    `json:"bytes"`
	// UnreadBytes is how much of Bytes lies after the position. It is nil when
	// the position has no known place in this server's files.
	UnreadBytes *uint64 `json:"unread_bytes"`
	// Purged means that transactions which are not yet published are gone from the server.
	Purged bool `json:"purged"`
	// RetentionSeconds is zero if the server sets no limit.
	RetentionSeconds float64 `json:"retention_seconds"`
}

// Stream is the size of an environment's stream. A limit of zero is none.
type Stream struct {
	At            time.Time `json:"at"`
	Bytes         uint64    `json:"bytes"`
	Messages      uint64    `json:"messages"`
	FirstSequence uint64    `json:"first_sequence"`
	LastSequence  uint64    `json:"last_sequence"`
	MaxBytes      uint64    `json:"max_bytes"`
	MaxMessages   uint64    `json:"max_messages"`
	MaxAgeSeconds float64   `json:"max_age_seconds"`
	// DiscardsNew means that a full stream refuses messages instead of dropping its oldest.
	DiscardsNew bool `json:"discards_new"`
}

// Consumers describes the stream's durable consumers.
type Consumers struct {
	At    time.Time `json:"at"`
	Total int       `json:"total"`
	// List is in order of name. If it is shorter than Total, it has those with a loss, and then those furthest behind.
	List []Consumer `json:"list"`
}

// Consumer is one durable consumer.
type Consumer struct {
	Name string `json:"name"`
	// Backlog counts the messages that are undelivered or unacknowledged.
	Backlog uint64 `json:"backlog"`
	// Oldest is nil if it could not be looked up.
	Oldest *Unread `json:"oldest_unread"`
	// Loss is nil if none is known.
	Loss *Loss `json:"loss"`
	// Running means that an instance is asking for events, or working on one.
	Running bool `json:"running"`
	// Stuck is nil unless an event holds the consumer up.
	Stuck *Stuck `json:"stuck"`
}

// Stuck is the event that a consumer does not get past. It has no row data.
type Stuck struct {
	Sequence uint64 `json:"sequence"`
	DB       string `json:"db"`
	Table    string `json:"table"`
	Op       string `json:"op"`
	// Since can be too early unless the event is Reported, since NATS does not say when it first delivered one.
	Since time.Time `json:"since"`
	// Reported means that the consumer's library has named the event. Otherwise it is the oldest that is not acknowledged.
	Reported bool `json:"reported"`
	// Batch is how many events the call has, if that is a batch of several. Any of them may be the cause.
	Batch int `json:"batch,omitempty"`
	// Transaction names the transaction that the event begins, if the program takes that whole.
	Transaction string `json:"transaction,omitempty"`
	// Skipped means that an operator has skipped it, and that no instance has acted on that yet.
	Skipped bool `json:"skipped,omitempty"`
}

// Loss is a range of messages that left the stream before a consumer had read them. Not all of them need have been for it.
type Loss struct {
	// Cause is one of those in package bookmark.
	Cause         string `json:"cause"`
	FirstSequence uint64 `json:"first_sequence"`
	// LastSequence is zero if it is unknown.
	LastSequence uint64 `json:"last_sequence"`
	// The messages were stored between After and Before. Either is zero if it is unknown.
	After  time.Time `json:"after,omitzero"`
	Before time.Time `json:"before,omitzero"`
	Found  time.Time `json:"found"`
	// Certain means that an event for the consumer is known to be among them.
	Certain bool `json:"certain"`
	// Reported means that the consumer's library has found the loss. It handles no events until its program has Accepted it.
	Reported bool `json:"reported"`
	Accepted bool `json:"accepted"`
}

// Unread is the oldest event that a consumer has yet to acknowledge, or zero if there is none.
type Unread struct {
	Sequence   uint64  `json:"sequence"`
	AgeSeconds float64 `json:"age_seconds"`
	// RetentionUsed is how near the event is to being dropped by the closest of the stream's limits, from 0 to 1.
	RetentionUsed float64 `json:"retention_used"`
}
