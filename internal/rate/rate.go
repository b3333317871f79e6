// Package rate turns counts that only grow into rates, averaged over the last few seconds.
package rate

import "time"

// span is the time over which a rate is averaged.
const span = 5 * time.Second

// Window holds the recent samples of one or several counts. The zero value is empty.
type Window[T any] struct {
	samples []sample[T] // oldest first
}

type sample[T any] struct {
	at     time.Time
	counts T
}

// Add takes a sample, and forgets those that are too old. The one before it is always kept.
func (w *Window[T]) Add(at time.Time, counts T) {
	for len(w.samples) > 1 && at.Sub(w.samples[0].at) > span {
		w.samples = w.samples[1:]
	}
	w.samples = append(w.samples, sample[T]{at, counts})
}

// Latest returns the last sample, or the zero value.
func (w *Window[T]) Latest() (counts T) {
	if len(w.samples) == 0 {
		return counts
	}
	return w.samples[len(w.samples)-1].counts
}

// PerSecond returns the rate of the count that pick takes from a sample. It is zero until there are two samples.
func (w *Window[T]) PerSecond(pick func(T) uint64) float64 {
	if len(w.samples) == 0 {
		return 0
	}
	first, last := w.samples[0], w.samples[len(w.samples)-1]
	if !last.at.After(first.at) {
		return 0
	}
	return float64(pick(last.counts)-pick(first.counts)) / last.at.Sub(first.at).Seconds()
}
