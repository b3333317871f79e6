package schema

import "cmp"

// indexSpec is an index as a statement defines it. Its Name is empty if the server is to make one up.
type indexSpec struct {
	Index
	// conditional is set by MariaDB's IF NOT EXISTS.
	conditional bool
	// references is set if it is for a column's REFERENCES, which MariaDB does not count as adding an index.
	references bool
}

// atConstraint tells a key, a constraint or a period from a column. VECTOR and PERIOD are not reserved, so they can name one.
func (p *parser) atConstraint() bool {
	return p.token.Is("CONSTRAINT", "PRIMARY", "UNIQUE", "KEY", "INDEX", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK") ||
		p.at("PERIOD", "FOR") || p.at("PERIOD", "IF") ||
		p.session.MariaDB && (p.at("VECTOR", "KEY") || p.at("VECTOR", "INDEX") || p.at("VECTOR", "("))
}

// constraint reads a key, a constraint or a period into e.
func (p *parser) constraint(e *edit) {
	var x indexSpec
	var symbol string
	if p.accept("CONSTRAINT") {
		x.conditional = p.ifNotExists()
		if !p.token.Is("PRIMARY", "UNIQUE", "FOREIGN", "CHECK") {
			symbol = p.name()
		}
	}
	switch {
	case p.accept("CHECK"):
		p.skipGroup()
		p.accept("NOT")
		p.accept("ENFORCED")
		return
	case p.accept("PERIOD"):
		p.period(e)
		return
	case p.accept("FOREIGN"):
		x.Implicit = true
	case p.accept("PRIMARY"):
		x.Kind = Primary
	default:
		x.Kind = p.indexKind()
	}
	p.acceptAny("KEY", "INDEX")
	p.indexName(&x)
	p.indexParts(&x)
	if x.Implicit {
		key := foreignSpec{ForeignKey: p.foreignKey(), conditional: x.conditional}
		x.Name = cmp.Or(symbol, x.Name)
		key.Name = symbol
		if p.session.MariaDB {
			key.Name = x.Name
		}
		for _, part := range x.Parts {
			key.Columns = append(key.Columns, intern(part.Column))
		}
		e.foreignKeys = append(e.foreignKeys, key)
	} else {
		x.Name = cmp.Or(x.Name, symbol)
		p.indexOptions(&x)
	}
	e.indexes = append(e.indexes, x)
}

func (p *parser) indexKind() string {
	for _, kind := range []string{Unique, Fulltext, Spatial, Vector} {
		if p.accept(kind) {
			return kind
		}
	}
	return ""
}

// indexName reads what stands between KEY and the parts, or between INDEX and ON.
func (p *parser) indexName(x *indexSpec) {
	x.conditional = p.ifNotExists() || x.conditional
	if !p.token.Is("(", "USING") {
		x.Name = p.columnName()
	}
	p.indexAlgorithm(x)
}

func (p *parser) indexAlgorithm(x *indexSpec) bool {
	if !p.acceptAny("USING", "TYPE") {
		return false
	}
	x.Hash = p.token.Is("HASH")
	p.name()
	return true
}

func (p *parser) indexParts(x *indexSpec) {
	p.expect("(")
	for more := true; more && p.err == nil; more = p.accept(",") {
		var part Part
		if p.token.Is("(") {
			p.skipGroup()
		} else {
			part.Column = p.name()
		}
		if p.accept("WITHOUT", "OVERLAPS") {
			x.WithoutOverlaps = true
			continue
		}
		if p.accept("(") {
			part.Prefix = p.number()
			p.expect(")")
		}
		p.accept("ASC")
		part.Descending = p.accept("DESC") && !p.session.MariaDB && !p.session.is57()
		x.Parts = append(x.Parts, part)
	}
	p.expect(")")
	if len(x.Parts) == 0 {
		p.unexpected()
	}
}

func (p *parser) indexOptions(x *indexSpec) {
	for p.err == nil {
		switch {
		case p.indexAlgorithm(x):
		case p.accept("WITH", "PARSER"),
			p.acceptAny("COMMENT", "KEY_BLOCK_SIZE", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE", "ALGORITHM", "LOCK"):
			p.skipOptionValue()
		case p.acceptAny("VISIBLE", "INVISIBLE", "IGNORED"), p.accept("NOT", "IGNORED"):
		case p.skipAssignment():
		default:
			return
		}
	}
}

// period reads what follows PERIOD. That of system time says no more than its columns do.
func (p *parser) period(e *edit) {
	conditional := p.ifNotExists()
	p.expect("FOR")
	system := p.token.Is("SYSTEM_TIME")
	period := Period{Name: p.name()}
	p.expect("(")
	period.Start = p.name()
	p.expect(",")
	period.End = p.name()
	p.expect(")")
	if !system {
		e.period = period
		e.periodConditional = conditional
	}
}
