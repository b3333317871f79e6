package snapshot

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/binlogd/binlogd/internal/position"
)

// TestCopyEndsEqualToTheTable takes snapshots of a table that keeps changing, with a binlog that lags behind it,
// full and minimal images, DDL and takeovers. A consumer builds a copy from the stream. Each row that is published
// must be as the table had it at that point of the binlog, and the copy must end equal to the table.
func TestCopyEndsEqualToTheTable(t *testing.T) {
	for seed := range uint64(500) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, seed)
			for again := true; w.merger.snapshot().Scan.Table != ""; again = !again {
				w.readChunk(again)
			}
			w.churn()
			w.deliver(len(w.backlog))
			if w.stored[0].TablesDone != 1 {
				t.Fatalf("the table is not done: %+v", w.stored[0])
			}
			if !maps.Equal(w.copied, w.table) {
				t.Fatalf("the copy is\n%v\nbut the table is\n%v", w.copied, w.table)
			}
		})
	}
}

// maxID is small, so that changes often meet on one key.
const maxID = 16

// world is a server with one table, and a consumer that copies it.
type world struct {
	*harness
	random *rand.Rand
	ids    map[string]int // by token

	table map[int]item
	// backlog holds the changes that are committed, but that the Merger has not been told of.
	backlog []change
	// logged is the table without the backlog.
	logged map[int]item
	copied map[int]item
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{
		harness: newHarness(t), random: rand.New(rand.NewPCG(seed, 0)),
		ids: map[string]int{}, table: map[int]item{}, copied: map[int]item{},
	}
	for id := 1; id <= maxID; id++ {
		w.ids[token(id)] = id
		if w.random.IntN(3) > 0 {
			w.table[id] = item{id, w.value(), w.value()}
		}
	}
	w.logged = maps.Clone(w.table)
	return w
}

func (w *world) value() int { return w.random.IntN(1e6) }

// churn commits a few changes, and delivers some of the backlog.
func (w *world) churn() {
	for range w.random.IntN(4) {
		c := w.randomChange()
		apply(w.table, c)
		w.backlog = append(w.backlog, c)
	}
	w.deliver(w.random.IntN(len(w.backlog) + 1))
}

func (w *world) randomChange() change {
	id := 1 + w.random.IntN(maxID)
	old, exists := w.table[id]
	if !exists {
		return change{after: item{id, w.value(), w.value()}}
	}
	if w.random.IntN(4) == 0 {
		return change{before: old}
	}
	set := item{absent, w.value(), absent}
	if w.random.IntN(2) == 0 {
		set = item{absent, absent, w.value()}
	}
	if to := 1 + w.random.IntN(maxID); w.table[to] == (item{}) {
		set.id = to
	}
	if w.random.IntN(3) > 0 {
		return minimal(id, set)
	}
	return change{before: old, after: overlay(old, set)}
}

func overlay(old, set item) item {
	pick := func(old, set int) int {
		if set == absent {
			return old
		}
		return set
	}
	return item{pick(old.id, set.id), pick(old.a, set.a), pick(old.b, set.b)}
}

// apply does what a consumer does with an event. It cannot use a minimal update of a row that it does not have.
func apply(table map[int]item, c change) {
	old, exists := table[c.before.id]
	delete(table, c.before.id)
	if c.after != (item{}) && (exists || isWhole(c.after.image())) {
		updated := overlay(old, c.after)
		table[updated.id] = updated
	}
}

// deliver publishes the first n changes of the backlog.
func (w *world) deliver(n int) {
	for _, c := range w.backlog[:n] {
		w.log(c)
		apply(w.logged, c)
		apply(w.copied, c)
	}
	w.backlog = w.backlog[n:]
}

// readChunk does as the reader does, while the table changes between any two of its steps.
func (w *world) readChunk(again bool) {
	if w.random.IntN(8) == 0 {
		w.takeOver()
	}
	if !hasTurn(w.merger.snapshot().Scan, again) {
		return
	}
	w.churn()
	w.describe()
	r := w.open()
	w.churn()
	res := w.selectRows(r.snapshot.Scan, again)
	w.deliver(len(w.backlog)) // up to the watermark
	w.churn()
	if w.random.IntN(10) == 0 {
		w.statement(alterItems)
	}

	published := len(w.reads)
	w.merge(r, res)
	for _, it := range w.reads[published:] {
		if it != w.logged[it.id] {
			w.Fatalf("%v was published where the table had %v", it, w.logged[it.id])
		}
		w.copied[it.id] = it
	}
}

// selectRows answers the queries of package scan.
func (w *world) selectRows(progress position.Scan, again bool) result {
	limit := 1 + w.random.IntN(4)
	res := result{again: again}
	if again {
		res.keys = progress.Again[:min(len(progress.Again), limit)]
	}
	var found rows
	for _, id := range slices.Sorted(maps.Keys(w.table)) {
		ahead := !progress.Ended && id > w.ids[progress.Cursor] && (progress.Final == "" || id <= w.ids[progress.Final])
		if again && !ahead && slices.Contains(res.keys, token(id)) || !again && ahead && found.Len() < limit {
			found.items = append(found.items, w.table[id])
		}
	}
	if found.Len() > 1 && w.random.IntN(4) == 0 {
		found = rows{items: found.items[:1], truncated: true}
	}
	res.chunk = found
	res.exhausted = found.Len() < limit && !found.truncated
	if !again && progress.Final == "" && !res.exhausted {
		w.churn()
		if len(w.table) > 0 {
			res.final = token(slices.Max(slices.Collect(maps.Keys(w.table))))
		}
	}
	return res
}
