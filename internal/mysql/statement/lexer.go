package statement

import "strings"

// Mode is what changes how statement text is split into tokens.
type Mode struct {
	ANSIQuotes         bool // "x" is a name
	Brackets           bool // [x] is a name
	NoBackslashEscapes bool
	MariaDB            bool // /*M! … */ is code
}

// TokenKind says what a Token is.
type TokenKind uint8

// The kinds of token.
const (
	End     TokenKind = iota
	Word              // a keyword, a bare name or the digits of a number
	Quoted            // a name in quotes, never a keyword
	Literal           // a string
	Symbol
)

// Token is one piece of a statement.
type Token struct {
	Kind TokenKind
	// Text is without its quotes. A Literal's keeps its escapes, which [Lexer.Unescape] resolves.
	Text string

	quote byte // of a Literal
}

// Is reports whether t is one of some keywords or symbols, in any case.
func (t Token) Is(keywords ...string) bool {
	for _, keyword := range keywords {
		if (t.Kind == Word || t.Kind == Symbol) && len(t.Text) == len(keyword) && strings.EqualFold(t.Text, keyword) {
			return true
		}
	}
	return false
}

// IsName reports whether t can be a name.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == Quoted }

// Lexer splits a statement into tokens. A copy of it reads on from the same place.
type Lexer struct {
	rest string
	mode Mode
	// inCode is set inside /*! … */, whose contents the server runs.
	inCode bool
}

// NewLexer returns a lexer at the start of sql, which is UTF-8.
func NewLexer(sql string, mode Mode) Lexer { return Lexer{rest: sql, mode: mode} }

// Next takes the next token.
func (l *Lexer) Next() Token {
	l.skipBlanks()
	if l.rest == "" {
		return Token{}
	}
	switch c := l.rest[0]; {
	case c == '`', c == '"' && l.mode.ANSIQuotes:
		return l.quotedName(c)
	case c == '[' && l.mode.Brackets:
		return l.quotedName(']')
	case c == '\'', c == '"':
		return Token{Kind: Literal, Text: l.enclosed(c, !l.mode.NoBackslashEscapes), quote: c}
	case isWordByte(c):
		n := 1
		for n < len(l.rest) && isWordByte(l.rest[n]) {
			n++
		}
		return Token{Kind: Word, Text: l.take(n)}
	}
	return Token{Kind: Symbol, Text: l.take(1)}
}

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '$' || c >= 0x80
}

func (l *Lexer) take(n int) string {
	n = min(n, len(l.rest))
	taken := l.rest[:n]
	l.rest = l.rest[n:]
	return taken
}

func (l *Lexer) quotedName(closer byte) Token {
	q := string(closer)
	return Token{Kind: Quoted, Text: strings.ReplaceAll(l.enclosed(closer, false), q+q, q)}
}

// enclosed takes a quoted run and returns what is between the quotes.
func (l *Lexer) enclosed(closer byte, backslashes bool) string {
	l.take(1)
	for i := 0; i < len(l.rest); i++ {
		switch c := l.rest[i]; {
		case c == '\\' && backslashes, c == closer && i+1 < len(l.rest) && l.rest[i+1] == closer:
			i++
		case c == closer:
			return l.take(i + 1)[:i]
		}
	}
	return l.take(len(l.rest))
}

func (l *Lexer) skipBlanks() {
	for l.rest != "" {
		switch s := l.rest; {
		case s[0] <= ' ':
			l.take(1)
		case s[0] == '#', strings.HasPrefix(s, "--") && (len(s) == 2 || s[2] <= ' '):
			_, l.rest, _ = strings.Cut(s, "\n")
		case strings.HasPrefix(s, "/*!"), l.mode.MariaDB && strings.HasPrefix(s, "/*M!"):
			// The server logs a comment that it was too old to run without the "!".
			_, l.rest, _ = strings.Cut(s, "!")
			if digits := len(l.rest) - len(strings.TrimLeft(l.rest, "0123456789")); digits >= 5 {
				l.take(min(digits, 6))
			}
			l.inCode = true
		case strings.HasPrefix(s, "/*"):
			_, l.rest, _ = strings.Cut(s[2:], "*/")
		case l.inCode && strings.HasPrefix(s, "*/"):
			l.take(2)
			l.inCode = false
		default:
			return
		}
	}
}

// Unescape returns the string that a Literal stands for.
func (l *Lexer) Unescape(t Token) string {
	const letters, controls = "0bnrtZ", "\x00\b\n\r\t\x1a"
	var b strings.Builder
	for i := 0; i < len(t.Text); i++ {
		c := t.Text[i]
		if i+1 < len(t.Text) && (c == t.quote || c == '\\' && !l.mode.NoBackslashEscapes) {
			i++
			c = t.Text[i]
			if n := strings.IndexByte(letters, c); n >= 0 {
				c = controls[n]
			} else if c == '%' || c == '_' {
				b.WriteByte('\\') // these two keep their backslash, for LIKE
			}
		}
		b.WriteByte(c)
	}
	return b.String()
}
