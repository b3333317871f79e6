package pipeline

import (
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/pulse"
)

// Vitals shows whether one run moves. The zero value is ready.
//
// A run has two halves, and either can be stuck while the other goes on. The reading half moves with the source's
// heartbeats at least, and the writing half with the answers to its checks of the stream.
type Vitals struct {
	reading pulse.Pulse
	nats    atomic.Pointer[nats.Conn]
	// both is set once both halves must move. Until then they take turns.
	both atomic.Bool

	// These belong to the caller of Moved.
	answers     uint64
	read, wrote bool
}

// Moved reports whether the run has moved since it last said so. It never blocks, and is for one goroutine.
func (v *Vitals) Moved() bool {
	v.read = v.reading.Moved() || v.read
	if nc := v.nats.Load(); nc != nil {
		answers := atomic.LoadUint64(&nc.InMsgs) // Stats would wait for a write that is blocked
		v.wrote = v.wrote || answers != v.answers
		v.answers = answers
	}
	moved := v.read && v.wrote || !v.both.Load() && (v.read || v.wrote)
	if moved {
		v.read, v.wrote = false, false
	}
	return moved
}
