package schema

import (
	"errors"
	"slices"
	"strings"
)

var errQuery = errors.New("its columns come from a query")

// ParseTable reads one CREATE TABLE that a person has supplied. defaultCharset is that of its database.
func ParseTable(sql string, s Session, defaultCharset string) (Name, *Table, error) {
	// A text that was copied from the server has its keys in the server's order already.
	return parseTable(newParser(sql, s), defaultCharset, strings.Contains(sql, "\n) ENGINE="))
}

// ParseShown reads the output of SHOW CREATE TABLE, from a session with no sql_mode.
func ParseShown(sql string, s Server) (*Table, error) {
	p := newParser(sql, Session{Server: s, DB: "."}) // no parent is in that database, so none loses its own
	p.shown = true
	_, t, err := parseTable(p, "", true)
	return t, err
}

func parseTable(p *parser, defaultCharset string, ordered bool) (Name, *Table, error) {
	ops := p.statement()
	if len(ops) != 1 || ops[0].kind != createTable || ops[0].like != (Name{}) {
		return Name{}, nil, errors.New("it is not a CREATE TABLE with a list of columns")
	}
	if p.err != nil {
		return Name{}, nil, p.err
	}
	e := ops[0].edit
	e.ordered = ordered
	t, err := e.apply(nil, canonical(defaultCharset), p.session)
	if err == nil {
		e.setForeignKeys(t, nil, ops[0].name, p.session)
	}
	if err == nil && p.shown {
		t.markMaybeImplicit(e.indexes)
	}
	return ops[0].name, t, err
}

// markMaybeImplicit marks the indexes that the server may have made for the foreign keys among specs.
func (t *Table) markMaybeImplicit(specs []indexSpec) {
	for i := range t.Indexes {
		x := &t.Indexes[i]
		x.Listed = x.Kind == ""
		x.MaybeImplicit = x.Listed && slices.ContainsFunc(specs, func(key indexSpec) bool {
			return key.Implicit && slices.Equal(key.Parts, x.Parts)
		})
	}
}

// createTable reads what follows CREATE TABLE.
func (p *parser) createTable() operation {
	op := operation{kind: createTable, conditional: p.ifNotExists(), edit: &edit{shown: p.shown}}
	op.name = p.tableName()
	switch {
	case p.accept("LIKE"):
		op.like = p.tableName()
	case p.accept("(", "LIKE"):
		op.like = p.tableName()
		p.expect(")")
	case p.at("(", "SELECT"), !p.token.Is("("):
		p.fail(errQuery)
	default:
		p.elements(op.edit, false)
		for p.err == nil && (p.tableOption(op.edit) || p.accept(",")) {
		}
		p.skipPartitioning()
	}
	if p.token.Is("AS", "SELECT", "IGNORE", "REPLACE", "(") {
		p.fail(errQuery)
	}
	p.expectEnd()
	return op
}

func (p *parser) expectEnd() {
	p.accept(";")
	if !p.atEnd() {
		p.unexpected()
	}
}

// elements reads a list of columns and constraints in parentheses.
func (p *parser) elements(e *edit, conditional bool) {
	p.expect("(")
	p.accept(",") // MySQL shows one if the hidden column of a key on an expression has come to be the first
	for more := true; more && p.err == nil; more = p.accept(",") {
		if p.atConstraint() {
			p.constraint(e)
		} else {
			p.columnDefinition(e, columnSpec{conditional: conditional})
		}
	}
	p.expect(")")
}

// tableOption reads one option, and reports whether there was one.
func (p *parser) tableOption(e *edit) bool {
	switch {
	case p.accept("DEFAULT"):
		if !p.defaultCharsetClause(&e.charset) {
			p.unexpected()
		}
	case p.defaultCharsetClause(&e.charset):
	case p.accept("ENGINE"), p.accept("STORAGE", "ENGINE"):
		p.accept("=")
		e.engine = strings.ToLower(p.nameOrString())
	case p.accept("START", "TRANSACTION"): // MySQL logs it before the rows of a CREATE TABLE … SELECT
		e.selects = true
	case p.accept("WITH", "SYSTEM", "VERSIONING"):
		e.addVersioning = true
	case p.accept("SEQUENCE"):
		p.accept("=")
		e.sequence = new(p.token.Is("1"))
		p.skipOptionValue()
	case p.accept("DATA", "DIRECTORY"), p.accept("INDEX", "DIRECTORY"), p.acceptAny(
		"AUTOEXTEND_SIZE", "AUTO_INCREMENT", "AVG_ROW_LENGTH", "CHECKSUM", "COMMENT", "COMPRESSION", "CONNECTION", "DELAY_KEY_WRITE",
		"ENCRYPTION", "ENGINE_ATTRIBUTE", "INSERT_METHOD", "KEY_BLOCK_SIZE", "MAX_ROWS", "MIN_ROWS", "PACK_KEYS", "PAGE_CHECKSUM",
		"PASSWORD", "ROW_FORMAT", "SECONDARY_ENGINE", "SECONDARY_ENGINE_ATTRIBUTE", "STATS_AUTO_RECALC", "STATS_PERSISTENT",
		"STATS_SAMPLE_PAGES", "STORAGE", "TABLESPACE", "TABLE_CHECKSUM", "TRANSACTIONAL", "UNION"):
		p.skipOptionValue()
	default:
		return p.skipAssignment()
	}
	return true
}

// skipPartitioning passes over PARTITION BY, which only a query can follow.
func (p *parser) skipPartitioning() {
	if !p.accept("PARTITION", "BY") {
		return
	}
	for !p.atEnd() {
		if p.token.Is("SELECT", "TABLE") || p.at("VALUES", "ROW") {
			p.fail(errQuery)
		}
		p.advance()
	}
}

// createSequence reads what follows MariaDB's CREATE SEQUENCE. A sequence is a table of one row, whose changes are logged.
func (p *parser) createSequence() operation {
	op := operation{kind: createTable, conditional: p.ifNotExists(), edit: &edit{sequence: new(true)}}
	op.name = p.tableName()
	for _, c := range []Column{
		{Name: "next_not_cached_value", Type: "bigint"},
		{Name: "minimum_value", Type: "bigint"},
		{Name: "maximum_value", Type: "bigint"},
		{Name: "start_value", Type: "bigint"},
		{Name: "increment", Type: "bigint"},
		{Name: "cache_size", Type: "bigint", Unsigned: true},
		{Name: "cycle_option", Type: "tinyint", Unsigned: true},
		{Name: "cycle_count", Type: "bigint"},
	} {
		c.NotNull = true
		op.edit.columns = append(op.edit.columns, columnSpec{Column: c})
	}
	p.refuseSequenceType()
	return op
}

// refuseSequenceType fails if the rest of a statement gives a sequence another type than BIGINT.
func (p *parser) refuseSequenceType() {
	p.skipTo("AS")
	if p.token.Is("AS") {
		p.unexpected()
	}
}
