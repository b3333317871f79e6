package handler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/pkg/event"
)

// maxBatchBytes bounds the messages of the batches that are being gathered.
const maxBatchBytes = 16 << 20

// job is one call of a function, with its retries.
type job struct {
	function *function
	items    []item
	size     int
	// alone means that it is a single event, that all before it are finished, and that none after it has begun.
	alone bool
}

func (j *job) first() uint64 { return j.items[0].Sequence }

func (j *job) last() uint64 { return j.items[len(j.items)-1].Sequence }

func (j *job) add(it item) {
	j.items = append(j.items, it)
	j.size += it.size
}

// dispatcher turns the events of one turn into jobs, and runs them in an order that the program may rely on.
type dispatcher struct {
	run  func(*job) error
	pool *pool // nil without Config.Concurrency
	// These are asked after each wait, just before a job would begin. A batch is gathered until the turn is over, so it heeds only
	// isStopping. Both are false while a transaction can still be completed, so that it is never cut.
	isOver, isStopping func() bool
	// finishing means that no more events are added. A transaction that is open then is left to a later turn.
	finishing bool

	// batches are being gathered, one for each Batch. So are transactions, one for each Transaction, all of one commit.
	batches, transactions []*job
	batchBytes            int
	// lastBegun is the highest sequence among the gathered jobs that have begun.
	lastBegun uint64
	// transactionFirst is the sequence of the first event in transactions. It stays until all of them have been run.
	transactionFirst uint64
}

// newDispatcher takes run, which calls a job's function, and isOver, which reports whether to begin as little more as possible.
func newDispatcher(
	ctx, stop context.Context, cfg Config, run func(ctx, stop context.Context, j *job) error, isOver func() bool,
) *dispatcher {
	d := &dispatcher{run: func(j *job) error { return run(ctx, stop, j) }}
	d.isOver = func() bool { return !d.completesTransaction() && isOver() }
	d.isStopping = func() bool { return !d.completesTransaction() && stop.Err() != nil }
	if cfg.Concurrency > 1 {
		d.pool = newPool(stop, cfg.Concurrency, func(stop context.Context, j *job) error { return run(ctx, stop, j) })
		d.pool.isOver = d.isOver
	}
	return d
}

func (d *dispatcher) inTransaction() bool { return len(d.transactions) > 0 }

func (d *dispatcher) completesTransaction() bool { return d.inTransaction() && !d.finishing }

// transactionStart returns the sequence of the first event that is gathered for a transaction, or zero.
func (d *dispatcher) transactionStart() uint64 {
	if !d.inTransaction() {
		return 0
	}
	return d.transactionFirst
}

// add takes the next event for a function.
func (d *dispatcher) add(f *function, it item) error {
	if errors.Is(it.fault, errDebezium) {
		return it.fault
	}
	if err := d.endTransactionBefore(it); err != nil {
		return err
	}
	var err error
	switch f.kind {
	case takesBatch:
		err = d.addToBatch(f, it)
	case takesTransaction:
		err = d.addToTransaction(f, it)
	case takesOne:
		err = d.runOne(&job{function: f, items: []item{it}})
	}
	if err != nil {
		return err
	}
	return d.endTransactionAt(it)
}

// pass takes an event that has no function, since it can end a transaction.
func (d *dispatcher) pass(it item) error {
	if it.fault != nil {
		return nil
	}
	if err := d.endTransactionBefore(it); err != nil {
		return err
	}
	return d.endTransactionAt(it)
}

// endTransactionBefore is for a transaction without a last event, as when an operator has skipped the rest of it.
func (d *dispatcher) endTransactionBefore(it item) error {
	if d.inTransaction() && it.fault == nil && transactionOf(&it.Event) != transactionOf(&d.transactions[0].items[0].Event) {
		return d.runAll(&d.transactions)
	}
	return nil
}

// transactionOf names an event's transaction. From a source without GTIDs, the start of its id does.
func transactionOf(e *Event) string {
	if e.GTID != "" || e.Op == event.Read {
		return e.GTID
	}
	start, _, _ := strings.Cut(e.ID, "/")
	return start
}

func (d *dispatcher) endTransactionAt(it item) error {
	if it.Commit || it.fault != nil {
		return d.runAll(&d.transactions)
	}
	return nil
}

func (d *dispatcher) addToTransaction(f *function, it item) error {
	if err := d.runBatches(); err != nil {
		return err
	}
	if !d.inTransaction() {
		if err := d.makeWay(); err != nil {
			return err
		}
		d.transactionFirst = it.Sequence
	}
	j := jobFor(&d.transactions, f)
	j.add(it)
	if j.size > f.maxBytes {
		return tooLarge(j)
	}
	return nil
}

func (d *dispatcher) addToBatch(f *function, it item) error {
	j := jobFor(&d.batches, f)
	j.add(it)
	d.batchBytes += it.size
	// The size of a large event is not known yet, so it ends the batch.
	if len(j.items) >= f.maxChanges || d.batchBytes >= maxBatchBytes || it.Object != nil {
		return d.runBatches()
	}
	return nil
}

func jobFor(jobs *[]*job, f *function) *job {
	i := slices.IndexFunc(*jobs, func(j *job) bool { return j.function == f })
	if i < 0 {
		i = len(*jobs)
		*jobs = append(*jobs, &job{function: f})
	}
	return (*jobs)[i]
}

func (d *dispatcher) runBatches() error {
	d.batchBytes = 0
	return d.runAll(&d.batches)
}

// runAll runs gathered jobs one by one, with nothing beside them. One that fails stays in the list, with those after it.
// Once isStopping reports true, one begins only if a later event has, since that would otherwise come again.
func (d *dispatcher) runAll(jobs *[]*job) error {
	for len(*jobs) > 0 {
		if err := d.pool.drain(); err != nil {
			return err
		}
		j := (*jobs)[0]
		if d.isStopping() && j.first() > d.lastBegun {
			return errTurnOver
		}
		d.lastBegun = max(d.lastBegun, j.last())
		if err := d.run(j); err != nil {
			return &jobError{err}
		}
		*jobs = (*jobs)[1:]
	}
	return nil
}

func (d *dispatcher) runOne(j *job) error {
	if err := d.runBatches(); err != nil {
		return err
	}
	if d.pool != nil {
		if key, ok := rowKey(&j.items[0]); ok {
			return d.pool.submit(key, j)
		}
	}
	if err := d.makeWay(); err != nil {
		return err
	}
	j.alone = !d.inTransaction()
	return d.run(j)
}

// makeWay waits until no job runs, and returns nil if the next event may still begin then.
func (d *dispatcher) makeWay() error {
	if err := d.pool.drain(); err != nil {
		return err
	}
	if d.isOver() {
		return errTurnOver
	}
	return nil
}

// jobError marks the failure of a gathered job, so that finish does not run it again.
type jobError struct{ error }

func (e *jobError) Unwrap() error { return e.error }

// finish awaits the jobs that have begun. It runs the gathered batches too, unless cause says that the turn has gone wrong.
// It returns cause, or a later failure.
func (d *dispatcher) finish(cause error) error {
	d.finishing = true
	_, failed := errors.AsType[*jobError](cause)
	orderly := cause == nil || errors.Is(cause, errTurnOver)
	if orderly && !failed {
		cause = cmp.Or(d.runBatches(), cause)
	} else {
		d.pool.abandon()
	}
	err := d.pool.drain()
	d.pool.abandon() // which frees its context
	if err != nil && (cause == nil || errors.Is(cause, errTurnOver)) {
		return err
	}
	return cause
}

// firstUnfinished returns the sequence of the first event that was added and is not finished, or else the largest one.
func (d *dispatcher) firstUnfinished() uint64 {
	if d.inTransaction() {
		return min(d.transactionFirst, d.firstUnfinishedOutside())
	}
	return d.firstUnfinishedOutside()
}

// firstUnfinishedOutside is firstUnfinished without the events for a Transaction.
func (d *dispatcher) firstUnfinishedOutside() uint64 {
	first := d.pool.firstUnfinished()
	for _, j := range d.batches {
		first = min(first, j.first())
	}
	return first
}
