package schema

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/binlogd/binlogd/internal/mysql/statement"
)

// parser is a cursor over a statement's tokens. It keeps its first error, and goes on, so that it still finds every table's name.
type parser struct {
	lexer   statement.Lexer
	token   statement.Token
	depth   int // of parentheses, before token
	session Session
	// shown is set if the server wrote the text as SHOW CREATE TABLE does, and so may have left characters out of labels.
	shown bool
	err   error
}

func newParser(sql string, in Session) *parser {
	p := &parser{lexer: statement.NewLexer(sql, in.Mode()), session: in}
	p.advance()
	return p
}

func (p *parser) advance() {
	if p.token.Is("(") {
		p.depth++
	} else if p.token.Is(")") {
		p.depth--
	}
	p.token = p.lexer.Next()
}

func (p *parser) atEnd() bool { return p.token.Kind == statement.End || p.token.Is(";") }

// at reports whether a phrase comes next.
func (p *parser) at(phrase ...string) bool {
	ahead := *p
	return ahead.accept(phrase...)
}

// findsAhead reports whether any token from here on matches.
func (p *parser) findsAhead(matches func(statement.Token) bool) bool {
	for ahead := *p; ahead.token.Kind != statement.End; ahead.advance() {
		if matches(ahead.token) {
			return true
		}
	}
	return false
}

// accept takes a phrase if all of it comes next.
func (p *parser) accept(phrase ...string) bool {
	if !p.token.Is(phrase[0]) {
		return false
	}
	ahead := *p
	for _, keyword := range phrase {
		if !ahead.token.Is(keyword) {
			return false
		}
		ahead.advance()
	}
	*p = ahead
	return true
}

// acceptAny takes the next token if it is one of keywords.
func (p *parser) acceptAny(keywords ...string) bool {
	ok := p.token.Is(keywords...)
	if ok {
		p.advance()
	}
	return ok
}

func (p *parser) expect(phrase ...string) {
	if !p.accept(phrase...) {
		p.unexpected()
	}
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// unexpected fails at the present token. It quotes no literal, since that could be a password or a hidden value.
func (p *parser) unexpected() {
	switch {
	case p.token.Kind == statement.End:
		p.fail(errors.New("the statement ends where binlogd expects more"))
	case p.token.Kind == statement.Literal, p.atDigit():
		p.fail(errors.New("binlogd does not understand a literal in the statement"))
	default:
		p.fail(fmt.Errorf("binlogd does not understand the statement at %.64q", p.token.Text))
	}
}

func (p *parser) name() string {
	if !p.token.IsName() {
		p.unexpected()
		return ""
	}
	return p.take()
}

// nameOrString takes the name of an engine, a character set or a collation, which may be written as a string.
func (p *parser) nameOrString() string {
	if p.token.Kind == statement.Literal {
		return p.take()
	}
	return p.name()
}

func (p *parser) take() string {
	text := p.token.Text
	p.advance()
	return text
}

func (p *parser) number() int {
	n, err := strconv.ParseUint(p.token.Text, 10, 32)
	if err != nil || p.token.Kind != statement.Word {
		p.unexpected()
		return 0
	}
	p.advance()
	return int(n)
}

// tableName takes a name that may lack its database. It returns it folded.
func (p *parser) tableName() Name {
	p.accept(".")
	n := Name{DB: p.session.DB, Name: p.name()}
	if p.accept(".") {
		n = Name{DB: n.Name, Name: p.name()}
	}
	if n.Name == "" {
		return Name{} // it must not pass for a database
	}
	return p.session.Fold(n)
}

func (p *parser) ifExists() bool { return p.accept("IF", "EXISTS") }

func (p *parser) ifNotExists() bool { return p.accept("IF", "NOT", "EXISTS") }

// skipWait passes over MariaDB's limit on waiting for a lock.
func (p *parser) skipWait() {
	if p.accept("WAIT") {
		p.skipValue()
	}
	p.accept("NOWAIT")
}

// skipGroup passes over a pair of parentheses and all that they hold.
func (p *parser) skipGroup() {
	depth := p.depth
	p.expect("(")
	for p.depth > depth {
		if p.token.Kind == statement.End {
			p.unexpected()
			return
		}
		p.advance()
	}
}

// skipTo stops at the next of keywords outside parentheses, or at the end.
func (p *parser) skipTo(keywords ...string) {
	for p.token.Kind != statement.End && (p.depth > 0 || !p.token.Is(keywords...)) {
		p.advance()
	}
}

// skipValue passes over a default or an option's value: a literal, a name, a call or an expression in parentheses.
func (p *parser) skipValue() {
	for p.token.Is("-", "+", "@") {
		p.advance()
	}
	switch {
	case p.token.Is("("):
		p.skipGroup()
	case p.token.Is("."), p.atDigit():
		p.skipNumber()
	case p.accept("{"):
		p.name()
		p.skipStrings()
		p.expect("}")
	case p.accept("NEXT", "VALUE", "FOR"), p.accept("PREVIOUS", "VALUE", "FOR"):
		p.tableName()
	case p.token.IsName():
		p.tableName()
		if p.token.Is("(") {
			p.skipGroup()
		}
		p.skipStrings() // the name was a prefix, as in x'00', _latin1'a' or DATE '2000-01-01'
		if p.atDigit() {
			p.advance() // as in _binary 0x00
		}
	case p.token.Kind == statement.Literal:
		p.skipStrings()
	default:
		p.unexpected()
	}
}

func (p *parser) skipStrings() {
	for p.token.Kind == statement.Literal {
		p.advance()
	}
}

func (p *parser) atDigit() bool {
	return p.token.Kind == statement.Word && '0' <= p.token.Text[0] && p.token.Text[0] <= '9'
}

// skipNumber passes over a number, which the lexer splits at its point and at its exponent's sign.
func (p *parser) skipNumber() {
	if p.atDigit() {
		p.advance()
	}
	if p.accept(".") && p.atDigit() {
		p.advance()
	}
	if p.acceptAny("-", "+") {
		p.number()
	}
}

// skipAssignment passes over "name = value", the form of options that a storage engine or a later server defines.
func (p *parser) skipAssignment() bool {
	ahead := *p
	ahead.advance()
	if !p.token.IsName() || !ahead.accept("=") {
		return false
	}
	*p = ahead
	p.skipOptionValue()
	return true
}

// skipOptionValue is skipValue for an option, after which a parenthesis can begin something else.
func (p *parser) skipOptionValue() {
	p.accept("=")
	if p.token.IsName() && !p.atDigit() {
		p.advance()
		return
	}
	p.skipValue()
}
