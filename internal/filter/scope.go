package filter

import (
	"slices"
	"strings"
)

// Scope is the tables that one pattern matches, but for those that are excluded.
type Scope struct {
	pattern pattern
	exclude []pattern
	fold    bool
}

// Scopes returns scopes that hold every table, existing or not, which f selects and an include
// pattern of request matches. They may hold more. A request without patterns asks for all.
func (f Filter) Scopes(request Filter) []Scope {
	if f.fold {
		request = request.Fold()
	}
	var scopes []Scope
	for _, p := range f.includes() {
		asked := request.include
		if len(asked) == 0 {
			asked = []pattern{p}
		}
		for _, q := range asked {
			both := pattern{db: narrower(p.db, q.db), table: narrower(p.table, q.table)}
			if p.overlaps(q) && !f.excludes(both.db.sample(), both.table.sample()) {
				scopes = append(scopes, Scope{pattern: both, exclude: f.exclude, fold: f.fold})
			}
		}
	}
	return scopes
}

// Overlaps reports whether some table could match an include pattern of each filter.
func (f Filter) Overlaps(other Filter) bool {
	return slices.ContainsFunc(f.includes(), func(p pattern) bool { return slices.ContainsFunc(other.includes(), p.overlaps) })
}

// Covers reports whether f selects all that the include patterns of other match. It must have no exclusions.
func (f Filter) Covers(other Filter) bool {
	return !slices.ContainsFunc(other.includes(), func(p pattern) bool { return !f.Match(p.db.sample(), p.table.sample()) })
}

// Literal returns the database and the table. A name that has a wildcard is empty.
func (s Scope) Literal() (db, table string) { return s.pattern.db.literal(), s.pattern.table.literal() }

// SampleDB is the pattern for databases with a NUL for each wildcard. No name holds
// a NUL, so another pattern that matches this can only do so by covering them all.
func (s Scope) SampleDB() string { return s.pattern.db.sample() }

// MatchDB reports whether the scope reaches into the database.
func (s Scope) MatchDB(db string) bool {
	return Filter{include: []pattern{s.pattern}, exclude: s.exclude, fold: s.fold}.MatchDB(db)
}

// In narrows the scope to one database.
func (s Scope) In(db string) Scope {
	s.pattern.db = glob{db}
	return s
}

// Within reports whether other's pattern matches all that s does.
func (s Scope) Within(other Scope) bool {
	return other.pattern.admits(s.pattern.db.sample()) && other.pattern.table.match(s.pattern.table.sample())
}

func (s Scope) String() string { return list([]pattern{s.pattern}) }

// overlaps reports whether some table could match both include patterns.
func (p pattern) overlaps(q pattern) bool {
	if db := narrower(p.db, q.db).literal(); db != "" && (!p.admits(db) || !q.admits(db)) {
		return false
	}
	return p.db.overlaps(q.db) && p.table.overlaps(q.table)
}

func (g glob) overlaps(h glob) bool {
	if len(g) == 1 || len(h) == 1 {
		return g.match(h.sample()) || h.match(g.sample())
	}
	// Only the first and last pieces can conflict. Between them, a name has room for all the other pieces of both globs.
	gEnd, hEnd := g[len(g)-1], h[len(h)-1]
	return (strings.HasPrefix(g[0], h[0]) || strings.HasPrefix(h[0], g[0])) &&
		(strings.HasSuffix(gEnd, hEnd) || strings.HasSuffix(hEnd, gEnd))
}

// sample returns a name that stands for all that g matches. Only a wildcard can match its NULs.
func (g glob) sample() string { return strings.Join(g, "\x00") }

// narrower returns the glob that the other covers. If neither does, it returns the one with the longer prefix.
func narrower(g, h glob) glob {
	switch {
	case g.match(h.sample()):
		return h
	case h.match(g.sample()):
		return g
	}
	return slices.MaxFunc([]glob{g, h}, func(a, b glob) int { return len(a[0]) - len(b[0]) })
}
