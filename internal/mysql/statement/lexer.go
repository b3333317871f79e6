package statement

import "strings"

// Mode is what changes how statement text is split into tokens.
type Mode struct {
	ANSIQuotes         bool // "x" is a name
	Brackets           bool // [x] is a name
	NoBackslashEscapes bool
	MariaDB            bool // /*M! … */ is code
}

type tokenKind uint8

const (
	end    tokenKind = iota
	word             // a keyword or a bare name
	quoted           // a name in quotes, never a keyword
	literal
	symbol
)

type token struct {
	kind tokenKind
	text string
}

func (t token) is(keywords ...string) bool {
	for _, keyword := range keywords {
		if (t.kind == word || t.kind == symbol) && len(t.text) == len(keyword) && strings.EqualFold(t.text, keyword) {
			return true
		}
	}
	return false
}

func (t token) isName() bool { return t.kind == word || t.kind == quoted }

type lexer struct {
	rest string
	mode Mode
	// inCode is set inside /*! … */, whose contents the server runs.
	inCode bool
}

func (l *lexer) next() token {
	l.skipBlanks()
	if l.rest == "" {
		return token{}
	}
	switch c := l.rest[0]; {
	case c == '`', c == '"' && l.mode.ANSIQuotes:
		return l.quotedName(c)
	case c == '[' && l.mode.Brackets:
		return l.quotedName(']')
	case c == '\'', c == '"':
		return token{literal, l.enclosed(c, !l.mode.NoBackslashEscapes)}
	case isWordByte(c):
		n := 1
		for n < len(l.rest) && isWordByte(l.rest[n]) {
			n++
		}
		return token{word, l.take(n)}
	}
	return token{symbol, l.take(1)}
}

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '$' || c >= 0x80
}

func (l *lexer) take(n int) string {
	n = min(n, len(l.rest))
	taken := l.rest[:n]
	l.rest = l.rest[n:]
	return taken
}

func (l *lexer) quotedName(closer byte) token {
	q := string(closer)
	return token{quoted, strings.ReplaceAll(l.enclosed(closer, false), q+q, q)}
}

// enclosed takes a quoted run and returns what is between the quotes.
func (l *lexer) enclosed(closer byte, backslashes bool) string {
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

func (l *lexer) skipBlanks() {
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
