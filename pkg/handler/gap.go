package handler

import (
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/pkg/event"
)

// GapCause says how events came to be lost.
type GapCause string

// The causes of a [Gap].
const (
	// Removed means that messages expired, were pushed out by the stream's limits, or were purged.
	Removed GapCause = bookmark.Removed
	// StreamRecreated means that the stream was deleted and made anew.
	StreamRecreated GapCause = bookmark.StreamRecreated
	// DurableRecreated means that the durable was deleted, and that the new one begins later than the old one had got.
	DurableRecreated GapCause = bookmark.DurableRecreated
)

// Gap is a range of messages that left the stream before this consumer had read them. Nothing tells what they were, so
// they may all have been of other tables. [Run] returns a Gap as its error, unless Config.OnGap is set.
type Gap struct { //nolint:errname // it is as much the argument of OnGap as an error
	Cause GapCause
	// Stream is the [Event.Stream] that held the messages.
	Stream string
	// First and Last are their sequences. Last is zero if the stream was made anew, since its end is then unknown.
	First, Last uint64
	// They were stored after After, and before Before.
	After, Before time.Time

	env, name string
	found     time.Time
}

func newGap(g bookmark.Gap, cfg Config) Gap {
	return Gap{
		Cause: GapCause(g.Cause), Stream: g.Stream, First: g.First, Last: g.Last, After: g.After, Before: g.Before,
		env: cfg.Env, name: cfg.Name, found: g.Found,
	}
}

func (g Gap) Error() string {
	how := "expired or were purged"
	sequences := fmt.Sprintf("%d to %d", g.First, g.Last)
	switch g.Cause {
	case StreamRecreated:
		how = "went when the stream was made anew"
		sequences = fmt.Sprintf("from %d on", g.First)
	case DurableRecreated:
		how = "were passed over when the durable was made anew"
	case Removed:
	}
	stream := event.StreamName(g.env)
	return fmt.Sprintf("the consumer %s may have lost events: the messages %s of %s, stored between %s and %s, %s before it read them. "+
		"To go on, set Config.OnGap, or run `nats consumer rm %s %[1]s`. "+
		"`binlogd snapshot` brings the rows back, and `binlogd position set` the changes; see docs/consume/consuming.md#gaps",
		g.name, sequences, stream, g.After.UTC().Format(time.RFC3339), g.Before.UTC().Format(time.RFC3339), how, stream)
}
