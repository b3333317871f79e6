package protocol

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// This file has what instances and an operator tell each other. All times are the server's.

const (
	// FailingAfter is how long a call may keep failing before its instance reports it as Stuck.
	FailingAfter = time.Second
	// HangingAfter is the same for a call that has not returned.
	HangingAfter = 5 * time.Second
	// maxSkips bounds the metadata. An older skip has long been passed.
	maxSkips = 16
)

// Stuck is an instance's report of the call that holds it up. That need not be for the durable's pending message.
type Stuck struct {
	// Sequence is that of the call's first event.
	Sequence uint64 `json:"sequence"`
	// Batch counts the events of a batch that has several.
	Batch int `json:"batch,omitempty"`
	// Transaction is set if the call takes a whole one.
	Transaction string    `json:"transaction,omitempty"`
	Since       time.Time `json:"since"`
	// Stopped is when the instance gave up and ended, if it has.
	Stopped time.Time `json:"stopped,omitzero"`
	// Busy takes the report back: the turn is long, as when a batch fills, but no call is stuck. It is the head's consumer sequence.
	Busy uint64 `json:"busy,omitempty"`
}

// IsBusy reports whether the instance that has the turn has said that it is not stuck.
func IsBusy(durable *jetstream.ConsumerInfo) bool {
	s := decode[Stuck](durable.Config, StuckKey)
	return s.Busy != 0 && s.Busy == durable.Delivered.Consumer && s.Sequence > durable.AckFloor.Stream
}

// StuckOf returns the latest report. It reports false if there is none, or if the durable has got past that event.
func StuckOf(durable *jetstream.ConsumerInfo) (Stuck, bool) {
	s := decode[Stuck](durable.Config, StuckKey)
	return s, s.Busy == 0 && s.Sequence > durable.AckFloor.Stream && (durable.NumPending > 0 || durable.NumAckPending > 0)
}

// StoreIn puts the report into a durable's settings.
func (s Stuck) StoreIn(c *jetstream.ConsumerConfig) { encode(c, StuckKey, s) }

// Skip is an operator's order to pass over one event, or over the transaction that it begins.
type Skip struct {
	Sequence uint64 `json:"sequence"`
	// Apart makes it an order that passes over nothing. The batch that begins at Sequence is to be tried one event at a time.
	Apart bool `json:"apart,omitempty"`
	// ID is the event's, since a stream that has lost its tail uses sequences again.
	ID          string `json:"id,omitempty"`
	Transaction string `json:"transaction,omitempty"`
	// Through is a sequence by which the transaction has ended. If it is published again later, that is not skipped.
	Through uint64 `json:"through,omitempty"`
}

// Skips are the latest orders, oldest first.
type Skips []Skip

// SkipsOf returns a durable's orders.
func SkipsOf(c jetstream.ConsumerConfig) Skips { return decode[Skips](c, SkipsKey) }

// AddTo adds the order to a durable's settings.
func (s Skip) AddTo(c *jetstream.ConsumerConfig) {
	all := append(SkipsOf(*c), s)
	encode(c, SkipsKey, all[max(len(all)-maxSkips, 0):])
}

// BeginAt reports whether an order passes over the event with this sequence.
func (all Skips) BeginAt(sequence uint64) bool {
	return slices.ContainsFunc(all, func(s Skip) bool { return s.Sequence == sequence && !s.Apart })
}

// TakeApart reports whether the batch that begins at a sequence is to be tried one event at a time.
func (all Skips) TakeApart(sequence uint64) bool {
	return slices.Contains(all, Skip{Sequence: sequence, Apart: true})
}

// HaveNewAt reports whether an order of any kind names a sequence, and is not among those that are known.
func (all Skips) HaveNewAt(sequence uint64, known Skips) bool {
	return slices.ContainsFunc(all, func(s Skip) bool { return s.Sequence == sequence && !slices.Contains(known, s) })
}

// Reach reports whether Cover can be true for a sequence.
func (all Skips) Reach(sequence uint64) bool {
	return slices.ContainsFunc(all, func(s Skip) bool { return s.Sequence <= sequence && sequence <= max(s.Sequence, s.Through) })
}

// Cover reports whether an event is to be passed over. transaction is empty unless the event's function takes whole ones.
func (all Skips) Cover(sequence uint64, id, transaction string) bool {
	return slices.ContainsFunc(all, func(s Skip) bool {
		return s.Sequence == sequence && s.ID == id && !s.Apart ||
			transaction != "" && s.Transaction == transaction && s.Sequence < sequence && sequence <= s.Through
	})
}

// Rewind is the latest time that an operator sent the durable back. It is zero if nobody has.
type Rewind struct {
	// ID is random. When it changes, instances forget how far they had got.
	ID string `json:"id"`
	// To is the sequence from which events come again.
	To uint64 `json:"to"`
	// Until is set while the rewind is under way, and no turn may begin. It frees the instances if the command dies.
	Until time.Time `json:"until,omitzero"`
}

// RewindOf returns a durable's latest rewind.
func RewindOf(c jetstream.ConsumerConfig) Rewind { return decode[Rewind](c, RewindKey) }

// IsUnderWay takes the server's time.
func (r Rewind) IsUnderWay(now time.Time) bool { return now.Before(r.Until) }

// StoreIn puts the rewind into a durable's settings, and removes what was said of the events that come again.
func (r Rewind) StoreIn(c *jetstream.ConsumerConfig) {
	encode(c, RewindKey, r)
	delete(c.Metadata, StuckKey)
	// Earlier skips stay, since nothing else shows that their events were not handled.
	kept := slices.DeleteFunc(SkipsOf(*c), func(s Skip) bool { return s.Sequence >= r.To })
	for i := range kept {
		kept[i].Through = min(kept[i].Through, r.To-1)
	}
	delete(c.Metadata, SkipsKey)
	if len(kept) > 0 {
		encode(c, SkipsKey, kept)
	}
}

// decode takes a value that it cannot read for an absent one.
func decode[T Stuck | Skips | Rewind](c jetstream.ConsumerConfig, key string) T {
	var value, zero T
	if text := c.Metadata[key]; text == "" || json.Unmarshal([]byte(text), &value) != nil {
		return zero
	}
	return value
}

func encode[T Stuck | Skips | Rewind](c *jetstream.ConsumerConfig, key string, value T) {
	data, _ := json.Marshal(value) // all of their fields encode
	c.Metadata[key] = string(data)
}
