package record

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

// Skips lists transactions that a run passes over when it comes to them. Those that are true give notice that their
// tables are stale. It is never changed once it is made.
//
// A release that does not know of the list drops it from its records, and halts on those transactions.
type Skips map[gtid.GTID]bool

// Contains reports whether g is listed.
func (s Skips) Contains(g gtid.GTID) bool {
	_, listed := s[g]
	return listed
}

// with returns the transactions of both lists. One gives notice if either says so.
func (s Skips) with(other Skips) Skips {
	both := Skips{}
	maps.Copy(both, s)
	for g, notifies := range other {
		both[g] = both[g] || notifies
	}
	return both
}

// After returns those that are still to come from a position.
func (s Skips) After(pos position.Position) Skips {
	left := maps.Clone(s)
	maps.DeleteFunc(left, func(g gtid.GTID, _ bool) bool {
		return pos.Done.Contains(g) || pos.ByFile() != (g.Flavour == gtid.File)
	})
	return left
}

// ForgetSkipped drops from Skips what the position has passed.
func (r *Record) ForgetSkipped() {
	// The server may have to send LastPublished again.
	if len(r.Skips) > 0 && r.LastPublished.IsZero() {
		r.Skips = r.Skips.After(*r.Position)
	}
	if len(r.Skips) == 0 {
		r.SkipsUntil = time.Time{}
	}
}

// skipSeries is the stored form of the transactions whose names differ only in their numbers.
type skipSeries struct {
	First gtid.GTID `json:"first"`
	// Gaps has for each further one how much its Seq exceeds that of the one before.
	Gaps []uint64 `json:"gaps,omitempty"`
	// Notify has the indexes of those that give notice, with zero for First.
	Notify []int `json:"notify,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (s Skips) MarshalJSON() ([]byte, error) {
	sorted := slices.SortedFunc(maps.Keys(s), func(a, b gtid.GTID) int {
		return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Server, b.Server), cmp.Compare(a.Seq, b.Seq))
	})
	var list []*skipSeries
	var series *skipSeries
	var last gtid.GTID
	for _, g := range sorted {
		if g.Origin == last.Origin && g.Server == last.Server {
			series.Gaps = append(series.Gaps, g.Seq-last.Seq)
		} else {
			series = &skipSeries{First: g}
			list = append(list, series)
		}
		if s[g] {
			series.Notify = append(series.Notify, len(series.Gaps))
		}
		last = g
	}
	return json.Marshal(list)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Skips) UnmarshalJSON(data []byte) error {
	var list []skipSeries
	if err := json.Unmarshal(data, &list); err != nil {
		return err
	}
	*s = Skips{}
	for _, series := range list {
		g := series.First
		for i, gap := range slices.Concat([]uint64{0}, series.Gaps) {
			g.Seq += gap
			_, (*s)[g] = slices.BinarySearch(series.Notify, i)
		}
	}
	return nil
}
