package schema

import "cmp"

// alterTable reads what follows ALTER TABLE.
func (p *parser) alterTable() []operation {
	op := operation{kind: alterTable, conditional: p.ifExists(), edit: &edit{idle: true}}
	op.name = p.tableName()
	p.session.DB = cmp.Or(p.session.DB, op.name.DB)
	p.skipWait()
	var others []operation
	for !p.atEnd() {
		op.edit.idle = op.edit.idle && p.atIdleClause()
		op.edit.movesRows = op.edit.movesRows || p.atMovingClause()
		switch {
		case p.accept("CONVERT", "PARTITION"):
			p.name()
			p.expect("TO", "TABLE")
			others = append(others, operation{kind: createTable, name: p.tableName(), like: op.name})
			p.skipTo()
		case p.accept("CONVERT", "TABLE"):
			others = append(others, operation{kind: dropTable, name: p.tableName()})
			p.skipTo()
		case p.atPartitionClause(), p.at("ORDER", "BY"):
			p.skipTo() // these take the rest, commas and all
		case p.alterClause(&op), p.tableOption(op.edit), p.accept(","):
		default:
			p.unexpected()
		}
		if p.err != nil {
			p.skipTo(",") // a later clause may still name another table
			p.advance()
		}
	}
	return append([]operation{op}, others...)
}

// atIdleClause reports whether what comes next leaves an edit idle.
func (p *parser) atIdleClause() bool {
	ahead := *p
	ahead.advance()
	ahead.accept("=")
	return p.token.Is(",", "LOCK", "ENABLE", "DISABLE", "WITH", "WITHOUT") && !ahead.token.Is("SYSTEM") ||
		p.token.Is("ALGORITHM") && (p.session.MariaDB || !ahead.token.Is("COPY")) ||
		p.token.Is("RENAME") && !ahead.token.Is("COLUMN", "INDEX", "KEY")
}

// atMovingClause reports whether what comes next removes rows or brings some in.
func (p *parser) atMovingClause() bool {
	return p.token.Is("DISCARD", "IMPORT") || p.at("CONVERT", "TABLE") || p.at("CONVERT", "PARTITION") ||
		p.at("DROP", "PARTITION") || p.at("TRUNCATE", "PARTITION") || p.at("EXCHANGE", "PARTITION")
}

// atPartitionClause reports whether a clause about partitions or tablespaces comes next. None of them changes a definition.
func (p *parser) atPartitionClause() bool {
	ahead := *p
	ahead.advance()
	return p.at("PARTITION", "BY") || p.at("REMOVE", "PARTITIONING") || p.at("UPGRADE", "PARTITIONING") ||
		p.token.Is("DISCARD", "IMPORT", "SECONDARY_LOAD", "SECONDARY_UNLOAD") ||
		ahead.token.Is("PARTITION") &&
			p.token.Is("ADD", "DROP", "TRUNCATE", "COALESCE", "REORGANIZE", "EXCHANGE", "ANALYZE", "CHECK", "OPTIMIZE", "REBUILD", "REPAIR")
}

// alterClause reads one clause, and reports whether there was one.
func (p *parser) alterClause(op *operation) bool {
	e := op.edit
	switch {
	case p.accept("ADD"):
		p.addClause(e)
	case p.accept("DROP"):
		p.dropClause(e)
	case p.accept("CHANGE"):
		p.accept("COLUMN")
		conditional := p.ifExists()
		p.columnDefinition(e, columnSpec{conditional: conditional, replaces: p.columnName()})
	case p.accept("MODIFY"):
		p.accept("COLUMN")
		conditional := p.ifExists()
		ahead := *p
		p.columnDefinition(e, columnSpec{conditional: conditional, replaces: ahead.columnName()})
	case p.accept("RENAME"):
		p.renameClause(op)
	case p.accept("CONVERT", "TO"):
		if p.session.is57() {
			e.charset = "" // there the later clause gives the table's default
		}
		for p.charsetClause(&e.convertTo) {
		}
		if p.session.is57() {
			e.charset = "" // there the last clause decides
		}
	case p.accept("ALTER"):
		p.attributeClause(e)
	case p.acceptAny("ALGORITHM", "LOCK"):
		p.skipOptionValue()
	case p.accept("FORCE"), p.accept("DISABLE", "KEYS"), p.accept("ENABLE", "KEYS"):
	case p.accept("WITH", "VALIDATION"), p.accept("WITHOUT", "VALIDATION"):
	default:
		return false
	}
	return true
}

func (p *parser) addClause(e *edit) {
	if p.accept("SYSTEM", "VERSIONING") {
		e.addVersioning = true
		return
	}
	if p.atConstraint() {
		p.constraint(e)
		return
	}
	p.accept("COLUMN")
	conditional := p.ifNotExists()
	if p.token.Is("(") {
		p.elements(e, conditional)
		e.listsIndex = e.listsIndex || len(e.indexes) > 0
	} else {
		p.columnDefinition(e, columnSpec{conditional: conditional})
	}
}

func (p *parser) dropClause(e *edit) {
	switch {
	case p.accept("PRIMARY", "KEY"):
		e.droppedIndexes = append(e.droppedIndexes, reference{name: primaryName, conditional: true})
	case p.acceptAny("INDEX", "KEY"):
		e.droppedIndexes = append(e.droppedIndexes, p.reference())
	case p.accept("CONSTRAINT"):
		e.droppedConstraints = append(e.droppedConstraints, p.reference().name)
	case p.accept("FOREIGN", "KEY"):
		e.droppedForeignKeys = append(e.droppedForeignKeys, p.reference())
	case p.accept("CHECK"):
		p.reference()
	case p.accept("SYSTEM", "VERSIONING"):
		e.dropVersioning = true
	case p.at("PERIOD", "FOR"), p.at("PERIOD", "IF"):
		p.advance()
		p.ifExists()
		p.expect("FOR")
		e.droppedPeriods = append(e.droppedPeriods, p.name())
	default:
		p.accept("COLUMN")
		e.droppedColumns = append(e.droppedColumns, p.reference())
		p.acceptAny("RESTRICT", "CASCADE")
	}
}

func (p *parser) reference() reference {
	conditional := p.ifExists()
	return reference{name: p.columnName(), conditional: conditional}
}

func (p *parser) renameClause(op *operation) {
	switch e := op.edit; {
	case p.accept("COLUMN"):
		e.renamedColumns = append(e.renamedColumns, p.renaming())
	case p.acceptAny("INDEX", "KEY"):
		e.renamedIndexes = append(e.renamedIndexes, p.renaming())
	default:
		p.acceptAny("TO", "AS", "=")
		op.to = p.tableName()
	}
}

func (p *parser) renaming() reference {
	r := p.reference()
	p.expect("TO")
	r.to = p.name()
	return r
}

// attributeClause reads a change to a column's visibility. It passes over one to a default, to an index or to a check.
func (p *parser) attributeClause(e *edit) {
	p.acceptAny("COLUMN", "INDEX", "KEY", "CHECK", "CONSTRAINT")
	r := p.reference()
	if p.accept("SET", "VISIBLE") {
		e.visibleColumns = append(e.visibleColumns, r)
		return
	}
	if p.accept("SET", "INVISIBLE") {
		e.invisibleColumns = append(e.invisibleColumns, r)
		return
	}
	if p.accept("SET", "DEFAULT") {
		p.skipValue()
		return
	}
	p.acceptAny("SET", "NOT")
	if !p.acceptAny("VISIBLE", "INVISIBLE", "ENFORCED", "IGNORED") {
		p.expect("DROP", "DEFAULT")
	}
}

// createIndex reads what follows CREATE, from the kind of index on.
func (p *parser) createIndex(replace bool) []operation {
	x := indexSpec{Index: Index{Kind: p.indexKind()}}
	if !p.accept("INDEX") {
		return nil
	}
	p.indexName(&x)
	op := p.indexedTable()
	p.indexParts(&x)
	p.skipWait()
	p.indexOptions(&x)
	p.expectEnd()
	op.edit.indexes, op.edit.addsIndex = []indexSpec{x}, true
	if replace {
		op.edit.droppedIndexes = []reference{{name: x.Name, conditional: true}}
	}
	return []operation{op}
}

// dropIndex reads what follows DROP INDEX.
func (p *parser) dropIndex() operation {
	index := p.reference()
	op := p.indexedTable()
	op.edit.droppedIndexes = []reference{index}
	return op
}

func (p *parser) indexedTable() operation {
	if !p.token.Is("ON") {
		p.unexpected()
		p.skipTo("ON")
	}
	p.advance()
	return operation{kind: alterTable, name: p.tableName(), edit: &edit{}}
}
