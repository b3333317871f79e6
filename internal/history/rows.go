package history

import (
	"context"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/feed"
	"github.com/binlogd/binlogd/pkg/event"
)

// This file follows rows through their inserts, updates, deletes, reads and backfills.

// longValue is the size of the JSON above which a value is not kept.
const longValue = 4 << 10

func (t *Tracker) takeChange(ctx context.Context, e feed.Entry) []Hit {
	before, after, named := feed.ParseRow(e.Event.Before), feed.ParseRow(e.Event.After), feed.ParseRow(e.Event.Key)
	// An update that logs only what it sets has the rest of its key in before.
	hit := Hit{Entry: e, key: t.key.of(after, before, named)}
	t.sample = hit.key
	old := t.key.of(before)
	if !t.key.unique {
		return t.takeUnkeyed(hit, old)
	}
	moved := mark{key: old, sequence: e.Sequence}
	if e.Event.Op == event.Insert {
		moved = t.firstHalf(ctx, e)
	}
	halfRow := t.halfRow
	t.halfRow = nil
	switch {
	case moved.key == nil || t.sameKey(moved.key, hit.key):
		hit.row = t.rowAt(hit.key, e, e.Event.Op == event.Insert)
	case e.Debezium && e.Event.Op == event.Update:
		// It would have been a delete and an insert if these columns were the key.
		return t.takeUnkeyed(hit, old)
	default:
		hit.oldKey, hit.newKey = moved.key, hit.key
		hit.row = halfRow
		if e.Event.Op == event.Update {
			hit.row = t.rowAt(old, e, false)
		}
		hit.row = t.move(hit.row, moved, hit.key, e)
	}
	if hit.row == nil {
		return nil
	}
	t.tally.found = true
	hit.row.partition = e.Partition
	hit.row.remember(before)
	hit.row.remember(after)
	if e.Event.Op == event.Delete {
		t.remove(hit.row)
		if t.half.Sequence == e.Sequence {
			t.halfRow = hit.row
		}
	}
	return []Hit{hit}
}

// takeUnkeyed takes a change of any row that has the values before or after it.
func (t *Tracker) takeUnkeyed(hit Hit, old feed.Row) []Hit {
	if !t.isSought(hit.key) && !t.isSought(old) {
		return nil
	}
	t.tally.found = true
	hit.key = nil
	return []Hit{hit}
}

func (t *Tracker) isSought(key feed.Row) bool {
	if t.only || !t.key.matches(key, value.resembles) {
		return false
	}
	t.tally.resembled = t.tally.resembled || !t.key.matches(key, value.is)
	return true
}

// firstHalf returns the key that was deleted, if an insert is the second half of an update.
func (t *Tracker) firstHalf(ctx context.Context, insert feed.Entry) mark {
	change, isSecond := strings.CutSuffix(insert.ID, ".2")
	if !isSecond || t.half.ID != change+".1" {
		return mark{}
	}
	if t.halfRow != nil {
		return mark{key: t.halfRow.key, sequence: t.half.Sequence}
	}
	e, _ := t.parse(ctx, t.half)
	return mark{key: t.key.of(feed.ParseRow(e.Event.Before), feed.ParseRow(e.Event.Key)), sequence: t.half.Sequence}
}

func (t *Tracker) takeBackfill(e feed.Entry) (hits []Hit) {
	for _, object := range e.Backfill.Rows {
		image := feed.ParseRow(object)
		hit := Hit{Entry: e, image: image, key: t.key.of(image)}
		t.sample = hit.key
		if !t.key.unique {
			hits = append(hits, t.takeUnkeyed(hit, nil)...)
			continue
		}
		hit.row = t.rowAt(hit.key, e, false)
		if hit.row != nil {
			t.tally.found = true
			hit.row.remember(image)
			hits = append(hits, hit)
		}
	}
	if e.Backfill.Object != nil { // the pointer has the key of its one row
		key := t.key.of(feed.ParseRow(e.Backfill.Key))
		if r := t.rowAt(key, e, false); r != nil {
			t.tally.found = true
			hits = append(hits, Hit{Entry: e, key: key, row: r})
		}
	}
	return hits
}

// followed returns the row that has a key now, if it is one of those that are followed.
func (t *Tracker) followed(key feed.Row) *row {
	for _, r := range t.rows {
		if t.sameKey(r.key, key) {
			return r
		}
	}
	return nil
}

// rowAt returns the row that has a key, and begins to follow it if it is sought. It returns nil for any other row.
func (t *Tracker) rowAt(key feed.Row, e feed.Entry, isNew bool) *row {
	r := t.followed(key)
	if r != nil && !isNew {
		return r
	}
	if r != nil {
		t.remove(r) // it went without an event
	}
	enters := slices.ContainsFunc(t.entrances, func(at mark) bool {
		return (at.sequence == e.Sequence || t.only && at.sequence > e.Sequence) && t.sameKey(at.key, key)
	})
	if !enters && !t.isSought(key) {
		return nil
	}
	r = &row{key: key, values: map[string]string{}, first: mark{key: key, sequence: e.Sequence}}
	if !isNew {
		r.origin = t.arrival.origin(t.key, key)
	}
	t.arrival = nil
	t.add(r)
	return r
}

// move gives a row another key. If it was not followed, and so r is nil, it may be from now on.
func (t *Tracker) move(r *row, from mark, to feed.Row, e feed.Entry) *row {
	if r == nil {
		r = t.rowAt(to, e, true)
		if r != nil {
			r.origin = &from
		}
		return r
	}
	t.remove(r)
	if other := t.followed(to); other != nil {
		t.remove(other)
	}
	r.key = to
	t.add(r)
	return r
}

func (t *Tracker) add(r *row) {
	if len(t.rows) == mostRows {
		t.rows = slices.Delete(t.rows, 0, 1)
		t.tally.abandoned++
	}
	t.rows = append(t.rows, r)
}

func (t *Tracker) remove(r *row) {
	t.rows = slices.DeleteFunc(t.rows, func(other *row) bool { return other == r })
	t.absent = true
}

func (r *row) remember(image feed.Row) {
	for _, c := range image {
		if len(c.Value) > longValue {
			delete(r.values, c.Name)
		} else {
			r.values[c.Name] = string(c.Value)
		}
	}
}

// image returns the known values, in no order.
func (r *row) image() (image feed.Row) {
	for name, value := range r.values {
		image = append(image, feed.Column{Name: name, Value: []byte(value)})
	}
	return image
}
