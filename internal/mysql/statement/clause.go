package statement

import (
	"regexp"
	"slices"
	"strings"
)

// Clause is a part of CREATE TABLE, ALTER TABLE or CREATE INDEX: a column, a key, a constraint, options or partitions.
type Clause struct {
	// Column is the one that the clause defines or alters, if any. Former is its old name, if the clause gives one.
	Column, Former string
	// Inputs holds the names in Column's expression or default.
	Inputs []string
	// Names holds all that may name a column of the table, including those above.
	Names []string
	// Bounds is set if the clause gives the values of partitions without saying of which columns.
	Bounds bool

	literals []span
}

// span is a part of a statement's text.
type span struct{ start, end int }

// piece is a token with its place. A parenthesis has the depth of what is outside it.
type piece struct {
	Token
	span
	depth int
}

// pieces is a run of tokens. Its methods take any length, since a statement may be in a syntax that is unknown here.
type pieces []piece

func tokenize(sql string, mode Mode) pieces {
	var all pieces
	l := NewLexer(sql, mode)
	for depth := 0; ; {
		l.skipBlanks()
		start := len(sql) - len(l.rest)
		t := l.Next()
		switch {
		case t.Kind == End:
			return all
		case t.Is(")"):
			depth--
		}
		all = append(all, piece{Token: t, span: span{start, len(sql) - len(l.rest)}, depth: depth})
		if t.Is("(") {
			depth++
		}
	}
}

func (ps pieces) at(i int) piece {
	if i < 0 || i >= len(ps) {
		return piece{}
	}
	return ps[i]
}

// accept takes a phrase if all of it comes next.
func (ps *pieces) accept(phrase ...string) bool {
	for i, keyword := range phrase {
		if !ps.at(i).Is(keyword) {
			return false
		}
	}
	*ps = (*ps)[len(phrase):]
	return true
}

func (ps *pieces) skipCondition() { _ = ps.accept("IF", "EXISTS") || ps.accept("IF", "NOT", "EXISTS") }

// name takes a name with any qualifiers, and returns its last part.
func (ps *pieces) name() (name string) {
	ps.accept(".")
	for more := true; more && len(*ps) > 0; more = ps.accept(".") {
		name = (*ps)[0].Text
		*ps = (*ps)[1:]
	}
	return name
}

// group takes the parentheses that come next, and returns what they hold.
func (ps *pieces) group() pieces {
	open := ps.at(0)
	if !ps.accept("(") {
		return nil
	}
	n := slices.IndexFunc(*ps, func(p piece) bool { return p.depth <= open.depth })
	if n < 0 {
		n = len(*ps)
	}
	inside := (*ps)[:n]
	*ps = (*ps)[min(n+1, len(*ps)):]
	return inside
}

// split cuts at the outermost commas, and before PARTITION BY.
func (ps pieces) split() []pieces {
	var parts []pieces
	start := 0
	for i, p := range ps {
		switch {
		case p.depth != ps[0].depth:
		case p.Is(","):
			parts = append(parts, ps[start:i])
			start = i + 1
		case p.Is("PARTITION") && ps.at(i+1).Is("BY"):
			parts = append(parts, ps[start:i])
			start = i
		}
	}
	return append(parts, ps[start:])
}

// Clauses splits a statement that creates or alters a table or an index.
func Clauses(sql string, mode Mode) []Clause {
	ps := tokenize(sql, mode)
	head := slices.IndexFunc(ps, func(p piece) bool { return p.Is("TABLE", "INDEX") })
	if head < 0 || ps[head].Is("INDEX") {
		return []Clause{ps.other()}
	}
	creates := slices.ContainsFunc(ps[:head], func(p piece) bool { return p.Is("CREATE") })
	ps = ps[head+1:]
	ps.skipCondition()
	ps.name()
	if ps.accept("WAIT") {
		ps.name()
	}
	ps.accept("NOWAIT")

	var clauses []Clause
	if creates {
		clauses = ps.group().elements()
	}
	for _, part := range ps.split() {
		clauses = append(clauses, part.alteration()...)
	}
	return clauses
}

func (ps pieces) elements() []Clause {
	var clauses []Clause
	for _, part := range ps.split() {
		clauses = append(clauses, part.element())
	}
	return clauses
}

// element reads a column or a constraint.
func (ps pieces) element() Clause {
	reserved := ps.at(0).Is("CONSTRAINT", "PRIMARY", "UNIQUE", "KEY", "INDEX", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK", "PARTITION", "LIKE")
	if reserved || ps.at(1).Is("FOR", "VERSIONING") {
		return ps.other()
	}
	return ps.column("")
}

func (ps pieces) alteration() []Clause {
	verb := ps.at(0)
	whole := ps
	renamesColumn := verb.Is("RENAME") && ps.at(1).Is("COLUMN")
	if !verb.Is("ADD", "CHANGE", "MODIFY", "ALTER") && !renamesColumn {
		return []Clause{whole.other()}
	}
	ps = ps[1:]
	ps.accept("COLUMN")
	ps.skipCondition()
	switch {
	case verb.Is("ADD") && ps.at(0).Is("("):
		return ps.group().elements()
	case verb.Is("CHANGE", "RENAME"):
		former := ps.name()
		ps.accept("TO")
		return []Clause{ps.column(former)}
	}
	return []Clause{ps.element()}
}

// column reads a column's name and all that follows it.
func (ps pieces) column(former string) Clause {
	c := Clause{Former: former, Column: ps.name()}
	for i, p := range ps {
		if p.depth == ps[0].depth && p.Is("AS", "DEFAULT") {
			c.Inputs = append(c.Inputs, ps[i+1:].expression().names()...)
		}
	}
	c.Names = slices.Concat([]string{c.Column}, c.Inputs, ps.enclosed().names())
	if former != "" {
		c.Names = append(c.Names, former)
	}
	// Only a type's length comes before all of these.
	values := slices.IndexFunc(ps, func(p piece) bool { return p.Is("AS", "DEFAULT", "CHECK", "ENUM", "SET") })
	c.literals = ps.literals(func(i int) bool { return values < 0 || i < values })
	return c
}

// other reads a clause that is about no single column. Outside parentheses it has only options.
func (ps pieces) other() Clause {
	inner := ps.enclosed()
	has := func(keyword string) bool { return slices.ContainsFunc(ps, func(p piece) bool { return p.Is(keyword) }) }
	isKey := !has("CHECK") && !has("VALUES")
	isPrefix := func(i int) bool {
		return isKey && inner[i].depth == ps[0].depth+2 && inner.at(i-2).IsName() && inner.at(i-1).Is("(")
	}
	return Clause{Names: inner.names(), Bounds: has("VALUES") && !has("BY"), literals: inner.literals(isPrefix)}
}

// expression returns the name, the call or the parentheses that come first.
func (ps pieces) expression() pieces {
	if ps.at(0).IsName() && !ps.at(1).Is("(") {
		return ps[:1]
	}
	if ps.at(0).IsName() {
		ps = ps[1:]
	}
	return ps.group()
}

// enclosed leaves out what stands outside parentheses.
func (ps pieces) enclosed() pieces {
	depth := ps.at(0).depth
	return slices.DeleteFunc(slices.Clone(ps), func(p piece) bool { return p.depth == depth })
}

// names leaves out functions, numbers and the commonest reserved words. Any other word may name a column.
func (ps pieces) names() []string {
	var names []string
	for i, p := range ps {
		reserved := p.Is("AND", "AS", "BETWEEN", "CASE", "CHAR", "COLLATE", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "DIV", "ELSE",
			"FALSE", "IN", "INTERVAL", "IS", "LIKE", "MOD", "NOT", "NULL", "OR", "PARTITION", "THEN", "TRUE", "USING", "VALUES", "WHEN")
		call := p.Kind == Word && ps.at(i+1).Is("(")
		if p.IsName() && !reserved && !call && !p.IsNumber() {
			names = append(names, p.Text)
		}
	}
	return names
}

// number matches the words of a number, which the lexer splits at its point and at its exponent's sign.
var number = regexp.MustCompile(`^(?i:\d+(e\d*)?|0x[0-9a-f]+|0b[01]+)$`)

// IsNumber reports whether t is a number, or a part of one.
func (t Token) IsNumber() bool { return t.Kind == Word && number.MatchString(t.Text) }

// literals finds the strings, and the numbers that are no lengths.
func (ps pieces) literals(isLength func(i int) bool) []span {
	var found []span
	for i, p := range ps {
		if p.Kind != Literal && (!p.IsNumber() || isLength(i)) {
			continue
		}
		s := p.span
		if before := ps.at(i - 1); before.end == s.start && before.Is("x", "b", ".", "-", "+") {
			s.start = before.start
		}
		if last := len(found) - 1; last >= 0 && found[last].end == s.start {
			found[last].end = s.end
		} else {
			found = append(found, s)
		}
	}
	return found
}

// Redact replaces the literals of some of a statement's clauses, which must be in their order.
func Redact(sql string, clauses []Clause) string {
	var b strings.Builder
	end := 0
	for _, c := range clauses {
		for _, s := range c.literals {
			b.WriteString(sql[end:s.start])
			b.WriteString("'***'")
			end = s.end
		}
	}
	b.WriteString(sql[end:])
	return b.String()
}
