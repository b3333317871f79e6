package handler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/binlogd/binlogd/pkg/event"
)

func TestAnEventThatWaitsThroughAStopDoesNotBegin(t *testing.T) {
	single := &function{kind: takesOne}
	batch := &function{kind: takesBatch, maxChanges: 10}
	transaction := &function{kind: takesTransaction, maxBytes: 1}
	for name, c := range map[string]struct {
		concurrency    int
		earlier, later *function
		laterOp        string
	}{
		"for room in the pool":         {2, single, single, event.Insert},
		"as a barrier":                 {8, single, single, event.Truncate},
		"for a batch":                  {1, batch, single, event.Insert},
		"for a batch, with a pool":     {8, batch, single, event.Insert},
		"as a transaction":             {8, single, transaction, event.Insert},
		"as a transaction for a batch": {1, batch, transaction, event.Insert},
		"as a batch":                   {8, single, batch, event.Insert},
	} {
		t.Run(name, func(t *testing.T) {
			var mu sync.Mutex
			var begun []uint64
			stop, cancel := context.WithCancel(t.Context())
			defer cancel()
			released := make(chan struct{})
			d := newDispatcher(t.Context(), stop, Config{Concurrency: c.concurrency}, func(_, _ context.Context, j *job) error {
				<-released
				cancel()
				mu.Lock()
				defer mu.Unlock()
				for _, it := range j.items {
					begun = append(begun, it.Sequence)
				}
				return nil
			}, func() bool { return stop.Err() != nil })
			if err := errors.Join(d.add(c.earlier, ownRow(1, event.Insert)), d.add(c.earlier, ownRow(2, event.Insert))); err != nil {
				t.Fatal(err)
			}
			close(released)
			err := d.finish(d.add(c.later, ownRow(3, c.laterOp)))
			slices.Sort(begun)
			if !errors.Is(err, errTurnOver) || !slices.Equal(begun, []uint64{1, 2}) {
				t.Errorf("events %v began, and the turn ended with %v; want 1 and 2, and the third left for the next turn", begun, err)
			}
		})
	}
}

func TestAStopWithinAnOpenTransactionBeginsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		other *function
		want  []uint64
	}{
		"a batch":       {&function{kind: takesBatch, maxChanges: 10}, nil},
		"a row's queue": {&function{kind: takesOne}, []uint64{2}},
	} {
		t.Run(name, func(t *testing.T) {
			var begun []uint64
			stop, cancel := context.WithCancel(t.Context())
			defer cancel()
			released := make(chan struct{})
			d := newDispatcher(t.Context(), stop, Config{Concurrency: 8}, func(_, _ context.Context, j *job) error {
				<-released
				begun = append(begun, j.first())
				return nil
			}, func() bool { return stop.Err() != nil })
			transaction := &function{kind: takesTransaction, maxBytes: 1}
			for i, f := range []*function{transaction, c.other, c.other} {
				e := event.Event{Op: event.Update, GTID: "g:1", Key: []byte(`{"id":1}`)}
				if err := d.add(f, item{Event: Event{Event: e, Sequence: uint64(i + 1)}}); err != nil {
					t.Fatal(err)
				}
			}
			cancel()
			close(released)
			if err := d.finish(errTurnOver); !errors.Is(err, errTurnOver) || !slices.Equal(begun, c.want) {
				t.Errorf("events %v began, and the turn ended with %v; want %v", begun, err, c.want)
			}
		})
	}
}

// ownRow returns an event that shares neither its row nor its transaction.
func ownRow(sequence uint64, op string) item {
	e := event.Event{Op: op, Key: fmt.Appendf(nil, `{"id":%d}`, sequence), Commit: true}
	return item{Event: Event{Event: e, Sequence: sequence}}
}
