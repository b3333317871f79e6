package main

import (
	"encoding/json"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// witness is a core NATS subscriber, so it also sees what the stream rejects.
// It times the faults and shows what they achieved; the audit does not use it.
type witness struct {
	mu   sync.Mutex
	ids  map[string]bool
	seen sighting
}

// sighting is what has reached NATS so far.
type sighting struct {
	writer  string    // the node of the last record
	eventAt time.Time // of the last new event
	events  int
	repeats int // events that had come before
}

// flowing reports whether events are arriving at the writers' pace.
func (s sighting) flowing() bool { return time.Since(s.eventAt) < 100*time.Millisecond }

func newWitness(t rig.T, conn *nats.Conn) *witness {
	w := &witness{ids: map[string]bool{}}
	_, err := conn.Subscribe(event.Subjects(envName), w.onEvent)
	must(t, "subscribe to events", err)
	_, err = conn.Subscribe(recordSubject, w.onRecord)
	must(t, "subscribe to records", err)
	must(t, "subscribe", conn.Flush())
	return w
}

func (w *witness) onEvent(msg *nats.Msg) {
	w.mu.Lock()
	defer w.mu.Unlock()
	id := msg.Header.Get(event.HeaderID)
	if w.ids[id] {
		w.seen.repeats++
		return
	}
	w.ids[id], w.seen.eventAt = true, time.Now()
	w.seen.events++
}

func (w *witness) onRecord(msg *nats.Msg) {
	var record record.Record
	if json.Unmarshal(msg.Data, &record) != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen.writer = record.Node
}

func (w *witness) look() sighting {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen
}
