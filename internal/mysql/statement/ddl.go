package statement

import "cmp"

func ddl(action string, table Table) Statement {
	return Statement{Kind: DDL, Targets: []Target{{Table: table, Action: action}}}
}

func (p *parser) create() Statement {
	replaces := p.token.Is("OR")
	p.skip("OR", "REPLACE", "ONLINE", "OFFLINE", "UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR")
	var s Statement
	switch {
	case p.accept("TABLE"):
		p.skipIfExists()
		s = p.createTable(ddl(Create, p.table()))
	case p.accept("DATABASE", "SCHEMA"):
		p.skipIfExists()
		s = ddl(Create, Table{DB: p.name()})
	case p.accept("INDEX"):
		return p.index()
	default:
		return s
	}
	s.Targets[0].Replaces = replaces
	return s
}

// createTable looks for a query that fills the table. In row format the server
// logs the bare definition instead, and then the rows.
func (p *parser) createTable(s Statement) Statement {
	p.accept("(")
	if p.accept("LIKE") {
		s.Targets[0].Like = p.table()
	}
	for p.token.Kind != End {
		switch {
		case p.accept("SELECT", "TABLE"):
			s.Kind = Write
		case p.accept("VALUES"):
			if p.token.Is("ROW") {
				s.Kind = Write
			}
		case p.accept("START"):
			s.Opens = p.depth == 0 && p.token.Is("TRANSACTION")
		default:
			p.advance()
		}
	}
	return s
}

func (p *parser) index() Statement {
	if !p.seek("ON") {
		return Statement{}
	}
	p.advance()
	return ddl(Alter, p.table())
}

func (p *parser) alter() Statement {
	p.skip("ONLINE", "OFFLINE", "IGNORE")
	switch {
	case p.accept("TABLE"):
		p.skipIfExists()
		return p.alterTable(p.table())
	case p.accept("DATABASE", "SCHEMA"):
		if p.token.Is("DEFAULT", "CHARACTER", "CHAR", "CHARSET", "COLLATE", "ENCRYPTION", "READ", "COMMENT") {
			return ddl(Alter, Table{DB: p.db})
		}
		return ddl(Alter, Table{DB: p.name()})
	}
	return Statement{}
}

// alterTable finds the clauses that involve a second table.
func (p *parser) alterTable(table Table) Statement {
	s := ddl(Alter, table)
	s.Targets[0].Effects = effects(*p)
	p.db = cmp.Or(p.db, table.DB)
	for p.seek("RENAME", "WITH", "TO", "CONVERT") {
		clause := p.token
		p.advance()
		switch {
		case clause.Is("RENAME"):
			if p.token.Is("COLUMN", "INDEX", "KEY") {
				continue
			}
			p.accept("TO", "AS", "=")
			if to := p.table(); to != table {
				s.Targets[0] = Target{Table: to, Action: Rename, From: table, Effects: s.Targets[0].Effects}
			}
		case !p.accept("TABLE"):
		case clause.Is("WITH"): // EXCHANGE PARTITION p WITH TABLE t
			s.Targets[0].Like = p.table()
			s.Targets = append(s.Targets, Target{Table: s.Targets[0].Like, Action: Alter, Like: table, Effects: Effects{BringsRows: true}})
		case clause.Is("TO"): // CONVERT PARTITION p TO TABLE t
			s.Targets = append(s.Targets, Target{Table: p.table(), Action: Create, Like: table, Effects: Effects{BringsRows: true}})
		default: // CONVERT TABLE t TO PARTITION p
			s.Targets[0].Like = p.table()
			s.Targets = append(s.Targets, Target{Table: s.Targets[0].Like, Action: Drop})
		}
	}
	return s
}

func (p *parser) drop() Statement {
	p.skip("ONLINE", "OFFLINE")
	switch {
	case p.accept("TABLE", "TABLES"):
		p.skipIfExists()
		s := ddl(Drop, p.table())
		for p.accept(",") {
			s.Targets = append(s.Targets, Target{Table: p.table(), Action: Drop})
		}
		return s
	case p.accept("DATABASE", "SCHEMA"):
		p.skipIfExists()
		return ddl(Drop, Table{DB: p.name()})
	case p.accept("INDEX"):
		primary := p.namesPrimary()
		s := p.index()
		for i := range s.Targets {
			s.Targets[i].ChangesKey = primary
		}
		return s
	}
	return Statement{}
}

func (p *parser) rename() Statement {
	if !p.accept("TABLE", "TABLES") {
		return Statement{}
	}
	p.skipIfExists()
	s := Statement{Kind: DDL}
	for more := true; more; more = p.accept(",") {
		from := p.table()
		if !p.seek("TO") {
			break
		}
		p.advance()
		s.Targets = append(s.Targets, Target{Table: p.table(), Action: Rename, From: from})
	}
	return s
}
