package handler

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// plainDurable has no start time.
type plainDurable struct{ jetstream.Consumer }

func (plainDurable) CachedInfo() *jetstream.ConsumerInfo { return &jetstream.ConsumerInfo{} }

func TestASlowStartDoesNotCutABatchShort(t *testing.T) {
	batch := &function{kind: takesBatch, maxChanges: 10}
	for name, c := range map[string]struct {
		function       *function
		headOnly, want bool
	}{
		"a batch":                          {function: batch, want: true},
		"a batch whose head must be alone": {function: batch, headOnly: true},
		"an event that has been handled":   {function: &function{kind: takesOne}},
	} {
		t.Run(name, func(t *testing.T) {
			in := &instance{durable: &durable{consumer: plainDurable{}}}
			in.resets.works = true
			late := &turn{instance: in, headOnly: c.headOnly} // its deadline has passed
			late.head.pending = worthReading
			run := func(_, _ context.Context, _ *job) error { return nil }
			late.dispatcher = newDispatcher(t.Context(), t.Context(), Config{}, run, func() bool { return false })
			if err := late.dispatcher.add(c.function, ownRow(1, "insert")); err != nil {
				t.Fatal(err)
			}
			if got := late.wantsMore(t.Context()); got != c.want {
				t.Errorf("the turn reads on: %t, want %t", got, c.want)
			}
		})
	}
}
