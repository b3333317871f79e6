// Package bookmark defines what a consumer library keeps in its durable's metadata so that it can tell of lost events.
//
// NATS moves a durable past messages that expire or are purged, and leaves no trace. The bookmark is that trace: no event
// up to its sequence was lost unreported. The library writes it, and binlogd reads it for its metrics.
//
// Libraries in other languages and of other releases share it, so its JSON changes only by adding.
package bookmark

import (
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Key is the bookmark's key in the durable's metadata.
const Key = "binlogd.bookmark"

// Bookmark is how far a durable is known to have missed nothing.
type Bookmark struct {
	// ID tells the durable from an earlier one of the same name. Began is the Sequence of its first bookmark.
	ID    string `json:"id"`
	Began uint64 `json:"began"`
	// Every event up to Sequence was handled, is not for this durable, or is in a Gap. Later messages were stored after Time.
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	// Acks is the durable's count of acknowledged deliveries at that point.
	Acks uint64 `json:"acks"`
	// Provisional is set until the first turn of a durable that began with a backlog, in a stream that drops messages.
	// Its oldest events are about to go, so nothing counts as lost yet.
	Provisional bool `json:"provisional,omitempty"`
	// Gap is the latest one, if there has been any.
	Gap *Gap `json:"gap,omitempty"`
}

// The causes of a Gap.
const (
	Removed          = "removed"
	StreamRecreated  = "stream_recreated"
	DurableRecreated = "durable_recreated"
)

// Gap is a range of messages that went before the durable had read them.
type Gap struct {
	Cause string `json:"cause"`
	// Stream identifies the stream that held them.
	Stream string `json:"stream"`
	// First and Last are their sequences. Last is zero if it is unknown.
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	// They were stored after After, and before Before.
	After  time.Time `json:"after"`
	Before time.Time `json:"before"`
	// Found is when an instance noticed it. Until it is Accepted, no instance handles events.
	Found    time.Time `json:"found"`
	Accepted bool      `json:"accepted"`
}

// Of returns a durable's bookmark. It reports false if there is none.
func Of(durable *jetstream.ConsumerInfo) (Bookmark, bool) {
	var b Bookmark
	err := json.Unmarshal([]byte(durable.Config.Metadata[Key]), &b)
	return b, err == nil && b.ID != ""
}

// Encode returns the value for Key.
func (b Bookmark) Encode() string {
	data, _ := json.Marshal(b) // all of its fields encode
	return string(data)
}

// Covered returns the sequence up to which a durable has missed nothing, in a stream that begins at first.
// Messages are missing unless that is at least first - 1.
//
// A bookmark is stored only now and then, so the durable's acknowledgements may be further on. They count only if an
// instance has made some since, and has got to a message that is still there, because a purge moves them too.
func (b Bookmark) Covered(durable *jetstream.ConsumerInfo, first uint64) uint64 {
	if b.Provisional {
		return max(b.Sequence+1, first) - 1
	}
	if floor := durable.AckFloor; floor.Stream >= first && floor.Consumer != b.Acks {
		return max(b.Sequence, floor.Stream)
	}
	return b.Sequence
}
