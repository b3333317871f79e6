// Package filter selects tables by db.table patterns. It does no I/O.
//
// Invariants:
//   - A system schema is selected only by a pattern that spells its name out.
//   - No name or pattern holds a NUL. So a pattern with a NUL in place of each wildcard stands for all the
//     names that it matches, and another pattern can match that sample only by covering them all.
package filter

import (
	"slices"
	"strings"
)

// Filter selects the tables that an include pattern matches and no exclude
// pattern does. The zero value selects everything but the system schemas.
type Filter struct {
	include []pattern // empty for *.*
	exclude []pattern
	fold    bool
}

// New parses patterns of the form db.table, in which * stands for any run of
// characters and backticks quote. No include pattern means *.*. A system
// schema is selected only by a pattern that spells its name out.
func New(include, exclude []string) (Filter, error) {
	in, err := parseAll(include)
	if err != nil {
		return Filter{}, err
	}
	ex, err := parseAll(exclude)
	if err != nil {
		return Filter{}, err
	}
	return Filter{include: in, exclude: ex}, nil
}

// Match reports whether the table is selected.
func (f Filter) Match(db, table string) bool {
	if f.fold {
		db, table = strings.ToLower(db), strings.ToLower(table)
	}
	return slices.ContainsFunc(f.includes(), func(p pattern) bool {
		return p.admits(db) && p.table.match(table)
	}) && !f.excludes(db, table)
}

// Names reports whether an include pattern matches the table and spells its name out.
func (f Filter) Names(db, table string) bool {
	if f.fold {
		db, table = strings.ToLower(db), strings.ToLower(table)
	}
	return slices.ContainsFunc(f.include, func(p pattern) bool { return p.admits(db) && p.table.literal() == table })
}

// MatchDB reports whether some table of the database could be selected.
func (f Filter) MatchDB(db string) bool {
	if f.fold {
		db = strings.ToLower(db)
	}
	// An exclusion that matches the sample covers all the tables that p includes.
	return slices.ContainsFunc(f.includes(), func(p pattern) bool {
		return p.admits(db) && !f.excludes(db, p.table.sample())
	})
}

// Fold returns a copy that ignores case, as a server does when its
// lower_case_table_names is not 0.
func (f Filter) Fold() Filter {
	return Filter{include: lower(f.include), exclude: lower(f.exclude), fold: true}
}

// String describes the filter. The order and repetition of patterns do not show.
func (f Filter) String() string {
	if len(f.exclude) == 0 {
		return list(f.includes())
	}
	return list(f.includes()) + " except " + list(f.exclude)
}

func (f Filter) includes() []pattern {
	if len(f.include) == 0 {
		return []pattern{{db: glob{"", ""}, table: glob{"", ""}}}
	}
	return f.include
}

func (f Filter) excludes(db, table string) bool {
	return slices.ContainsFunc(f.exclude, func(p pattern) bool {
		return p.db.match(db) && p.table.match(table)
	})
}

// admits reports whether p, as an include pattern, reaches into the database.
func (p pattern) admits(db string) bool {
	switch db {
	case "mysql", "sys", "information_schema", "performance_schema":
		return len(p.db) == 1 && p.db[0] == db
	}
	return p.db.match(db)
}

func lower(patterns []pattern) []pattern {
	out := make([]pattern, len(patterns))
	for i, p := range patterns {
		out[i] = pattern{db: p.db.lower(), table: p.table.lower()}
	}
	return out
}

// Patterns returns what New would take to make the filter again.
func (f Filter) Patterns() (include, exclude []string) { return texts(f.includes()), texts(f.exclude) }

func list(patterns []pattern) string { return strings.Join(texts(patterns), ", ") }

func texts(patterns []pattern) []string {
	var all []string
	for _, p := range patterns {
		all = append(all, p.db.String()+"."+p.table.String())
	}
	slices.Sort(all)
	return slices.Compact(all)
}
