package snapshot

import (
	"iter"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
)

type plannedTable struct {
	source.Table
	turn record.Turn
}

// parentsFirst orders tables so that each follows those that its foreign keys refer to, unless they lead in a circle.
func parentsFirst(tables []source.Table, parents map[source.Table][]source.Table) []plannedTable {
	planned := make([]plannedTable, len(tables))
	for i, t := range tables {
		planned[i] = plannedTable{Table: t, turn: record.Turn{Key: position.TableKey(t.DB, t.Name)}}
	}
	byTurn := func(a, b plannedTable) int { return a.turn.Compare(b.turn) }
	slices.SortFunc(planned, byTurn) // so that a circle is always cut at the same place

	const visiting = -1
	depths := map[source.Table]int{}
	var depthOf func(t source.Table) int
	depthOf = func(t source.Table) int {
		if depth, known := depths[t]; known {
			return depth
		}
		depths[t] = visiting
		depth := 0
		for _, parent := range slices.SortedFunc(slices.Values(parents[t]), compareTables) {
			depth = max(depth, depthOf(parent)+1)
		}
		depths[t] = depth
		return depth
	}
	for i := range planned {
		planned[i].turn.Depth = depthOf(planned[i].Table)
	}
	slices.SortFunc(planned, byTurn)
	return planned
}

func compareTables(a, b source.Table) int { return strings.Compare(a.String(), b.String()) }

// after yields the tables that a snapshot has yet to begin, each with the record's Last once it has.
func (p plan) after(s record.Snapshot) iter.Seq2[plannedTable, string] {
	return func(yield func(plannedTable, string) bool) {
		byKey := slices.SortedFunc(slices.Values(p.tables), func(a, b plannedTable) int { return strings.Compare(a.turn.Key, b.turn.Key) })
		last := s.Last
		for _, table := range p.tables {
			if table.turn.Key <= s.Last || table.turn.Compare(s.Reached) <= 0 {
				continue
			}
			for ; len(byKey) > 0 && (byKey[0].turn.Key <= last || byKey[0].turn.Compare(table.turn) <= 0); byKey = byKey[1:] {
				last = max(last, byKey[0].turn.Key)
			}
			if !yield(table, last) {
				return
			}
		}
	}
}
