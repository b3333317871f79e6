package record

import (
	"cmp"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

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
	// Over is set if the last order has not gone through etcd. It is the Rev of the last one that has, as far as its leader knew.
	Over *int64 `json:"over,omitempty"`
}

// Move is an order to change the position. It is carried out once.
type Move struct {
	Rev int64  `json:"rev"`
	By  string `json:"by"`
	// Skip is one transaction to pass over, once To is reached. If it is nil, To is the new position.
	Skip *gtid.GTID `json:"skip,omitempty"`
	To   gtid.Set   `json:"to"`
	// Later lists more transactions to pass over after Skip. A record holds them in its Skips instead.
	Later Skips `json:"later,omitempty"`
	// LaterUntil is the latest of their commit times.
	LaterUntil time.Time `json:"later_until,omitzero"`
	// Latest means that To was all that the source had when the order was given.
	Latest bool `json:"latest,omitempty"`
	// Unrelated means that the source was not shown to have the history of the position that the order replaces.
	Unrelated bool `json:"unrelated,omitempty"`
	// Place and Old are as in [position.Target].
	Place position.Place `json:"place,omitzero"`
	Old   gtid.Set       `json:"old,omitzero"`
}

func (c Control) version() int {
	if m := c.Move; m != nil && (m.To.Flavour() == gtid.File || m.Old.Flavour() == gtid.File) {
		return fileVersion
	}
	return firstVersion
}

// Next returns a copy of c to hold a new order.
func (c Control) Next(now time.Time) Control {
	c.Rev, c.Over = max(c.Rev+1, now.UnixMicro()), nil
	return c
}

// Lighten takes the list out of a Move that the orders on record already have.
func (c *Control) Lighten(recorded Control) {
	if c.Move != nil && recorded.Move != nil && c.Move.Rev == recorded.Move.Rev {
		c.Move = recorded.Move
	}
}

// Direct returns a copy of c with a disconnect, or with nil a connect, that has not gone through etcd.
func (c Control) Direct(given time.Time, d *api.Disconnect) Control {
	next := c.Next(given)
	next.Disconnect, next.Over = d, cmp.Or(c.Over, &c.Rev)
	return next
}

// Newer returns whichever of c and other holds. If that is a direct order whose leader had not seen the other one,
// both hold: the result has all of the other but its disconnect, and outranks either.
// A direct disconnect does not cut short one that its leader had not seen.
func (c Control) Newer(other Control) Control {
	newer, older := c, other
	if other.Rev > c.Rev {
		newer, older = other, c
	}
	if newer.Over == nil || older.Over != nil || older.Rev <= *newer.Over || older.Rev == newer.Rev {
		return newer
	}
	older.Rev = newer.Rev + 1
	unseen := older.Disconnect != nil && older.Disconnect.Since.UnixMicro() > *newer.Over
	if !unseen || newer.Disconnect == nil || !newer.Disconnect.EndsBefore(*older.Disconnect) {
		older.Disconnect = newer.Disconnect
	}
	return older
}

// Disconnected returns the disconnect that is in force, or nil.
func (c Control) Disconnected(now time.Time) *api.Disconnect {
	if d := c.Disconnect; d != nil && (d.Until == nil || now.Before(*d.Until)) {
		return d
	}
	return nil
}

// ApplyOrders carries out the orders in c, unless the record has newer ones. It reports whether the position moved.
func (r *Record) ApplyOrders(c Control) (moved bool) {
	c = r.Control.Newer(c)
	move := c.Move
	isNew := move != nil && (r.Control.Move == nil || move.Rev > r.Control.Move.Rev)
	r.Control = c
	if move != nil && move.Later != nil {
		r.Control.Move = new(*move)
		r.Control.Move.Later = nil
	}
	r.Snapshots = r.Snapshots.WithOrders(c.Snapshots)
	switch {
	case !isNew:
		return false
	case move.Skip == nil:
		r.noteMove(move)
		r.Skips = nil
		from := cmp.Or(r.Position, &position.Position{})
		r.Position = new(from.MovedTo(position.Target{
			Done: move.To, Place: move.Place, Latest: move.Latest, Unrelated: move.Unrelated, Old: move.Old,
		}))
		return true
	case r.Position != nil && r.Position.Done.Covers(move.To) && !r.Position.Done.Contains(*move.Skip):
		r.noteMove(move)
		r.Position.Finish(*move.Skip)
		r.Skips = r.Skips.with(move.Later)
		if move.LaterUntil.After(r.SkipsUntil) {
			r.SkipsUntil = move.LaterUntil
		}
		return true
	}
	return false
}
