package record

import (
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/sink"
)

// Record is what a leader leaves in the stream for its successors: everything
// that has to outlive a loss of etcd.
type Record struct {
	Time     time.Time `json:"time"`
	Node     string    `json:"node"`
	ServerID uint32    `json:"server_id,omitempty"`
	// Writer tells the process that wrote the record from any other.
	Writer string `json:"writer,omitempty"`
	// Selection is the digest of the settings that chose what was published, from [config.Config.Selection].
	Selection string `json:"tables,omitempty"`
	// LastPublished is set after a crash. Position may then lack earlier transactions than this one, if they had
	// nothing to publish under Selection.
	LastPublished gtid.GTID `json:"through,omitzero"`
	// Position is nil if the environment has never begun to read its source.
	Position *position.Position `json:"position"`
	// Contact stands in for Position from the first login to the source until then, if the start is "latest".
	Contact *position.Contact `json:"contact,omitempty"`
	// AsOf is the time up to which all of the source's commits are published.
	AsOf time.Time `json:"as_of,omitzero"`
	// Control holds the operators' orders, which are already applied to Position and Snapshots.
	Control   Control   `json:"control,omitzero"`
	Snapshots Snapshots `json:"snapshots,omitempty"`
	// Skips lists the transactions after Position that an order passes over.
	Skips Skips `json:"skips,omitempty"`
	// SkipsUntil is the latest of their commit times. A later transaction under one of their names is another.
	SkipsUntil time.Time `json:"skips_until,omitzero"`
	// Descent can be ahead of Position, and is never behind it.
	Descent Descent `json:"descent,omitzero"`
	Drift   Drift   `json:"drift,omitzero"`
}

// PositionUnder returns a copy of the position for a run whose settings have the given selection digest.
// The record must have a position.
func (r Record) PositionUnder(selection string) position.Position {
	pos := r.Position.Clone()
	if r.Selection != selection {
		pos.ForgetDigests()
	}
	return pos
}

// LogConfig describes the log that holds an environment's events and records.
func LogConfig(c config.Config) sink.Config {
	s := c.NATS.Stream
	return sink.Config{
		Env: c.Env, Domain: c.NATS.Domain, MaxAge: s.MaxAge, MaxBytes: s.MaxBytes, Replicas: s.Replicas, Timeout: c.NATS.Timeout,
	}
}

func (r Record) version() int {
	version := r.Control.version()
	switch pos := r.Position; {
	case pos == nil:
	case pos.ByFile(), pos.Clock.Last.GTID.Flavour == gtid.File:
		return fileVersion
	case pos.Reread != nil:
		return max(version, compactVersion)
	}
	return version
}

// Checkpoint is etcd's copy of a record. It is exact as of message Seq of the
// stream that was created at Stream.
type Checkpoint struct {
	Record
	Stream time.Time `json:"stream_created"`
	Seq    uint64    `json:"stream_seq"`
	// Inexact means that the counts of unfinished transactions were left out for their size.
	Inexact bool `json:"inexact,omitempty"`
	// Incidents lets their warnings outlive a restart of all replicas.
	Incidents []Incident `json:"incidents,omitempty"`
}

// Encode keeps the checkpoint small, since etcd takes 1.5 MiB at most and by default keeps every revision.
func (c Checkpoint) Encode() []byte {
	const mostTables, mostBytes = 64, 512 << 10
	if c.Position != nil && c.Position.PartialTables() > mostTables {
		c.Position = new(*c.Position)
		c.Position.Partial = nil
		c.Inexact = true
	}
	data := Encode(c)
	if len(data) > mostBytes {
		return Compress(data)
	}
	return data
}
