package statement

import "strings"

// Effects is what an ALTER does to a table that no row event shows.
type Effects struct {
	// ChangesKey is set if the primary key is added, dropped or declared anew.
	ChangesKey bool
	// BringsRows is set if rows come from another table or a tablespace's file.
	BringsRows bool
	// RemovedColumns lists the columns that are dropped or lose their names.
	RemovedColumns []string
}

// effects reads the clauses of an ALTER TABLE, which follow the table's name. It takes a copy, so the caller's parser stays put.
func effects(p parser) Effects {
	var e Effects
	if p.accept("WAIT") {
		p.advance()
	}
	p.accept("NOWAIT")
	for p.token.Kind != End {
		p.clause(&e)
		for p.token.Kind != End && (p.depth > 0 || !p.token.Is(",")) {
			// PRIMARY is reserved, so it cannot be a name. It can stand anywhere in a column's definition.
			e.ChangesKey = e.ChangesKey || p.token.Is("PRIMARY")
			p.advance()
		}
		p.advance()
	}
	return e
}

// clause reads the first words of a clause. Elsewhere IMPORT and EXCHANGE may be the names of columns.
func (p *parser) clause(e *Effects) {
	switch {
	case p.accept("EXCHANGE", "IMPORT"):
		e.BringsRows = e.BringsRows || p.token.Is("PARTITION", "TABLESPACE")
	case p.accept("CONVERT"):
		e.BringsRows = e.BringsRows || p.token.Is("TABLE")
	case p.accept("DROP"):
		p.dropClause(e)
	case p.accept("CHANGE"):
		p.accept("COLUMN")
		p.renamedColumn(e)
	case p.accept("RENAME"):
		if p.accept("COLUMN") {
			p.renamedColumn(e)
		}
	}
}

func (p *parser) dropClause(e *Effects) {
	switch {
	case p.accept("INDEX", "KEY", "CONSTRAINT"):
		e.ChangesKey = p.namesPrimary() || e.ChangesKey
	case p.token.Is("PRIMARY", "FOREIGN", "CHECK", "PARTITION"):
	default:
		p.accept("COLUMN")
		p.skipIfExists()
		// MariaDB's DROP SYSTEM VERSIONING and DROP PERIOD FOR begin with words that could name columns.
		if name := p.name(); !p.token.Is("VERSIONING", "FOR") {
			e.RemovedColumns = append(e.RemovedColumns, name)
		}
	}
}

// namesPrimary takes the name of an index, and reports whether that is the primary key.
func (p *parser) namesPrimary() bool {
	p.skipIfExists()
	return strings.EqualFold(p.name(), "PRIMARY")
}

func (p *parser) renamedColumn(e *Effects) {
	p.skipIfExists()
	from := p.name()
	p.accept("TO")
	if !strings.EqualFold(from, p.name()) {
		e.RemovedColumns = append(e.RemovedColumns, from)
	}
}
