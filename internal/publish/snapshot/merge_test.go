package snapshot

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/scan"
	"github.com/binlogd/binlogd/internal/mysql/statement"
)

var one, two, three = item{1, 10, 11}, item{2, 20, 21}, item{3, 30, 31}

// In each case the SELECT finds rows one, two and three, and the changes come inside the window.
func TestWindowCorrectsChunk(t *testing.T) {
	changed := item{2, 25, 21}
	for _, c := range []struct {
		name    string
		changes []change
		reads   []item
		again   []int
	}{
		{"no change", nil, []item{one, two, three}, nil},
		{"another row inserted", []change{{after: item{4, 0, 0}}}, []item{one, two, three}, nil},
		{"inserted", []change{{after: two}}, []item{one, three}, nil},
		{"changed", []change{{before: two, after: changed}}, []item{one, three}, nil},
		{"changed without an event", []change{omitted(change{before: two, after: changed})}, []item{one, changed, three}, nil},
		{"deleted", []change{{before: two}}, []item{one, three}, nil},
		{"last row deleted", []change{{before: three}}, []item{one, two}, nil},
		{"re-keyed", []change{{before: two, after: item{9, 20, 21}}}, []item{one, three}, nil},
		{"re-keyed without an event", []change{omitted(change{before: two, after: item{9, 20, 21}})}, []item{one, three}, []int{9}},
		{"minimal update", []change{minimal(2, item{absent, 25, absent})}, []item{one, changed, three}, nil},
		{
			"minimal updates add up",
			[]change{minimal(2, item{absent, 24, 26}), minimal(2, item{absent, 25, absent})},
			[]item{one, {2, 25, 26}, three}, nil,
		},
		{"minimal update, then deleted", []change{minimal(2, item{absent, 25, absent}), {before: two}}, []item{one, three}, nil},
		{"inserted, then minimal update", []change{{after: two}, minimal(2, item{absent, 25, absent})}, []item{one, three}, nil},
		{
			"inserted, then minimal update without an event",
			[]change{{after: two}, omitted(minimal(2, item{absent, 25, absent}))},
			[]item{one, three}, []int{2},
		},
		{"minimal insert", []change{{after: item{2, 20, absent}}}, []item{one, three}, []int{2}},
		{"minimal update of the key", []change{minimal(2, item{9, absent, absent})}, []item{one, three}, []int{9}},
		{"another row takes the key", []change{{before: two}, minimal(9, item{2, absent, absent})}, []item{one, three}, []int{2}},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newHarness(t)
			r := h.open()
			h.log(c.changes...)
			h.merge(r, next(one, two, three))
			h.wantReads(c.reads...)
			h.wantAgain(c.again...)
			if got := h.stored[0].Scan.Cursor; got != token(3) {
				t.Errorf("a successor would go on from %q, not from row 3", got)
			}
		})
	}
}

// In each case key 2 is read again, and the changes come inside the window.
func TestKeysAreReadAgain(t *testing.T) {
	for _, c := range []struct {
		name    string
		found   rows
		changes []change
		reads   []item
		again   []int
	}{
		{name: "found", found: rows{items: []item{two}}, reads: []item{two}},
		{name: "not found"},
		{name: "not reached", found: rows{truncated: true}, again: []int{2}},
		{name: "the collation matches another key", found: rows{items: []item{three}}},
		{name: "deleted", found: rows{items: []item{two}}, changes: []change{{before: two}}},
		{name: "published whole", found: rows{items: []item{two}}, changes: []change{{before: two, after: item{2, 25, 21}}}},
		{
			name: "minimal update", found: rows{items: []item{two}},
			changes: []change{minimal(2, item{absent, 25, absent})}, reads: []item{{2, 25, 21}},
		},
		{name: "moves on", found: rows{items: []item{two}}, changes: []change{minimal(2, item{5, absent, absent})}, again: []int{5}},
		{
			name: "another row takes the key", found: rows{items: []item{two}},
			changes: []change{{before: two}, minimal(5, item{2, absent, absent})}, again: []int{2},
		},
		{name: "inserted after the SELECT without an event", changes: []change{omitted(change{after: two})}, again: []int{2}},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newHarness(t)
			h.log(minimal(9, item{2, absent, absent}))
			h.wantAgain(2)
			r := h.open()
			h.log(c.changes...)
			h.merge(r, result{chunk: c.found, again: true, keys: tokens(2)})
			h.wantReads(c.reads...)
			h.wantAgain(c.again...)
		})
	}
}

func TestTableEndsOnceNoKeyIsLeft(t *testing.T) {
	h := newHarness(t)
	h.log(minimal(9, item{2, absent, absent}))
	h.merge(h.open(), result{chunk: rows{items: []item{one, two}}, exhausted: true})
	h.wantReads(one)
	// Row one has been published, so its new key needs no read.
	h.log(minimal(1, item{5, absent, absent}))
	h.wantAgain(2)

	h.merge(h.open(), result{chunk: rows{items: []item{two}}, again: true, keys: tokens(2)})
	h.wantReads(one, two)
	if s := h.stored[0]; s.TablesDone != 1 || s.Scan.Table != "" {
		t.Errorf("the table is not done: %+v", s)
	}
}

func TestTooManyKeysToReadAgainFailTheTable(t *testing.T) {
	h := newHarness(t)
	// In base64, each of these keys takes just over a quarter of the limit.
	for i := range 4 {
		key := row.Value{Kind: row.Text, Bytes: slices.Repeat([]byte{byte(i)}, againBytes/4*3/4)}
		h.step(func() error { return h.merger.Change(t.Context(), items, one.image(), []row.Value{key, {}, {}}, true) })
		if failed := strings.Contains(h.failures(), "too many rows got new keys"); failed != (i == 3) {
			t.Fatalf("after %d keys, the failures are %s", i+1, h.failures())
		}
	}
}

func TestOverflowDropsTheChunk(t *testing.T) {
	h := newHarness(t)
	r := h.open()
	huge := []row.Value{{}, {Kind: row.Binary, Bytes: make([]byte, windowBytes)}, {}}
	h.step(func() error { return h.merger.Change(t.Context(), items, two.image(), huge, true) })
	if h.merge(r, next(one, two)) {
		t.Error("a chunk was merged with a window that overflowed")
	}
	h.wantReads()

	h.merge(h.open(), next(one, two))
	h.wantReads(one, two)
}

func TestDDLInsideTheWindow(t *testing.T) {
	scanned := statement.Table{DB: items.DB, Name: items.Name}
	other := statement.Table{DB: items.DB, Name: "other"}
	alter := func(e statement.Effects) statement.Target {
		return statement.Target{Table: scanned, Action: statement.Alter, Effects: e}
	}
	for _, c := range []struct {
		name    string
		target  statement.Target
		merged  bool
		failure string // if rows were published before
	}{
		{"another table", statement.Target{Table: other, Action: statement.Drop}, true, ""},
		{"truncate", statement.Target{Table: scanned}, false, ""},
		{"column dropped", alter(statement.Effects{RemovedColumns: []string{"a"}}), false, ""},
		{"key column dropped", alter(statement.Effects{RemovedColumns: []string{"ID"}}), false, "changed its key"},
		{"key changed", alter(statement.Effects{ChangesKey: true}), false, "changed its key"},
		{"partition exchanged", alter(statement.Effects{BringsRows: true}), false, "brought other rows"},
		{"dropped", statement.Target{Table: scanned, Action: statement.Drop}, false, "it was dropped"},
		{"database dropped", statement.Target{Table: statement.Table{DB: items.DB}, Action: statement.Drop}, false, "it was dropped"},
		{"renamed", statement.Target{Table: other, From: scanned, Action: statement.Rename}, false, "it was renamed"},
	} {
		t.Run(c.name+" in the first chunk", func(t *testing.T) {
			h := newHarness(t)
			r := h.open()
			h.statement(binlog.Statement{Target: c.target})
			if merged := h.merge(r, next(one)); merged != c.merged || h.stored[0].TablesFailed > 0 {
				t.Errorf("merged: %v, failures: %s", merged, h.failures())
			}
			if _, needed := h.merger.needsDescription(); needed == c.merged {
				t.Errorf("a new description is needed: %v", needed)
			}
		})
		t.Run(c.name+" in a later chunk", func(t *testing.T) {
			h := newHarness(t)
			h.merge(h.open(), next(one))
			r := h.open()
			h.statement(binlog.Statement{Target: c.target})
			merged := h.merge(r, next(two))
			failed := h.stored[0].TablesFailed > 0
			if merged != c.merged || failed != (c.failure != "") || !strings.Contains(h.failures(), c.failure) {
				t.Errorf("merged: %v, failures: %s", merged, h.failures())
			}
		})
	}
}

var alterItems = binlog.Statement{Target: statement.Target{Table: statement.Table{DB: "shop", Name: "items"}, Action: statement.Alter}}

func TestColumnsThatChangeWithoutDDLDropTheChunk(t *testing.T) {
	h := newHarness(t)
	r := h.open()
	narrower := &row.Table{DB: items.DB, Name: items.Name, Columns: items.Columns[:2]}
	h.step(func() error { return h.merger.Change(t.Context(), narrower, nil, three.image()[:2], true) })
	if h.merge(r, next(one)) {
		t.Error("a chunk was merged with rows of other columns")
	}
}

func TestDescriptionAfterDDL(t *testing.T) {
	h := newHarness(t)
	h.merge(h.open(), next(one))
	h.statement(alterItems)
	d, _ := h.merger.needsDescription()
	h.statement(alterItems)
	h.must(h.merger.setDescription(t.Context(), h.offset, described(d, "by id")))
	d, needed := h.merger.needsDescription()
	if !needed {
		t.Fatal("a description from before DDL was adopted")
	}
	if err := h.merger.setDescription(t.Context(), h.offset, described(d, "by id, descending")); !scan.IsRefusal(err) {
		t.Errorf("got %v, want a refusal to use the cursor under another order", err)
	}
}

func TestRefusalCountsUnlessDDLExplainsIt(t *testing.T) {
	h := newHarness(t)
	refused := result{refusal: scan.Refuse("no such column")}
	if _, err := h.merger.merge(t.Context(), h.offset, h.open(), refused); !errors.Is(err, refused.refusal) {
		t.Errorf("got %v, want the refusal", err)
	}
	r := h.open()
	h.statement(alterItems)
	if _, err := h.merger.merge(t.Context(), h.offset, r, refused); err != nil {
		t.Errorf("got %v after DDL", err)
	}
}

func TestCursorThatDoesNotMoveIsRefused(t *testing.T) {
	h := newHarness(t)
	h.merge(h.open(), next(one))
	if _, err := h.merger.merge(t.Context(), h.offset, h.open(), next(one)); !scan.IsRefusal(err) {
		t.Errorf("got %v, want a refusal", err)
	}
	h.wantReads(one)
}

func TestErrorsOfTheStream(t *testing.T) {
	rejectTwo := func(t *testing.T, cause error) (*harness, error) {
		h := newHarness(t)
		h.rejects = func(it item) error {
			if it == two {
				return cause
			}
			return nil
		}
		_, err := h.merger.merge(t.Context(), h.offset, h.open(), next(one, two, three))
		h.wantReads(one)
		return h, err
	}
	if h, err := rejectTwo(t, &RowError{errors.New("too large")}); err != nil || !strings.Contains(h.failures(), "shop.items too large") {
		t.Errorf("a RowError gives %v and the failures %s", err, h.failures())
	}
	if h, err := rejectTwo(t, context.Canceled); !errors.Is(err, context.Canceled) || h.stored[0].TablesFailed > 0 {
		t.Errorf("another error gives %v and the failures %s", err, h.failures())
	}
}

func TestChunkWaitsForTheWatermark(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t)
		r := h.open()
		high := h.offset + 1
		done := make(chan error)
		go func() {
			_, err := h.merger.merge(t.Context(), high, r, next(one, two))
			done <- err
		}()
		synctest.Wait()
		h.log(change{before: two})
		h.must(<-done)
		h.wantReads(one)
	})
}

func TestNoChunkFollowsAnAbortedStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t)
		r := h.open()
		h.merger.BeginStep()
		h.merger.AbortStep()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := h.merger.merge(ctx, offset(0), r, next(one)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want it to wait until the end", err)
		}
		h.wantReads()
	})
}
