package statement

// maxTargets bounds the tables collected from one write. A write with more is taken to change any table.
const maxTargets = 256

// write recognises the statements that change rows. Where several tables are
// joined it names them all, since a needless halt is better than a lost change.
func (p *parser) write() Statement {
	s := Statement{Kind: Write}
	var first parser // at the first table's name
	switch {
	case p.accept("INSERT", "REPLACE"):
		p.skip("LOW_PRIORITY", "DELAYED", "HIGH_PRIORITY", "IGNORE", "INTO")
		first = *p
		s.Targets = []Target{{Table: p.table()}}
	case p.accept("UPDATE"):
		p.skip("LOW_PRIORITY", "IGNORE")
		first = *p
		s.Targets = p.tableList("SET")
	case p.accept("DELETE"):
		plain := p.token.Is("FROM")
		if p.seek("FROM") {
			p.advance()
			first = *p
			rest := first
			rest.table()
			s.Empties = plain && first.token.IsName() && rest.token.Kind == End
			s.Targets = p.tableList("WHERE", "ORDER", "LIMIT", "RETURNING")
		}
	case p.accept("LOAD"):
		if p.seek("TABLE") {
			p.advance()
			s.Targets = []Target{{Table: p.table()}}
		}
	case p.accept("SELECT", "DO", "CALL"): // logged for a stored function that writes
	default:
		return Statement{}
	}
	if len(s.Targets) == 1 && first.token.Kind != End {
		table := first.table()
		s.Bookkeeping = bookkeeping(table, first)
	}
	return s
}

// tableList collects the tables of a join, up to one of the keywords that end it.
func (p *parser) tableList(until ...string) []Target {
	var targets []Target
	expected := true // a table's name comes next
	for p.token.Kind != End && (p.depth > 0 || !p.token.Is(until...)) {
		if expected && p.token.IsName() {
			targets = append(targets, Target{Table: p.table()})
			if len(targets) > maxTargets {
				return nil
			}
			expected = false
			continue
		}
		expected = p.token.Is(",", "JOIN", "STRAIGHT_JOIN", "USING") || expected && p.token.Is("(")
		p.advance()
	}
	return targets
}
