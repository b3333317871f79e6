package handler

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/pkg/event"
)

// maxQueued bounds the jobs that wait behind another of the same row. A turn must finish them all.
const maxQueued = 4

// maxPoolBytes bounds the messages of the jobs that are running or queued. One more may take them past it.
const maxPoolBytes = 32 << 20

// pool runs several jobs at once, but those of one row in order. Only the dispatcher's goroutine calls its methods, and all
// but submit accept a nil pool.
type pool struct {
	size int
	run  func(*job) error
	// stopRetrying makes the jobs that are failing return.
	stopRetrying context.CancelFunc
	results      chan result
	// queued has an entry for each row that has a job running, with the jobs that wait behind it.
	queued map[string][]*job
	bytes  int
	// Once isOver reports true, no job is taken. A queued one starts only if a later one has, since that would otherwise come again.
	isOver      func() bool
	lastStarted uint64
	// err is the first failure. unfinished is the lowest sequence that has failed or was left out.
	err        error
	unfinished uint64
}

type result struct {
	key string
	job *job
	err error
}

func newPool(stop context.Context, size int, run func(stop context.Context, j *job) error) *pool {
	stop, cancel := context.WithCancel(stop)
	return &pool{
		size: size, run: func(j *job) error { return run(stop, j) }, stopRetrying: cancel,
		results: make(chan result, size), queued: map[string][]*job{}, unfinished: math.MaxUint64,
	}
}

// rowKey names the row that an event changes. It reports false for a barrier: an event that concerns other rows too, or may.
func rowKey(it *item) (string, bool) {
	if it.fault != nil || it.Object != nil || it.Op == event.Truncate || it.Op == event.DDL {
		return "", false
	}
	if len(it.Changed) > 0 && isObject(it.Key) {
		for column := range members(it.Key) {
			if slices.Contains(it.Changed, string(column)) {
				return "", false
			}
		}
	}
	// Most collations ignore case. All rows of a table without a key count as one.
	return it.DB + "\x00" + it.Table + "\x00" + strings.ToLower(string(it.Key)), true
}

// submit starts a job or queues it, as soon as there is room. It does neither once a job has failed or was left out.
func (p *pool) submit(key string, j *job) error {
	for p.outcome() == nil {
		waiting, busy := p.queued[key]
		hasRoom := busy && len(waiting) < maxQueued || !busy && len(p.queued) < p.size
		if len(p.results) > 0 || !hasRoom || p.bytes >= maxPoolBytes {
			p.collect()
			continue
		}
		if p.isOver() {
			return errTurnOver
		}
		p.bytes += j.items[0].size
		if busy {
			p.queued[key] = append(waiting, j)
		} else {
			p.queued[key] = nil
			p.start(key, j)
		}
		return nil
	}
	return p.outcome()
}

func (p *pool) start(key string, j *job) {
	p.lastStarted = max(p.lastStarted, j.first())
	go func() { p.results <- result{key, j, p.run(j)} }()
}

// collect waits for one job to end, and starts the next of its row.
func (p *pool) collect() {
	r := <-p.results
	p.bytes -= r.job.items[0].size
	waiting := p.queued[r.key]
	delete(p.queued, r.key)
	switch {
	case r.err != nil:
		p.err = cmp.Or(p.err, r.err)
		p.unfinished = min(p.unfinished, r.job.first())
		p.stopRetrying()
	case len(waiting) == 0:
	case waiting[0].first() > p.lastStarted && (p.outcome() != nil || p.isOver()):
		p.unfinished = min(p.unfinished, waiting[0].first())
	default:
		p.queued[r.key] = waiting[1:]
		p.start(r.key, waiting[0])
	}
}

// outcome returns the first failure, or errTurnOver if a job was left out.
func (p *pool) outcome() error {
	if p.err == nil && p.unfinished != math.MaxUint64 {
		return errTurnOver
	}
	return p.err
}

// drain waits until no job runs, and returns the outcome.
func (p *pool) drain() error {
	if p == nil {
		return nil
	}
	for len(p.queued) > 0 {
		p.collect()
	}
	return p.outcome()
}

// abandon ends the retries. The pool must still be drained.
func (p *pool) abandon() {
	if p != nil {
		p.stopRetrying()
	}
}

func (p *pool) firstUnfinished() uint64 {
	if p == nil {
		return math.MaxUint64
	}
	return p.unfinished
}
