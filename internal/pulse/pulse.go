// Package pulse tells work that is slow from work that is stuck.
//
// Work beats its [Pulse] as it moves. A wait counts as movement only if something else limits it, such as a deadline.
package pulse

import (
	"context"
	"sync/atomic"
)

// Pulse is safe for concurrent use. A nil one ignores beats and waits.
type Pulse struct {
	beaten atomic.Bool
	waits  atomic.Int32
}

// Beat notes that the work has moved.
func (p *Pulse) Beat() {
	if p != nil && !p.beaten.Load() {
		p.beaten.Store(true)
	}
}

// BeginWait excuses the work until EndWait.
func (p *Pulse) BeginWait() {
	if p != nil {
		p.waits.Add(1)
	}
}

// EndWait ends a wait, and beats.
func (p *Pulse) EndWait() {
	if p != nil {
		p.Beat()
		p.waits.Add(-1)
	}
}

// Moved reports whether the work has moved since the last call, or is excused.
func (p *Pulse) Moved() bool { return p.beaten.Swap(false) || p.waits.Load() > 0 }

type key struct{}

// With returns a context whose connections beat p.
func With(ctx context.Context, p *Pulse) context.Context { return context.WithValue(ctx, key{}, p) }

// From returns the context's pulse, or nil.
func From(ctx context.Context) *Pulse {
	p, _ := ctx.Value(key{}).(*Pulse)
	return p
}
