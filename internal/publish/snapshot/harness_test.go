package snapshot

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/scan"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
	"github.com/binlogd/binlogd/pkg/event"
)

// items is the table of all these tests.
var items = &row.Table{DB: "shop", Name: "items", Key: []int{0}, Columns: []row.Column{{Name: "id"}, {Name: "a"}, {Name: "b"}}}

// item is a row of items. Ids start at 1, so the zero item stands for no row.
type item struct{ id, a, b int }

// absent stands for a column that an image lacks.
const absent = -1

func (it item) image() []row.Value {
	if it == (item{}) {
		return nil
	}
	image := make([]row.Value, 3)
	for i, n := range []int{it.id, it.a, it.b} {
		if n != absent {
			image[i] = row.Value{Kind: row.Int, Num: uint64(n)}
		}
	}
	return image
}

func token(id int) string { return string(scan.NewTokens(nil).Of(item{id: id}.image()[:1])) }

func tokens(ids ...int) (list []string) {
	for _, id := range ids {
		list = append(list, token(id))
	}
	return list
}

// change is one row event.
type change struct {
	before, after item
	// omitted is set if the settings leave the event out of the stream.
	omitted bool
}

// minimal is an update of the row with an id, as binlog_row_image = MINIMAL logs it.
func minimal(id int, set item) change { return change{before: item{id, absent, absent}, after: set} }

func omitted(c change) change {
	c.omitted = true
	return c
}

// rows is a chunk.
type rows struct {
	items     []item
	truncated bool
}

func (c rows) Len() int              { return len(c.items) }
func (c rows) Time() time.Time       { return time.Time{} }
func (c rows) Truncated() bool       { return c.truncated }
func (c rows) Row(i int) []row.Value { return c.items[i].image() }
func (c rows) Key(i int) []byte      { return []byte(token(c.items[i].id)) }
func (c rows) Cursor(i int) []byte   { return c.Key(i) }

// offset is a watermark. Each step of the harness's binlog is one byte long.
type offset uint64

func (o offset) Reached(_ gtid.Set, place position.Place) bool { return place.Offset >= uint64(o) }

// harness plays the binlog, the reader and the stream to a Merger that has begun to read items.
type harness struct {
	*testing.T
	merger *Merger
	offset offset

	reads []item
	// stored is what a successor would make of the last record and the ids after it.
	stored record.Snapshots
	// rejects, unless nil, may return an error for a row in place of publishing it.
	rejects func(item) error
}

func newHarness(t *testing.T) *harness {
	h := &harness{T: t, stored: record.Snapshots{{Snapshot: api.Snapshot{ID: "s", State: api.Queued}}}}
	h.takeOver()
	h.must(h.merger.begin(h.Context(), h.offset, 1, 0))
	h.merger.startTable(plannedTable{Table: source.Table{DB: items.DB, Name: items.Name}}, "")
	h.describe()
	return h
}

// takeOver replaces the Merger by one that knows only what is stored.
func (h *harness) takeOver() {
	hides := shape.NewRules(config.Config{}, nil).Hides
	h.merger = NewMerger(Options{Snapshots: h.stored, Hides: hides, Stream: h, Log: slog.New(slog.DiscardHandler)})
	h.step(func() error { return nil })
}

func (h *harness) Read(_ context.Context, _ string, _ *row.Table, id position.ReadID, _ time.Time, values []row.Value) error {
	it := item{int(values[0].Num), int(values[1].Num), int(values[2].Num)}
	if h.rejects != nil {
		if err := h.rejects(it); err != nil {
			return err
		}
	}
	if want := uint64(len(h.reads) + 1); id.N != want || string(id.Key) != token(it.id) {
		h.Errorf("read %d, of %v, has the id %s", want, it, id.Append(nil))
	}
	h.reads = append(h.reads, it)
	h.stored = h.stored.Published(id)
	return nil
}

func (h *harness) Notify(_ context.Context, id position.ReadID, _ event.Notice) error {
	h.stored = h.stored.Published(id)
	return nil
}

func (h *harness) Flush(context.Context) error { return nil }

func (h *harness) Save(_ context.Context, list record.Snapshots) error {
	h.stored = list
	return nil
}

func (h *harness) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// step takes one step through the binlog.
func (h *harness) step(f func() error) {
	h.Helper()
	h.merger.BeginStep()
	h.must(f())
	h.offset++
	h.merger.EndStep(&binlog.Step{Kind: binlog.Finished, Place: position.Place{File: "binlog.1", Offset: uint64(h.offset)}})
}

func (h *harness) log(changes ...change) {
	h.Helper()
	for _, c := range changes {
		h.step(func() error {
			return h.merger.Change(h.Context(), items, c.before.image(), c.after.image(), !c.omitted)
		})
	}
}

func (h *harness) statement(s binlog.Statement) {
	h.Helper()
	h.step(func() error { return h.merger.Statement(h.Context(), s) })
}

func described(d description, order string) description {
	d.table = &scan.Table{Schema: items, KeyNames: []string{"id"}, Order: order}
	return d
}

func (h *harness) describe() {
	h.Helper()
	if d, needed := h.merger.needsDescription(); needed {
		h.must(h.merger.setDescription(h.Context(), h.offset, described(d, "by id")))
	}
}

func (h *harness) open() round {
	h.Helper()
	r, ok := h.merger.openWindow()
	if !ok {
		h.Fatal("no window opened")
	}
	return r
}

func (h *harness) merge(r round, res result) (merged bool) {
	h.Helper()
	merged, err := h.merger.merge(h.Context(), h.offset, r, res)
	h.must(err)
	return merged
}

// next is the result of reading the rows after the cursor, if more follow them.
func next(found ...item) result { return result{chunk: rows{items: found}} }

func (h *harness) wantReads(want ...item) {
	h.Helper()
	if !slices.Equal(h.reads, want) {
		h.Errorf("published %v, want %v", h.reads, want)
	}
}

// wantAgain checks the keys that are on record as ones to read again.
func (h *harness) wantAgain(ids ...int) {
	h.Helper()
	if got, want := h.stored[0].Scan.Again, tokens(ids...); !slices.Equal(got, want) {
		h.Errorf("the keys to read again are %q, want those of %v, %q", got, ids, want)
	}
}

// failures returns why tables are on record as failed.
func (h *harness) failures() string { return fmt.Sprint(h.stored[0].Failures) }
