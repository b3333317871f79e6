// Package logqueue stands between a log and an output that may stall, such as a pipe that nobody reads.
//
// Invariants:
//   - Writing a line never waits for the output, and memory is bounded in bytes.
//   - Lines come out whole and in order. Each one that does not is counted, and a notice takes the place of each gap.
package logqueue

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// Queue is an [io.Writer] that takes one line with each call. It is safe for concurrent use.
type Queue struct {
	limit   int
	dropped atomic.Uint64
	done    chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	lines   [][]byte
	size    int // of lines
	// refused counts the lines that came after those. Once one is refused all are, until the output has caught up,
	// so that a slow output gets one long gap and not a notice for every other line.
	refused uint64
	closed  bool
}

// New returns a queue that holds up to limit bytes for out, or one line of any size.
// notice makes the line that tells of a gap. It must not write to the queue.
func New(out io.Writer, limit int, notice func(dropped uint64) []byte) *Queue {
	q := &Queue{limit: limit, done: make(chan struct{})}
	q.changed.L = &q.mu
	go q.drain(&output{Writer: out, notice: notice})
	return q
}

// Write queues a line or drops it. It never fails.
func (q *Queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.refused > 0 || q.size > 0 && q.size+len(line) > q.limit {
		q.refused++
		q.dropped.Add(1)
	} else if len(line) > 0 {
		q.lines = append(q.lines, bytes.Clone(line))
		q.size += len(line)
	}
	q.changed.Signal()
	return len(line), nil
}

// Dropped returns how many lines found no room, or were refused by the output.
func (q *Queue) Dropped() uint64 { return q.dropped.Load() }

// Close waits until the queue is written out, but no longer than patience. Nothing can interrupt a write to a file
// that blocks, so the queue's goroutine is then left to end with the process.
func (q *Queue) Close(patience time.Duration) {
	q.mu.Lock()
	q.closed = true
	q.changed.Signal()
	q.mu.Unlock()
	select {
	case <-q.done:
	case <-time.After(patience):
	}
}

func (q *Queue) drain(out *output) {
	defer close(q.done)
	for {
		line, refused := q.next()
		out.missing += refused
		noticed := out.tellOfGap()
		switch {
		case line == nil && refused == 0:
			return
		case line != nil && (!noticed || !out.put(line)):
			out.missing++
			q.dropped.Add(1)
		}
	}
}

// next waits for a line, or for the length of the gap after the last one. It returns neither once all is over.
func (q *Queue) next() (line []byte, refused uint64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.lines) == 0 && q.refused == 0 && !q.closed {
		q.changed.Wait()
	}
	if len(q.lines) == 0 {
		refused, q.refused = q.refused, 0
		return nil, refused
	}
	line, q.lines[0] = q.lines[0], nil
	q.lines = q.lines[1:]
	q.size -= len(line)
	return line, 0
}

// output belongs to the queue's goroutine.
type output struct {
	io.Writer
	notice func(dropped uint64) []byte
	// missing counts the dropped lines that no notice has told of.
	missing uint64
	// torn is set after a part of a line, as a full disk leaves one.
	torn bool
}

// tellOfGap reports whether the output now knows of all that is missing.
func (o *output) tellOfGap() bool {
	if o.missing > 0 && o.put(o.notice(o.missing)) {
		o.missing = 0
	}
	return o.missing == 0
}

func (o *output) put(line []byte) bool {
	if o.torn {
		line = append([]byte{'\n'}, line...)
	}
	n, err := o.Write(line)
	if n > 0 {
		o.torn = err != nil && line[n-1] != '\n'
	}
	return err == nil
}
