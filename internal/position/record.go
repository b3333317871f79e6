package position

import (
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/gtid"
)

// Record is what a leader leaves in the stream for its successors: everything
// that has to outlive a loss of etcd.
type Record struct {
	Time     time.Time `json:"time"`
	Node     string    `json:"node"`
	ServerID uint32    `json:"server_id,omitempty"`
	// Tables digests the settings that chose what was published.
	Tables string `json:"tables,omitempty"`
	// Through is set while Position may lack transactions before this one that had nothing to publish under Tables.
	Through gtid.GTID `json:"through,omitzero"`
	// Position is nil if the environment has never reached its source.
	Position *Position `json:"position"`
	// AsOf is the time up to which all of the source's commits are published.
	AsOf time.Time `json:"as_of,omitzero"`
	// Control holds the operators' orders, which Position already obeys.
	Control   Control   `json:"control,omitzero"`
	Snapshots Snapshots `json:"snapshots,omitempty"`
}

func (r Record) version() int {
	if r.Position != nil && r.Position.Reread != nil {
		return compactVersion
	}
	return firstVersion
}

// Checkpoint is etcd's copy of a record. It is exact as of message Seq of the
// stream that was created at Stream.
type Checkpoint struct {
	Record
	Stream time.Time `json:"stream_created"`
	Seq    uint64    `json:"stream_seq"`
	// Inexact means that the counts of unfinished transactions were left out for their size.
	Inexact bool `json:"inexact,omitempty"`
}

// Encode keeps the checkpoint small, since etcd takes 1.5 MiB at most and by default keeps every revision.
func (c Checkpoint) Encode() []byte {
	const mostTables, mostBytes = 64, 512 << 10
	if c.Position != nil && c.Position.partialTables() > mostTables {
		c.Position, c.Inexact = new(*c.Position), true
		c.Position.Partial = nil
	}
	data := Encode(c)
	if len(data) > mostBytes {
		return Compress(data)
	}
	return data
}

// Control is what operators have ordered. It is kept in etcd and in every
// record, and the copy with the higher Rev holds.
type Control struct {
	// Rev is the time of the last order in microseconds, so that an order
	// given after etcd was wiped still outranks the stream's.
	Rev        int64           `json:"rev"`
	Disconnect *api.Disconnect `json:"disconnect,omitempty"`
	Move       *Move           `json:"move,omitempty"`
	// Snapshots holds each order at least until a record has taken it up.
	Snapshots []SnapshotOrder `json:"snapshots,omitempty"`
}

// Move is an order to change the position. It is carried out once.
type Move struct {
	Rev int64  `json:"rev"`
	By  string `json:"by"`
	// Skip is one transaction to pass over, once To is reached. If it is nil, To is the new position.
	Skip *gtid.GTID `json:"skip,omitempty"`
	To   gtid.Set   `json:"to"`
}

// Next returns a copy of c to hold a new order.
func (c Control) Next(now time.Time) Control {
	c.Rev = max(c.Rev+1, now.UnixMicro())
	return c
}

// Newer returns whichever of c and other holds.
func (c Control) Newer(other Control) Control {
	if other.Rev > c.Rev {
		return other
	}
	return c
}

// Disconnected returns the disconnect that is in force, or nil.
func (c Control) Disconnected(now time.Time) *api.Disconnect {
	if d := c.Disconnect; d != nil && (d.Until == nil || now.Before(*d.Until)) {
		return d
	}
	return nil
}

// Obey makes c the record's orders, and carries them out.
func (r *Record) Obey(c Control) (moved bool) {
	c = r.Control.Newer(c)
	moved = c.Move != nil && (r.Control.Move == nil || c.Move.Rev > r.Control.Move.Rev)
	r.Control, r.Snapshots = c, r.Snapshots.Obey(c.Snapshots)
	switch {
	case !moved:
	case c.Move.Skip == nil:
		r.Position = &Position{Done: c.Move.To.Clone()}
	case r.Position != nil && r.Position.Done.Covers(c.Move.To) && !r.Position.Done.Contains(*c.Move.Skip):
		r.Position.Finish(*c.Move.Skip)
	default:
		return false
	}
	return moved
}
