package history

import (
	"math/big"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/feed"
	"github.com/binlogd/binlogd/pkg/event"
)

// This file decides which statements and notices concern a row.

// mayExist is false once the stream has shown that there is no row with the key.
func (t *Tracker) mayExist() bool {
	return len(t.rows) > 0 || !t.absent || t.key != nil && !t.key.unique
}

func (t *Tracker) takeStatement(e feed.Entry) []Hit {
	t.recheck = true
	// Each partition has a copy. The one that counts is on the row's own.
	onPartition := func(r *row) bool { return r.partition == e.Partition }
	concerns := slices.ContainsFunc(t.rows, onPartition) || len(t.rows) == 0 && t.mayExist() && e.Partition == 0
	if e.Event.Op == event.Truncate || e.Event.Action == "drop" {
		t.rows = slices.DeleteFunc(t.rows, onPartition)
		t.absent = true
	}
	if e.Event.Action == "rename" && len(t.rows) == 0 {
		t.absent = false // the table that takes the name brings its own rows
		concerns = e.Partition == 0
	}
	if !concerns || e.Event.Action == "create" {
		return nil
	}
	return []Hit{{Entry: e}}
}

func (t *Tracker) takeNotice(e feed.Entry) []Hit {
	const mostSnapshots = 100
	concerns := t.mayExist()
	switch n := e.Notice; n.Notice {
	case event.Cascade:
		return t.takeCascade(e)
	case event.SnapshotBegin:
		if t.isOutside(n) {
			t.outside = append(t.outside[max(len(t.outside)-mostSnapshots, 0):], n.Snapshot)
			return nil
		}
	case event.SnapshotEnd:
		concerns = concerns && !slices.Contains(t.outside, n.Snapshot)
	default:
		// The table may have gained the row without an event.
		t.recheck, t.absent, concerns = true, false, true
		if n.Reason != event.ReasonDDL {
			t.forgetValues()
		}
	}
	if !concerns {
		return nil
	}
	return []Hit{{Entry: e}}
}

func (t *Tracker) forgetValues() {
	for _, r := range t.rows {
		clear(r.values)
		r.remember(r.key)
	}
}

// isOutside reports whether a snapshot's range is sure not to have the row. That is known only of integers, which need no collation.
func (t *Tracker) isOutside(n *event.Notice) bool {
	if t.key == nil || t.debezium {
		return false
	}
	if len(t.rows) == 0 {
		return t.isSoughtOutside(n)
	}
	return !slices.ContainsFunc(t.rows, func(r *row) bool {
		return !excludes(n, string(r.key.Get(t.key.leading))) // a text keeps its quotes, and so is no number
	})
}

// isSoughtOutside goes by the value that was given, once another row has shown the column to hold integers.
func (t *Tracker) isSoughtOutside(n *event.Notice) bool {
	i := slices.Index(t.key.columns, t.key.leading)
	if i < 0 || t.recheck || len(t.entrances) > 0 {
		return false // the row may have a key other than the given one
	}
	_, isInteger := new(big.Int).SetString(string(t.sample.Get(t.key.leading)), 10)
	return isInteger && excludes(n, t.key.given[i])
}

// excludes reports whether first is an integer beyond a snapshot's range.
func excludes(n *event.Notice, first string) bool {
	beyond := func(bound []string, side int) bool {
		if len(bound) == 0 {
			return false
		}
		order, ok := compareNumbers(first, bound[0])
		return ok && order == side
	}
	return beyond(n.From, -1) || beyond(n.To, 1)
}

func (t *Tracker) takeCascade(e feed.Entry) (hits []Hit) {
	where, set := feed.ParseRow(e.Notice.Where), feed.ParseRow(e.Notice.Set)
	for _, r := range slices.Clone(t.rows) {
		may, sure := t.reaches(where, r)
		if !may {
			continue
		}
		hit := Hit{Entry: e, row: r, key: r.key}
		switch moved := t.key.of(set, r.key); {
		case !sure:
			for _, c := range set {
				delete(r.values, c.Name)
			}
		case e.Notice.Action == event.Delete:
			t.remove(r)
		case moved != nil && !t.sameKey(r.key, moved):
			hit.oldKey, hit.newKey, hit.key = r.key, moved, moved
			t.move(r, mark{}, moved, e)
			fallthrough
		default:
			r.remember(set)
		}
		hits = append(hits, hit)
	}
	if len(hits) > 0 || len(t.rows) > 0 {
		return hits
	}
	return t.takeBlindCascade(e, where, set)
}

// reaches compares a cascade's condition with what is known of a row.
func (t *Tracker) reaches(where feed.Row, r *row) (may, sure bool) {
	sure = true
	for _, c := range where {
		known, ok := r.values[c.Name]
		if ok && !t.same([]byte(known), c.Value) {
			return false, false
		}
		sure = sure && ok
	}
	return true, sure
}

// takeBlindCascade has only the key to go by. A cascade on other columns could have met any row, so those are only counted.
func (t *Tracker) takeBlindCascade(e feed.Entry, where, set feed.Row) []Hit {
	agrees := func(columns feed.Row) (compared, agree bool) {
		for _, c := range columns {
			if v, ok := t.valueOf(c.Name); ok && !v.is(c.Value) {
				return true, false
			} else if ok {
				compared = true
			}
		}
		return compared, true
	}
	// It may have given a row the key.
	if compared, agree := agrees(set); compared && agree {
		t.absent = false
		t.arrival = &arrival{sequence: e.Sequence, where: where, set: set}
		return []Hit{{Entry: e}}
	}
	compared, agree := agrees(where)
	if !t.mayExist() || !agree {
		return nil
	}
	if !compared {
		t.tally.cascades++
		return nil
	}
	return []Hit{{Entry: e}}
}

// An arrival is a cascade that set columns of the key to the sought values.
type arrival struct {
	sequence   uint64
	where, set feed.Row
}

// origin returns the key that a row had before the cascade, if the cascade can have given it its present one.
func (a *arrival) origin(k *key, present feed.Row) *mark {
	if a == nil || slices.ContainsFunc(a.where, func(c feed.Column) bool { return present.Get(c.Name) == nil }) {
		return nil
	}
	return &mark{key: k.of(a.where, present), sequence: a.sequence}
}

// valueOf returns the value that was given for a column. Before any row has shown the key, only column=value can tell.
func (t *Tracker) valueOf(column string) (value, bool) {
	if t.key != nil {
		if i := slices.Index(t.key.columns, column); i >= 0 {
			return t.key.values[i], true
		}
		return value{}, false
	}
	for _, arg := range t.args {
		if name, given, ok := strings.Cut(arg, "="); ok && strings.EqualFold(name, column) {
			return newValue(given, t.hashKey), true
		}
	}
	return value{}, false
}
