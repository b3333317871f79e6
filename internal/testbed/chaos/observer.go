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

// An observer is a core NATS subscriber, so it also sees what the stream rejects.
// It times the faults and shows what they achieved; the audit does not use it.
type observer struct {
	mu   sync.Mutex
	ids  map[string]bool
	seen traffic
}

// traffic is what has reached NATS so far.
type traffic struct {
	writer  string    // the node of the last record
	eventAt time.Time // of the last new event
	events  int
	repeats int // events that had come before
}

// flowing reports whether events are arriving at the writers' pace.
func (tr traffic) flowing() bool { return time.Since(tr.eventAt) < 100*time.Millisecond }

func newObserver(t rig.T, conn *nats.Conn) *observer {
	o := &observer{ids: map[string]bool{}}
	_, err := conn.Subscribe(event.Subjects(envName), o.onEvent)
	must(t, "subscribe to events", err)
	_, err = conn.Subscribe(recordSubject, o.onRecord)
	must(t, "subscribe to records", err)
	must(t, "subscribe", conn.Flush())
	return o
}

func (o *observer) onEvent(msg *nats.Msg) {
	o.mu.Lock()
	defer o.mu.Unlock()
	id := msg.Header.Get(event.HeaderID)
	if o.ids[id] {
		o.seen.repeats++
		return
	}
	o.ids[id] = true
	o.seen.eventAt = time.Now()
	o.seen.events++
}

func (o *observer) onRecord(msg *nats.Msg) {
	var record record.Record
	if json.Unmarshal(msg.Data, &record) != nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.seen.writer = record.Node
}

func (o *observer) traffic() traffic {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.seen
}
