// Package statement finds the kind of a logged SQL statement and the tables that it names.
//
// It has no grammar of SQL, and reads only the words that it needs. That is enough, because the
// server has already accepted the text. Package schema reads definitions with the same [Lexer].
//
// Invariants:
//   - [Parse] never fails. A statement that it does not recognise is [Other].
//   - For a [Write] it would rather name too many tables than too few, since a needless halt is better than a lost change.
package statement

import "strings"

// Kind is what a statement means to a reader of the binlog.
type Kind uint8

// The kinds of statement.
const (
	Other Kind = iota // changes no table
	Begin
	Commit
	Rollback
	Savepoint
	RollbackTo
	XACommit
	XARollback
	DDL
	Truncate
	// Write changes rows without row events. If it has no Targets, it may change any table.
	Write
)

// Table is a table, or a whole database if Name is empty.
type Table struct{ DB, Name string }

// The actions of DDL.
const (
	Create = "create"
	Alter  = "alter"
	Rename = "rename"
	Drop   = "drop"
)

// Target is a table that a statement acts on.
type Target struct {
	Table
	Action string
	From   Table // of a Rename
	// Like is a table whose columns this one has, or whose rows it takes.
	Like Table
	// Replaces is set by MariaDB's CREATE OR REPLACE.
	Replaces bool
	Effects
}

// Statement is what Parse found.
type Statement struct {
	Kind    Kind
	Targets []Target
	// Name is a savepoint's name or an XA transaction's id, in lower case.
	Name string
	// Opens is set on the CREATE TABLE whose rows follow in the same transaction.
	Opens bool
	// Empties is set on a Write that is a DELETE without any condition.
	Empties bool
	// Bookkeeping is set on a Write of one table.
	Bookkeeping Bookkeeping
}

// Changed lists the tables whose rows or definition the statement may change. One without a name is all of its database,
// and a zero one is any.
func (s Statement) Changed() (tables []Table) {
	if s.Kind == Write && len(s.Targets) == 0 {
		return []Table{{}}
	}
	for _, t := range s.Targets {
		if t.Name != "" || t.Action == Drop || t.Replaces {
			tables = append(tables, t.Table)
		}
		if t.From.Name != "" {
			tables = append(tables, t.From)
		}
	}
	return tables
}

// Parse classifies sql, which is UTF-8 and ran with db as its default database.
func Parse(sql, db string, mode Mode) Statement {
	p := parser{Lexer: NewLexer(sql, mode), db: db}
	p.advance()
	p.skipPrefixes()
	switch {
	case p.accept("BEGIN"), p.accept("START"):
		return Statement{Kind: Begin}
	case p.accept("COMMIT"):
		return Statement{Kind: Commit}
	case p.accept("ROLLBACK"):
		if !p.accept("TO") {
			return Statement{Kind: Rollback}
		}
		return Statement{Kind: RollbackTo, Name: p.lastName()}
	case p.accept("SAVEPOINT"):
		return Statement{Kind: Savepoint, Name: p.lastName()}
	case p.accept("XA"):
		return p.xa()
	case p.accept("CREATE"):
		return p.create()
	case p.accept("ALTER"):
		return p.alter()
	case p.accept("DROP"):
		return p.drop()
	case p.accept("RENAME"):
		return p.rename()
	case p.accept("TRUNCATE"):
		p.accept("TABLE")
		return Statement{Kind: Truncate, Targets: []Target{{Table: p.table()}}}
	}
	return p.write()
}

type parser struct {
	Lexer
	db    string
	token Token
	depth int // of parentheses, before token
}

func (p *parser) advance() {
	previous := p.token
	if previous.Is("(") {
		p.depth++
	} else if previous.Is(")") {
		p.depth--
	}
	p.token = p.Next()
	// After a dot even a reserved word is a name.
	if previous.Is(".") && p.token.Kind == Word {
		p.token.Kind = Quoted
	}
}

// accept takes the next token if it is one of keywords.
func (p *parser) accept(keywords ...string) bool {
	ok := p.token.Is(keywords...)
	if ok {
		p.advance()
	}
	return ok
}

// skip takes any run of keywords.
func (p *parser) skip(keywords ...string) {
	for p.token.Is(keywords...) {
		p.advance()
	}
}

// seek stops at the next of keywords outside parentheses, and reports whether there is one.
func (p *parser) seek(keywords ...string) bool {
	for p.token.Kind != End && (p.depth > 0 || !p.token.Is(keywords...)) {
		p.advance()
	}
	return p.token.Kind != End
}

// skipPrefixes skips what can stand before the statement proper.
func (p *parser) skipPrefixes() {
	if p.token.Is("SET") {
		p.advance()
		if p.accept("STATEMENT") && p.seek("FOR") {
			p.advance()
		} else {
			p.token = Token{}
		}
	}
	if p.accept("ANALYZE") && p.accept("FORMAT") {
		p.seek("UPDATE", "DELETE", "INSERT", "REPLACE")
	}
	if p.accept("WITH") {
		p.seek("UPDATE", "DELETE", "SELECT")
	}
}

func (p *parser) skipIfExists() {
	if p.accept("IF") {
		p.skip("NOT", "EXISTS")
	}
}

func (p *parser) name() string {
	name := p.token.Text
	p.advance()
	return name
}

func (p *parser) lastName() (name string) {
	for p.token.Kind != End {
		name = p.name()
	}
	return strings.ToLower(name)
}

func (p *parser) table() Table {
	p.accept(".")
	first := p.name()
	if p.accept(".") {
		return Table{DB: first, Name: p.name()}
	}
	return Table{DB: p.db, Name: first}
}

// xa reads the forms that the servers log, which give the id as X'…',X'…',n.
func (p *parser) xa() Statement {
	var s Statement
	switch {
	case p.token.Is("START", "BEGIN"):
		s.Kind = Begin
	case p.token.Is("COMMIT"):
		s.Kind = XACommit
	case p.token.Is("ROLLBACK"):
		s.Kind = XARollback
	}
	s.Name = strings.ToLower(strings.TrimSpace(p.rest))
	return s
}
