package position

import (
	"cmp"
	"strconv"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
)

// Clock orders the published transactions, for the marks by which consumers tell new changes from repeated ones.
// See Mark in package event.
//
// Neither GTID numbers nor commit times always grow. So a transaction's [Tick] is its commit time, raised just far
// enough for the pair of time and number to exceed that of the transaction before it.
//
// A replay starts from the zero Tick. A lower start never leads to a higher Tick, so no transaction gets a higher one
// than it had. The first new transaction goes on from Last.
//
// A copy of a Clock changes independently.
type Clock struct {
	// Last is the greatest Tick that was published.
	Last Tick `json:"last,omitzero"`
	// Replay holds the transactions that an order to go back makes come again. It is empty once Last is reached.
	Replay gtid.Set `json:"replay,omitzero"`
	// Replayed is the Tick of the last of those that was published.
	Replayed Tick `json:"replayed,omitzero"`
	// Renamed means that the position has changed its flavour, so a transaction can come again with another number.
	// A replay then leaves out the commit times too, which keeps its Ticks below all others.
	Renamed bool `json:"renamed,omitempty"`
}

// Tick is the reading of a [Clock] for one transaction.
type Tick struct {
	GTID   gtid.GTID `json:"gtid"`
	Micros int64     `json:"micros"`
	// Open means that more of the transaction may follow.
	Open bool `json:"open,omitempty"`
}

// Next returns the Tick for a transaction that is about to be published, in whole or from the middle.
func (c Clock) Next(g gtid.GTID, committed time.Time) Tick {
	previous := c.Last
	if c.Replay.Contains(g) && !c.Last.continuesWith(g) {
		previous = c.Replayed
		if c.Renamed {
			committed = time.UnixMicro(0)
		}
	}
	least := previous.Micros
	if g.Number() <= previous.GTID.Number() && !previous.continuesWith(g) {
		least++
	}
	return Tick{GTID: g, Micros: max(committed.UnixMicro(), least), Open: true}
}

// Published notes that an event with Tick t is published.
func (c *Clock) Published(t Tick) {
	if t.before(c.Last) {
		c.Replayed = t
	} else {
		*c = Clock{Last: t, Renamed: c.Renamed}
	}
}

// Finish notes that no more of a transaction will follow.
func (c *Clock) Finish(g gtid.GTID) {
	if c.Last.GTID == g {
		c.Last.Open = false
	}
	if c.Replayed.GTID == g {
		c.Replayed.Open = false
	}
}

func (t Tick) continuesWith(g gtid.GTID) bool { return t.Open && t.GTID == g }

func (t Tick) before(other Tick) bool {
	return cmp.Or(cmp.Compare(t.Micros, other.Micros), cmp.Compare(t.GTID.Number(), other.GTID.Number())) < 0
}

// AppendHeader adds to dst the clock header of the transaction's events. That is empty if the commit time says the same.
func (t Tick) AppendHeader(dst []byte, committed time.Time) []byte {
	if t.Micros == committed.UnixMicro() {
		return dst
	}
	return strconv.AppendInt(dst, t.Micros, 10)
}

// parseTick reads what AppendHeader wrote of transaction g.
func parseTick(header string, g gtid.GTID, committed time.Time) Tick {
	t := Tick{GTID: g, Micros: committed.UnixMicro(), Open: true}
	if micros, err := strconv.ParseInt(header, 10, 64); err == nil {
		t.Micros = micros
	}
	return t
}
