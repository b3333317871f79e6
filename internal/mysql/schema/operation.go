package schema

import (
	"errors"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/statement"
)

// operation is what a statement does to one table or database, as far as its text tells.
type operation struct {
	kind operationKind
	name Name
	// to is the name that an alterTable leaves the table with, if it renames it.
	to Name
	// like is the table that a createTable copies.
	like Name
	// conditional is set by IF EXISTS and IF NOT EXISTS.
	conditional bool
	// replaces is set by the OR REPLACE of a createTable.
	replaces bool
	// edit is nil for a copy, a drop and a plain rename.
	edit *edit
	// charset is what a createDatabase or alterDatabase sets.
	charset string
}

type operationKind uint8

const (
	createTable operationKind = iota + 1
	createTemporary
	alterTable
	// optimizeTable rebuilds a table of InnoDB, which can change the order of its keys, and on MariaDB its hidden columns.
	optimizeTable
	dropTable
	// dropView shows that no table has a name. A CREATE TABLE IF NOT EXISTS is logged even if a view was in its way.
	dropView
	createDatabase
	alterDatabase
	dropDatabase
)

// parse returns the operations of a logged statement. With an error, only their names can be relied on.
func parse(sql string, in Session) ([]operation, error) {
	p := newParser(sql, in)
	p.shown = p.token.Is("CREATE") && charset.WrittenByServer([]byte(sql))
	// These sets have a second code for the backslash, which escapes nothing. Decoding has made the two alike.
	if (in.ClientCharset == "sjis" || in.ClientCharset == "ujis") && !p.shown && p.findsAhead(hasBackslash) {
		p.fail(errors.New("a backslash in a string can mean two things in the character set " + in.ClientCharset))
	}
	ops := slices.DeleteFunc(p.statement(), func(op operation) bool { return op.name.DB == "" })
	return ops, p.err
}

func (p *parser) statement() []operation {
	for p.accept("SET", "STATEMENT") {
		p.statementVariables()
	}
	switch {
	case p.accept("CREATE"):
		return p.create()
	case p.accept("ALTER"):
		return p.alter()
	case p.accept("DROP"):
		return p.drop()
	case p.accept("RENAME", "TABLE"), p.accept("RENAME", "TABLES"):
		return p.rename()
	case p.accept("OPTIMIZE", "TABLE"), p.accept("OPTIMIZE", "TABLES"):
		return p.tableList(optimizeTable)
	}
	return nil
}

// statementVariables passes over those of MariaDB's SET STATEMENT. The event has the sql_mode that it sets,
// but the server has read the text under the session's own.
func (p *parser) statementVariables() {
	p.skipTo("FOR", "SQL_MODE")
	if p.token.Is("SQL_MODE") {
		p.skipTo("FOR")
		if p.dependsOnMode() {
			p.fail(errors.New("SET STATEMENT hides the sql_mode that the server has read the statement under"))
		}
	}
	p.advance()
}

// dependsOnMode reports whether the rest of the statement could mean something else under another sql_mode.
func (p *parser) dependsOnMode() bool {
	return p.findsAhead(func(t statement.Token) bool { return t.Is("REAL") || hasBackslash(t) })
}

func hasBackslash(t statement.Token) bool {
	return t.Kind == statement.Literal && strings.Contains(t.Text, `\`)
}

func (p *parser) create() []operation {
	replace := p.accept("OR", "REPLACE")
	p.acceptAny("ONLINE", "OFFLINE")
	switch {
	case p.accept("TABLE"):
		op := p.createTable()
		op.replaces = replace
		return []operation{op}
	case p.accept("TEMPORARY", "TABLE"):
		p.ifNotExists()
		return []operation{{kind: createTemporary, name: p.tableName()}}
	case p.accept("SEQUENCE"):
		return []operation{p.createSequence()}
	case p.acceptAny("DATABASE", "SCHEMA"):
		op := operation{kind: createDatabase, conditional: p.ifNotExists()}
		op.name = p.databaseName()
		op.charset = p.databaseOptions()
		if replace {
			return []operation{{kind: dropDatabase, name: op.name}, op}
		}
		return []operation{op}
	}
	return p.createIndex(replace)
}

func (p *parser) alter() []operation {
	ignores := false
	for p.token.Is("ONLINE", "OFFLINE", "IGNORE") {
		ignores = ignores || p.token.Is("IGNORE")
		p.advance()
	}
	switch {
	case p.accept("TABLE"):
		ops := p.alterTable()
		ops[0].edit.movesRows = ops[0].edit.movesRows || ignores
		return ops
	case p.accept("SEQUENCE"):
		op := operation{kind: alterTable, conditional: p.ifExists()}
		op.name = p.tableName()
		p.refuseSequenceType()
		if p.err != nil {
			return []operation{op}
		}
	case p.acceptAny("DATABASE", "SCHEMA"):
		op := operation{kind: alterDatabase, name: p.session.Fold(Name{DB: p.session.DB})}
		if !p.atDatabaseOption() {
			op.name = p.databaseName()
		}
		op.charset = p.databaseOptions()
		if op.charset != "" || p.err != nil {
			return []operation{op}
		}
	}
	return nil
}

func (p *parser) drop() []operation {
	p.acceptAny("ONLINE", "OFFLINE")
	switch {
	case p.acceptAny("TABLE", "TABLES", "SEQUENCE"):
		return p.tableList(dropTable)
	case p.accept("VIEW"):
		return p.tableList(dropView)
	case p.acceptAny("DATABASE", "SCHEMA"):
		p.ifExists()
		return []operation{{kind: dropDatabase, name: p.databaseName()}}
	case p.accept("INDEX"):
		return []operation{p.dropIndex()}
	}
	return nil
}

func (p *parser) tableList(kind operationKind) []operation {
	var ops []operation
	conditional := p.ifExists()
	for more := true; more; more = p.accept(",") {
		ops = append(ops, operation{kind: kind, name: p.tableName(), conditional: conditional})
	}
	return ops
}

func (p *parser) rename() []operation {
	var ops []operation
	conditional := p.ifExists()
	for more := true; more; more = p.accept(",") {
		op := operation{kind: alterTable, name: p.tableName(), conditional: conditional}
		p.skipWait()
		p.expect("TO")
		op.to = p.tableName()
		ops = append(ops, op)
	}
	return ops
}

func (p *parser) databaseName() Name { return p.session.Fold(Name{DB: p.name()}) }

// atDatabaseOption tells an option from a database's name. Some of their first words are not reserved.
func (p *parser) atDatabaseOption() bool {
	if !p.token.Is("CHARSET", "ENCRYPTION", "COMMENT") {
		return p.token.Is("DEFAULT", "CHARACTER", "CHAR", "COLLATE", "READ")
	}
	ahead := *p
	ahead.advance()
	return !ahead.token.Is("DEFAULT", "CHARACTER", "CHAR", "CHARSET", "COLLATE", "ENCRYPTION", "COMMENT", "READ")
}

// databaseOptions returns the character set that the options give, if any.
func (p *parser) databaseOptions() (set string) {
	for !p.atEnd() && p.err == nil {
		p.accept("DEFAULT")
		switch {
		case p.defaultCharsetClause(&set):
		case p.acceptAny("ENCRYPTION", "COMMENT"), p.accept("READ", "ONLY"):
			p.skipOptionValue()
		case !p.skipAssignment():
			p.unexpected()
		}
	}
	return set
}

// Touch is a table or database whose definition a statement may change, create or drop.
type Touch struct {
	// Name is folded.
	Name Name
	// Tables is set if Name is a database whose tables are dropped.
	Tables bool
	// IfAbsent is set if the statement creates Name only if it does not exist. Earlier rows then have the definition that later ones have.
	IfAbsent bool
	// ForeignKeys is set if it changes only those, and so not how rows are read.
	ForeignKeys bool
}

// Touches lists the names whose rows may be read differently after a statement, whatever the state.
// It leaves out changes to plain indexes, defaults, comments and partitions, although Follow keeps track of some of those.
func Touches(sql string, in Session) []Touch {
	ops, err := parse(sql, in)
	var touches []Touch
	for _, op := range ops {
		renames := op.to != Name{}
		harmless := op.kind == alterTable && !renames && op.edit != nil && !op.edit.bearsOnRows() && err == nil
		if harmless && len(op.edit.foreignKeys)+len(op.edit.droppedForeignKeys) > 0 {
			touches = append(touches, Touch{Name: op.name, ForeignKeys: true})
		}
		if harmless || op.kind == optimizeTable || op.kind == dropView || op.kind == createTemporary {
			continue
		}
		creates := op.kind == createTable || op.kind == createDatabase
		touches = append(touches, Touch{Name: op.name, Tables: op.kind == dropDatabase, IfAbsent: creates && op.conditional})
		if renames {
			touches = append(touches, Touch{Name: op.to})
		}
	}
	return touches
}
