// Package cascade works out what foreign keys do to other tables when a row changes, which most servers do not log. It does no I/O.
//
// Invariants:
//   - An [Effect] with a Where names exactly the rows that were changed. Where that cannot be had, it has none.
//   - The effects of a change and their order depend only on the change and on the definitions.
package cascade

import (
	"cmp"
	"iter"
	"slices"

	"github.com/binlogd/binlogd/internal/mysql/schema"
)

// Graph holds the foreign keys that change rows, and that lead to a selected table. It never changes. A nil one is empty.
type Graph struct {
	fold     func(schema.Name) schema.Name
	selected func(schema.Name) bool
	byParent map[schema.Name][]*edge
}

// edge is one foreign key.
type edge struct {
	schema.ForeignKey
	child schema.Name
	table *schema.Table
}

// NewGraph takes the tables under their folded names, and the function that folds one.
func NewGraph(tables iter.Seq[schema.Change], fold func(schema.Name) schema.Name, selected func(schema.Name) bool) *Graph {
	g := &Graph{fold: fold, selected: selected, byParent: map[schema.Name][]*edge{}}
	byChild := map[schema.Name][]*edge{}
	keys := map[schema.Name][]string{}
	var queue []schema.Name
	for c := range tables {
		keys[c.Name] = c.Table.Key
		for _, k := range c.Table.ForeignKeys {
			if k.OnDelete != "" || k.OnUpdate != "" {
				byChild[c.Name] = append(byChild[c.Name], &edge{ForeignKey: k, child: c.Name, table: c.Table})
			}
		}
		if byChild[c.Name] != nil && selected(c.Name) {
			queue = append(queue, c.Name)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, e := range byChild[queue[0]] {
			parent := fold(e.ParentOf(e.child))
			if e.Referenced == nil {
				e.Referenced = keys[parent]
			}
			g.byParent[parent] = append(g.byParent[parent], e)
			queue = append(queue, parent)
		}
		delete(byChild, queue[0])
	}
	for _, edges := range g.byParent {
		slices.SortFunc(edges, func(a, b *edge) int {
			return cmp.Or(schema.CompareNames(a.child, b.child), cmp.Compare(a.Name, b.Name))
		})
	}
	return g
}

func (g *Graph) edges(parent schema.Name) []*edge {
	if g == nil {
		return nil
	}
	return g.byParent[g.fold(parent)]
}

// IsParent reports whether changes to a table can cascade to a selected one.
func (g *Graph) IsParent(table schema.Name) bool { return len(g.edges(table)) > 0 }

// Descendants lists the selected tables to which any change of a table can cascade.
func (g *Graph) Descendants(table schema.Name) []schema.Name {
	var reached []schema.Name
	for queue := []schema.Name{table}; len(queue) > 0; queue = queue[1:] {
		for _, e := range g.edges(queue[0]) {
			if !slices.Contains(reached, e.child) {
				reached = append(reached, e.child)
				queue = append(queue, e.child)
			}
		}
	}
	return slices.DeleteFunc(reached, func(n schema.Name) bool { return !g.selected(n) })
}
